const PAGE = 200;
const result = JSON.parse(byId("result").textContent);
const words = JSON.parse(byId("words").textContent);
const cases = result.cases.sort((a, b) => words.order.indexOf(a.status) - words.order.indexOf(b.status));
const doubts = new Map(words.doubts);
let chosen;
let limit = PAGE;

function summary() {
  const link = /^https?:\/\//.test(result.run_url) && Object.assign(el("a", "the run"), { href: result.run_url });
  const about = facts(
    result.name !== "gate" && result.name,
    result.dataset,
    result.commit && `commit ${result.commit.slice(0, 7)}`,
    result.base && `base ${result.base.replace(/^([0-9a-f]{7})[0-9a-f]+$/, "$1")}`,
    ...result.models.map((model) => `${model.name} ${model.digest?.slice(0, 12) ?? ""}`),
    result.ollama && `Ollama ${result.ollama}`,
  );
  return el(
    "div",
    result.error && el("pre.box", result.error),
    words.lists.map(([heading, items]) => [el("h3", heading), el("ul", items.map((item) => el("li", item)))]),
    el("p", words.figures.join(" ")),
    el("p.quiet", about, link && [" · ", link]),
  );
}

function rate(passed, trials, [low, high]) {
  return `${passed}/${trials} (${Math.round(low * 100)}-${Math.round(high * 100)}%)`;
}

function explanation(example) {
  const path = (calls) => calls.join(" > ") || "no tool call";
  const diffLine = (line) => el({ "-": "span.fail", "+": "span.pass" }[line[0]] ?? "span", `${line}\n`);
  const parted = example.passing_path && path(example.passing_path) !== path(example.path);
  return [
    el("p", el("b", "Reason: "), example.reason),
    example.changes?.length === 0 && el("p", el("b", "Cause: "), words.no_change),
    example.changes?.map((change) => [
      el("p", el("b", "Cause: "), `the model saw a change in ${change.what}`),
      el("pre.box", change.diff.map(diffLine)),
    ]),
    parted && el("pre.box", `Failing run: ${path(example.path)}\nPassing run: ${path(example.passing_path)}`),
    example.replay && el("pre.box", example.replay),
  ];
}

function trialsView(trials, first) {
  if (!trials.length) return el("p.quiet", "No trial of this case was recorded.");
  const numbers = [...new Set(trials.map((trial) => trial.trial))].sort((a, b) => a - b);
  const sides = trials.some((trial) => trial.side === "base") ? ["Base", "Head"] : ["Head"];
  const find = (side, number) => trials.find((trial) => trial.side === side.toLowerCase() && trial.trial === number);
  const mark = (trial) => (trial ? el(`b.${trial.outcome}`, MARKS[trial.outcome]) : "·");
  const label = (number) => [`${number} `, sides.map((side) => mark(find(side, number)))];
  const pair = el("div.sides");
  const show = (number) => pair.replaceChildren(...sides.map((side) => trialView(side, find(side, number))));
  const start = numbers.includes(first) ? first : numbers[0];
  show(start);
  const heading = el("h3", "Trials ", sides.length > 1 && el("span.quiet", "base, then head"));
  return el("div", heading, choices(el("div.trials"), numbers, start, label, show), pair);
}

async function showCase(item) {
  chosen = item;
  const failures = Object.entries(item.failures).map(([aspect, trials]) => `${aspect} failed in ${trials}`);
  const about = facts(
    item.trials ? `Passed ${rate(item.passed, item.trials, item.interval)}` : item.example ? "Not scored" : "Not run",
    item.base_trials && `base ${rate(item.base_passed, item.base_trials, item.base_interval)}`,
    ...failures,
    item.why,
    item.line && `line ${item.line}`,
  );
  const pending = el("p.quiet", "Unpacking the trials…");
  const title = el("h2", `${item.id} `, el(`span.${item.status}`, item.awaits_approval ? "awaiting approval" : item.status));
  const doubt = doubts.has(item.id) && el("p", el("b", "Doubtful step: "), doubts.get(item.id));
  byId("case").replaceChildren(el("div", title, el("p.quiet", about), doubt, item.example && explanation(item.example), pending));
  try {
    pending.replaceWith(trialsView(await trialsOf(item.id), item.example?.trial));
  } catch (error) {
    pending.replaceWith(el("p.fail", `The trials could not be unpacked (${error}). They are in trials.jsonl.`));
  }
}

function list() {
  const [query, status] = [byId("search").value.trim().toLowerCase(), byId("status").value];
  const text = (item) => facts(item.id, item.why, item.example?.category, item.example?.reason).toLowerCase();
  const found = cases.filter((item) => (!status || item.status === status) && text(item).includes(query));
  const label = (item) => [
    el("span", item.id),
    el(`span.${item.status}`, item.awaits_approval ? "awaiting approval" : item.status),
    el("span.quiet", item.example?.category),
    el("span.quiet", item.base_trials && `${item.base_passed}/${item.base_trials} → `, `${item.passed}/${item.trials}`),
  ];
  if (found.length && !found.includes(chosen)) showCase(found[0]);
  choices(byId("cases"), found.slice(0, limit), chosen, label, showCase);
  byId("shown").textContent = `${found.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases`;
  byId("more").hidden = found.length <= limit;
}

byId("summary").append(summary());
byId("status").append(new Option("All", ""));
for (const status of words.order) {
  const count = cases.filter((item) => item.status === status).length;
  if (count) byId("status").append(new Option(`${status} (${count})`, status));
}
byId("search").oninput = byId("status").onchange = () => {
  limit = PAGE;
  list();
};
byId("more").onclick = () => {
  limit += 5 * PAGE;
  list();
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
document.querySelector("main").hidden = !cases.length;
list();
