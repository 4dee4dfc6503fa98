"use strict";

// The only way that data reaches the page: strings become text nodes, never markup.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const asText = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));
const facts = (...parts) => parts.filter(Boolean).join(" · ");
const seconds = (value) => value != null && (value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(1)} s`);

// Built when first opened: every call of a long conversation has the whole of it as its prompt.
function folded(summary, build) {
  const node = el("details", el("summary", summary));
  node.addEventListener("toggle", () => node.append(el("div", build())), { once: true });
  return node;
}

// Buttons that are one tab stop together, and that the arrow keys move through.
function choices(parent, items, chosen, label, choose) {
  const mark = (current) => {
    for (const button of parent.children) {
      button.setAttribute("aria-current", button === current);
      button.tabIndex = button === (current ?? parent.firstChild) ? 0 : -1;
    }
  };
  parent.replaceChildren();
  for (const item of items) {
    const button = parent.appendChild(el("button", label(item)));
    button.onclick = () => {
      mark(button);
      choose(item);
    };
  }
  mark(parent.children[items.indexOf(chosen)]);
  parent.onkeydown = (event) => {
    const { nextSibling: next, previousSibling: previous } = event.target;
    const moves = { ArrowDown: next, ArrowRight: next, ArrowUp: previous, ArrowLeft: previous };
    const target = { ...moves, Home: parent.firstChild, End: parent.lastChild }[event.key];
    if (!target || event.altKey) return;
    event.preventDefault();
    target.focus();
    target.click();
  };
  return parent;
}
