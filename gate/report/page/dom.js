"use strict";

// The only way that data reaches the page: strings become text nodes, never markup.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const result = JSON.parse(byId("result").textContent);
const words = JSON.parse(byId("words").textContent);
const isComparison = "differences" in result;
const about = new Map(words.cases);
const cases = result.cases.sort((a, b) => words.order.indexOf(a.status) - words.order.indexOf(b.status));
const caseById = new Map(cases.map((item) => [item.id, item]));

const asText = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));
const facts = (...parts) => parts.filter(Boolean).join(" · ");
const whole = (value) => Math.round(value).toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(share * 100)}%`;
const seconds = (value) => value != null && (value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(1)} s`);
const money = (value) => `$${value >= 1 || !value ? value.toFixed(2) : value.toLocaleString("en", { maximumSignificantDigits: 2 })}`;
const pill = (item) => el(`span.pill.${item.status}`, item.awaits_approval ? "awaiting approval" : item.status);

// Built when first opened: every call of a long conversation has the whole of it as its prompt.
function folded(summary, build) {
  const node = el("details", el("summary", summary));
  node.addEventListener("toggle", () => node.append(el("div", build())), { once: true });
  return node;
}

// A link within the page, to the present address with these parts changed.
function link(name, parts, ...children) {
  return Object.assign(el(name, children), { href: addressWith(parts) });
}

function copyable(text) {
  const code = el("code", text);
  const button = el("button", "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
  };
  return el("div.command", code, button);
}
