// Reads trials out of the page, and picks the run to put beside one.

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
  return trials.sort((a, b) => a.trial - b.trial);
}

// The base's run with the same seeds is best. A run that did not pass gets one that did, if there is any.
function counterpart(trial, trials) {
  const rivals = trials.filter((each) => each.model !== trial.model && each.trial === trial.trial);
  if (rivals.length) return rivals.find((each) => each.outcome !== trial.outcome) ?? rivals[0];
  const twin = trials.find((each) => each.side === "base" && each.trial === trial.trial);
  if (trial.outcome === "pass" || twin?.outcome === "pass") return twin;
  const passed = trials.filter((each) => each.outcome === "pass");
  return passed.find((each) => each.side === "base") ?? passed[0] ?? twin;
}

// A trace leaves out what a prompt shares with those before it.
function withWholePrompts(steps) {
  let prompt = { messages: [], tools: [] };
  const stored = [];
  return steps.map((step) => {
    if (!step.prompt) return step;
    const { kept = 0, kept_text = 0, repeats = {}, messages = [], tools = prompt.tools, options } = step.prompt;
    const all = [...prompt.messages.slice(0, kept), ...messages];
    if (kept_text) {
      const start = [...prompt.messages[kept].content].slice(0, kept_text).join("");
      all[kept] = { ...all[kept], content: start + all[kept].content };
    }
    for (const [at, number] of Object.entries(repeats)) all.splice(Number(at), 0, stored[number]);
    stored.push(...messages);
    prompt = { messages: all, tools, options };
    return { ...step, prompt };
  });
}

// All that happened in a trial, in order: inputs, model calls, tool calls, answers and an error.
function eventsOf({ trace }) {
  const steps = withWholePrompts(trace.steps ?? []);
  const turns = trace.turns?.length ? trace.turns : [trace];
  const events = turns.flatMap((each, at) => {
    const turn = turns.length > 1 && `turn ${at + 1}`;
    return [
      { kind: "input", turn, text: asText(each.input) ?? "" },
      ...steps.slice(each.first_step, turns[at + 1]?.first_step).map((step) => ({ ...step, turn })),
      each.answer != null && { kind: "answer", turn, text: each.answer, verbatim: each.verbatim },
    ];
  });
  return [...events, trace.error && { kind: "error", text: trace.error.message, ...trace.error }].filter(Boolean);
}
