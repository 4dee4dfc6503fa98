// What is on screen follows from the address, so that reloading, Back and shared links work.

const PAGE = 200;
let limit = PAGE;
let shownCase = null;
let overviewScroll = 0;
let drawing = 0;

function addressWith(parts) {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(parts)) value ? address.set(key, value) : address.delete(key);
  return `#${address}`;
}

function drawOverview(listed, address) {
  for (const [id, key] of [["search", "q"], ["status", "status"]]) {
    if (byId(id).value !== (address.get(key) ?? "")) byId(id).value = address.get(key) ?? "";
  }
  byId("rows").replaceChildren(el("div", caseRows(listed.slice(0, limit))));
  byId("shown").textContent = `${whole(listed.length)} of ${counted(cases.length, "case")}`;
  byId("more").hidden = listed.length <= limit;
  byId("summary").replaceChildren(el("div", summary()));
}

async function draw() {
  const address = new URLSearchParams(location.hash.slice(1));
  const listed = matching(address.get("q") ?? "", address.get("status"));
  const item = caseById.get(address.get("case")) ?? null;
  const own = ++drawing;
  const view = item && (await caseView(item, listed, address));
  if (own !== drawing) return;
  if (!shownCase) overviewScroll = scrollY;
  const hadChip = document.activeElement.matches(".chip");
  if (!item) drawOverview(listed, address);
  byId("case").replaceChildren(view ?? "");
  [byId("overview").hidden, byId("case").hidden] = [Boolean(item), !item];
  if (item !== shownCase) scrollTo(0, item ? 0 : overviewScroll);
  if (hadChip) document.querySelector('.chip[aria-current="true"]')?.focus({ preventScroll: true });
  shownCase = item;
}

// Typing refines one entry of the history, and does not add one for each key.
function filter(parts, isRefining) {
  limit = PAGE;
  history[isRefining ? "replaceState" : "pushState"](null, "", addressWith(parts));
  draw();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const chip = document.querySelector('.chip[aria-current="true"]');
  const targets = {
    j: document.querySelector("a.next"),
    k: document.querySelector("a.previous"),
    Escape: document.querySelector("a.back"),
    ArrowRight: chip?.nextSibling,
    ArrowLeft: chip?.previousSibling,
  };
  if (event.key === "/") {
    event.preventDefault();
    if (shownCase) filter({ case: null, trial: null, side: null });
    byId("search").focus();
  } else targets[event.key]?.click();
}

history.scrollRestoration = "manual";
byId("small-print").append(...smallPrint());
byId("cases").hidden = !cases.length;
byId("status").append(new Option("All", ""));
for (const status of words.order) {
  const count = cases.filter((item) => item.status === status).length;
  if (count) byId("status").append(new Option(`${status} (${count})`, status));
}
byId("search").oninput = ({ target }) => filter({ q: target.value }, new URLSearchParams(location.hash.slice(1)).has("q"));
byId("search").onkeydown = ({ key }) => {
  if (key === "Enter") document.querySelector("a.case-row")?.click();
};
byId("status").onchange = ({ target }) => filter({ status: target.value });
byId("more").onclick = () => {
  limit += 5 * PAGE;
  draw();
};
document.onkeydown = onKey;
onhashchange = draw;
draw();
