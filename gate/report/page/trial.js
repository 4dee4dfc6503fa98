const MARKS = { pass: "✓", fail: "✗", unscored: "?" };
const callText = (call) => `${call.name}(${call.args == null ? "…" : asText(call.args)})`;
const said = (message) => [message.content, ...(message.calls ?? []).map(callText)].filter(Boolean).join("\n");

const chunks = new Map();
for (const chunk of document.querySelectorAll("script[data-cases]")) {
  for (const id of JSON.parse(chunk.dataset.cases)) {
    if (!chunks.has(id)) chunks.set(id, []);
    chunks.get(id).push(chunk);
  }
}

// An id of 19 digits in a tool's arguments would be rounded as a number.
function exactly(_, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

async function trialsOf(id) {
  const trials = [];
  for (const chunk of chunks.get(id) ?? []) {
    const bytes = Uint8Array.from(atob(chunk.textContent), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    for (const line of (await new Response(stream).text()).split("\n")) {
      if (line && JSON.parse(line).case === id) trials.push(JSON.parse(line, exactly));
    }
  }
  return trials;
}

function scoreView({ scorer, outcome, aspect, category, critical, turn, reason, signature, ...rest }) {
  const about = facts(aspect, category, critical && "critical", turn && `turn ${turn}`);
  const texts = Object.entries(rest).filter(([, value]) => value && typeof value === "string");
  return el(
    "div.score",
    el(`b.${outcome}`, `${MARKS[outcome]} ${scorer} `),
    el("span.quiet", about),
    reason && el("pre", reason),
    texts.map(([name, text]) => folded(name, () => el("pre", text))),
  );
}

function card(kind, title, about, ...body) {
  return el(`div.step${kind}`, el("b", `${title} `), el("span.quiet", about), body);
}

function track(step, total) {
  if (step.start == null || !total) return null;
  const bar = el("div");
  bar.style.marginLeft = `${Math.min(99, (100 * step.start) / total)}%`;
  bar.style.width = `${(100 * (step.seconds ?? 0)) / total}%`;
  return el("div.track", bar);
}

function promptView({ messages, tools, options }) {
  return [
    messages.map((message) => [el("b.quiet", message.role), el("pre", said(message))]),
    tools.map((tool) => folded(`Tool ${tool.name}`, () => el("pre", tool.description, "\n", asText(tool.parameters, 1)))),
    Object.keys(options ?? {}).length > 0 && [el("b.quiet", "options"), el("pre", asText(options))],
  ];
}

function modelView(step, prompt, total) {
  const tokens = (step.input_tokens ?? step.output_tokens) != null;
  const used = tokens && `${step.input_tokens ?? "?"} → ${step.output_tokens ?? "?"} tokens`;
  const finish = step.finish !== "stop" && step.finish;
  const sent = facts(`messages ${prompt.messages.length}`, `tools ${prompt.tools.length}`, step.seed != null && `seed ${step.seed}`);
  return card(
    step.error ? ".broken" : ".model",
    "Model",
    facts(step.model, seconds(step.seconds), used, step.cached && "cached", finish),
    track(step, total),
    step.prompt && folded(`Prompt: ${sent}`, () => promptView(prompt)),
    step.reply && el("pre", said(step.reply)),
    step.error && el("pre.fail", step.error),
  );
}

function toolView(step, total) {
  const about = facts(seconds(step.seconds), step.error && "error");
  const result = el("pre", `→ ${step.result ?? "(result not seen)"}`);
  return card(step.error ? ".broken" : ".tool", "Tool", about, track(step, total), el("pre", callText(step)), result);
}

function timeline(trace) {
  const steps = trace.steps ?? [];
  const total = steps.reduce((end, step) => Math.max(end, (step.start ?? 0) + (step.seconds ?? 0)), 0);
  // A trace leaves out what a prompt shares with those before it.
  let prompt = { messages: [], tools: [] };
  const stored = [];
  const views = steps.map((step) => {
    if (step.kind === "tool") return toolView(step, total);
    if (!step.prompt) return modelView(step, { messages: [], tools: [] }, total);
    const { kept = 0, kept_text = 0, repeats = {}, messages = [], tools = prompt.tools, options } = step.prompt;
    const whole = [...prompt.messages.slice(0, kept), ...messages];
    if (kept_text) {
      whole[kept] = { ...whole[kept], content: [...prompt.messages[kept].content].slice(0, kept_text).join("") + whole[kept].content };
    }
    for (const [at, number] of Object.entries(repeats)) whole.splice(Number(at), 0, stored[number]);
    stored.push(...messages);
    prompt = { messages: whole, tools, options };
    return modelView(step, prompt, total);
  });
  const turns = trace.turns?.length ? trace.turns : [trace];
  return turns.map((turn, at) => {
    const which = turns.length > 1 && `turn ${at + 1}`;
    return [
      card("", "Input", which, el("pre", asText(turn.input))),
      views.slice(turn.first_step, turns[at + 1]?.first_step),
      turn.answer != null && card("", "Answer", facts(which, seconds(turn.seconds)), el("pre", turn.answer)),
      turn.verbatim && folded("The answer with its thinking", () => el("pre", turn.verbatim)),
    ];
  });
}

function trialView(side, trial) {
  if (!trial) return el("section", el("h3", side), el("p.quiet", "This side did not run this trial."));
  const { trace, outcome } = trial;
  return el(
    "section",
    el("h3", `${side} `, el(`span.${outcome}`, `${MARKS[outcome]} ${outcome}`)),
    timeline(trace),
    trace.error && card(".broken", "Error", trace.error.category, el("pre", trace.error.message)),
    trace.blind && el("p.quiet", `Tool calls could not be seen: ${trace.blind}`),
    trial.scores.map(scoreView),
    trace.log && folded("What the agent printed", () => el("pre", trace.log)),
  );
}
