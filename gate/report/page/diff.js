// Finds what differs: between two texts, and between two runs.

const MOST_COMPARISONS = 1_000_000;
const callText = (call) => `${call.name}(${argumentsText(call.args)})`;
const said = (message) => [message?.content, ...(message?.calls ?? []).map(callText)].filter(Boolean).join("\n");

function argumentsText(args) {
  if (args?.constructor !== Object) return args == null ? "…" : asText(args);
  return Object.entries(args).map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(", ");
}

// For each of two lists, which of its items the other lacks. What is too long to compare is all marked.
function unshared(a, b) {
  const marks = [a.map(() => true), b.map(() => true)];
  let [i, j, m, n] = [0, 0, a.length, b.length];
  for (; i < m && j < n && a[i] === b[j]; i++, j++) marks[0][i] = marks[1][j] = false;
  for (; i < m && j < n && a[m - 1] === b[n - 1]; m--, n--) marks[0][m - 1] = marks[1][n - 1] = false;
  if ((m - i) * (n - j) > MOST_COMPARISONS) return marks;
  const start = i;
  const table = Array.from({ length: m - start + 1 }, () => new Uint16Array(n - start + 1));
  const common = (x, y) => table[x - start][y - start];
  for (let x = m - 1; x >= start; x--) {
    for (let y = n - 1; y >= start; y--) {
      table[x - start][y - start] = a[x] === b[y] ? common(x + 1, y + 1) + 1 : Math.max(common(x + 1, y), common(x, y + 1));
    }
  }
  while (i < m && j < n) {
    if (a[i] === b[j]) marks[0][i++] = marks[1][j++] = false;
    else if (common(i + 1, j) >= common(i, j + 1)) i++;
    else j++;
  }
  return marks;
}

// The text, with the words marked that the other text lacks.
function marked(text, other) {
  if (other == null || other === text) return text;
  const [own, theirs] = [text, other].map((each) => each.match(/[\p{L}\p{N}_]+\s*|\s+|[^]/gu) ?? []);
  const [lacked] = unshared(own.map((word) => word.trim()), theirs.map((word) => word.trim()));
  const runs = [];
  own.forEach((word, at) => (at && lacked[at] === lacked[at - 1] ? (runs.at(-1).text += word) : runs.push({ text: word, at })));
  return runs.map((run) => (lacked[run.at] ? el("mark", run.text) : run.text));
}

// `lines` start with "- " or "+ ".
function diffView(lines) {
  const side = (sign) => lines.filter((line) => line[0] === sign).map((line) => line.slice(2));
  const [removed, added] = [side("-"), side("+")];
  const seen = { "-": 0, "+": 0 };
  const view = (line) => {
    if (!(line[0] in seen)) return el("div", line);
    const twin = removed.length === added.length ? (line[0] === "-" ? added : removed)[seen[line[0]]++] : null;
    return el(line[0] === "-" ? "div.removed" : "div.added", line.slice(0, 2), marked(line.slice(2), twin));
  };
  return el("pre.diff", lines.map(view));
}

function toolLines({ name, description, parameters }) {
  const { properties, ...rest } = parameters ?? {};
  const each = Object.entries(properties ?? {}).map(([key, schema]) => `${name}, ${key}: ${asText(schema)}`);
  return [`tool ${name}: ${description}`, ...each, `${name} takes ${asText(rest)}`];
}

// What a call was told, as opposed to what the run has brought so far.
function instructions({ model, prompt, varied = [] }) {
  const steady = (text) => varied.toSorted((a, b) => b.length - a.length).reduce((rest, each) => rest.replaceAll(each, "…"), text);
  const told = (prompt?.messages ?? []).filter(({ role }) => role === "system" || role === "developer");
  return [
    `model: ${model}`,
    ...told.flatMap((message) => steady(message.content).split("\n")),
    ...(prompt?.tools ?? []).flatMap(toolLines),
    ...Object.entries(prompt?.options ?? {}).map(([key, value]) => `${key}: ${asText(value)}`),
    ...steady(prompt?.messages.find(({ role }) => role === "user")?.content ?? "").split("\n"),
  ];
}

function changedLines(before, after) {
  const [removed, added] = unshared(before, after);
  const lines = (all, marks, sign) => all.filter((_, at) => marks[at]).map((line) => `${sign} ${line}`);
  const [old, now] = [lines(before, removed, "-"), lines(after, added, "+")];
  return old.length === now.length ? old.flatMap((line, at) => [line, now[at]]) : [...old, ...now];
}

// What came of an event. Two runs part at the first event where this differs.
function upshot(event) {
  if (event.kind === "model") return event.error ?? said(event.reply);
  return event.kind === "tool" ? `${callText(event)}\n→ ${event.result ?? "(result not seen)"}` : event.text;
}

// Events with the same role can stand side by side. Calls to a model are then told apart by what they were asked.
function roleOf(event) {
  const depth = event.prompt?.messages.filter(({ role }) => role === "assistant").length;
  return JSON.stringify([event.kind, event.turn, depth]);
}

function likeness(a, b) {
  if (a.kind === "tool") return 2 * (a.name === b.name) + (upshot(a) === upshot(b));
  if (a.kind !== "model") return 0;
  for (const each of [a, b]) each.words ??= new Set(instructions(each).join(" ").slice(0, 20_000).split(/\s+/));
  const shared = [...a.words].filter((word) => b.words.has(word)).length;
  return shared / (a.words.size + b.words.size - shared);
}

// Rows of [left, right] in the order of the right run, whichever call came first in the left one.
function aligned(left, right) {
  const [leftRoles, rightRoles] = [left.map(roleOf), right.map(roleOf)];
  const pairs = left.flatMap((a, i) => right.flatMap((b, j) => (leftRoles[i] === rightRoles[j] ? [[likeness(a, b), i, j]] : [])));
  pairs.sort((p, q) => q[0] - p[0] || Math.abs(p[1] - p[2]) - Math.abs(q[1] - q[2]));
  const rows = right.map((event) => [undefined, event]);
  const rowOf = new Map();
  for (const [, i, j] of pairs) {
    if (rowOf.has(i) || rows[j][0]) continue;
    rows[j][0] = left[i];
    rowOf.set(i, rows[j]);
  }
  left.forEach((event, i) => {
    if (rowOf.has(i)) return;
    rowOf.set(i, [event, undefined]);
    rows.splice(rows.indexOf(rowOf.get(i - 1)) + 1, 0, rowOf.get(i));
  });
  return rows;
}
