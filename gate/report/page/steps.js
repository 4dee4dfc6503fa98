// One run step by step, or two side by side.

const MARKS = { pass: "✓", fail: "✗", unscored: "?" };
const OUTCOMES = { pass: "passed", fail: "failed", unscored: "not scored" };
const TITLES = { input: "Input", model: "Model", tool: "Tool", answer: "Answer", error: "Error" };
const sideOf = (trial) => trial.model ?? trial.side;
const sideName = (side) => (isComparison ? side : side[0].toUpperCase() + side.slice(1));
const runName = (trial) => `${sideName(sideOf(trial))}, trial ${trial.trial}`;

function promptView({ messages, tools, options }) {
  return [
    messages.map((message) => [el("b.quiet", message.role), el("pre", said(message))]),
    tools.map((tool) => folded(`Tool ${tool.name}`, () => el("pre", tool.description, "\n", asText(tool.parameters, 1)))),
    Object.keys(options ?? {}).length > 0 && [el("b.quiet", "options"), el("pre", asText(options))],
  ];
}

function eventView(event, other, side) {
  if (!event) return el("div.step.absent", el("span.side", side), el("span.quiet", "No such step"));
  const { kind, prompt } = event;
  const tokens = (event.input_tokens ?? event.output_tokens) != null && `${event.input_tokens ?? "?"} → ${event.output_tokens ?? "?"} tokens`;
  const finish = !["stop", "tool_calls"].includes(event.finish) && event.finish;
  const small = facts(event.turn, event.category, event.model, seconds(event.seconds), tokens, event.dollars && money(event.dollars), event.cached && "cached", finish);
  const sent = prompt && facts(counted(prompt.messages.length, "message"), counted(prompt.tools.length, "tool"), event.seed != null && `seed ${event.seed}`);
  return el(
    `div.step.${kind}${event.error ? ".error" : ""}`,
    el("div", el("span.side", side), el("b", `${TITLES[kind]} `), el("span.quiet", small)),
    el("pre", marked(upshot(event), other && upshot(other))),
    prompt && folded(`Prompt: ${sent}`, () => promptView(prompt)),
    event.verbatim && folded("The answer with its thinking", () => el("pre", event.verbatim)),
  );
}

// Both runs are drawn to one scale.
function timeline(runs) {
  const end = (event) => (event.start ?? 0) + (event.seconds ?? 0);
  const lasts = runs.map(({ events }) => events.reduce((latest, event) => Math.max(latest, end(event)), 0));
  const total = Math.max(...lasts);
  const bar = (event) => {
    const node = placed(el(`i.${event.kind}`), event.start / total, end(event) / total);
    return Object.assign(node, { title: facts(event.name ?? event.model, seconds(event.seconds)) });
  };
  const row = ({ trial, events }, at) => [
    el("span.quiet", runName(trial)),
    el("div.lane", events.filter((event) => event.start != null).map(bar)),
    el("span.quiet", seconds(lasts[at])),
  ];
  return total > 0 && el("div.timeline", runs.map(row));
}

function rowsView(other, own) {
  const shown = new Set();
  let hasParted = false;
  const [leftName, rightName] = [other, own].map(({ trial }) => runName(trial));
  return aligned(other.events, own.events).map(([left, right]) => {
    const isSame = left && right && upshot(left) === upshot(right);
    const isFirst = !isSame && !hasParted;
    hasParted ||= isFirst;
    const isComparable = left?.prompt && right?.prompt && other.trial.side !== own.trial.side;
    const lines = isComparable ? changedLines(instructions(left), instructions(right)).filter((line) => !shown.has(line)) : [];
    lines.forEach((line) => shown.add(line));
    return el(
      `div.row${isSame ? ".same" : ""}${isFirst ? ".parting" : ""}`,
      lines.length > 0 && el("div.across.prompt-change", el("b", "This call's prompt changed"), diffView(lines)),
      isFirst && el("div.across.parts-here", "The runs part here"),
      eventView(left, right, leftName),
      eventView(right, left, isSame ? "Both" : rightName),
    );
  });
}

function stepsView(trial, beside) {
  const runs = [beside, trial].filter(Boolean).map((each) => ({ trial: each, events: eventsOf(each) }));
  const heading = ({ trial: each }) => el("h3", `${runName(each)} `, el(`span.${each.outcome}`, `${MARKS[each.outcome]} ${OUTCOMES[each.outcome]}`));
  const extras = ({ trial: { trace } }) =>
    el("div", trace.blind && el("p.quiet", `Tool calls could not be seen: ${trace.blind}`), trace.log && folded("What the agent printed", () => el("pre", trace.log)));
  return el(
    `section.steps${beside ? ".paired" : ""}`,
    timeline(runs),
    el("div.row.headings", runs.map(heading)),
    beside ? rowsView(...runs) : runs[0].events.map((event) => el("div.row", eventView(event))),
    el("div.row", runs.map(extras)),
  );
}
