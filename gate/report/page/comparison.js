// The overview of `gate compare`: each model's figures, and its quality against what it takes.

const colour = (at) => `colour-${at % 5}`;
const modelKey = (model, at) => el(`span.key.${colour(at)}`, model.name);

// Against cost where every model has a price and some cost money, and otherwise against time.
function scatter() {
  const { models } = result;
  const isPriced = models.every(({ dollars }) => dollars != null) && models.some(({ dollars }) => dollars > 0);
  const [key, title, show] = isPriced ? ["dollars", "Cost of a trial", money] : ["median_seconds", "Median time of a trial", seconds];
  const most = 1.3 * Math.max(...models.map((model) => model[key] ?? 0)) || 1;
  const point = (model, at) => {
    const [low, high] = model.interval;
    const [bar, dot] = [el("i.interval"), el("i.dot", el("span", model.name))];
    Object.assign(bar.style, { bottom: `${100 * low}%`, height: `${100 * (high - low)}%` });
    dot.style.bottom = `${100 * model.pass_rate}%`;
    const node = placed(el(`div.point.${colour(at)}`, bar, dot), (model[key] ?? 0) / most);
    return Object.assign(node, { title: facts(model.name, percent(model.pass_rate), show(model[key])) });
  };
  return el(
    "section.card",
    el("h2", `Pass rate against ${isPriced ? "cost" : "time"}`),
    el(
      "div.scatter.quiet",
      el("div.upright", ["100%", "50%", "0%"].map((text) => el("span", text))),
      el("div.field", models.map(point)),
      el("div"),
      el("div.axis", el("span", show(0)), el("span", title), el("span", show(most))),
    ),
  );
}

function comparisonSummary() {
  const titles = el("tr", el("th", "model"), Object.keys(words.models[0]).map((title) => el("th", title)));
  const row = (model, at) => el("tr", el("td", modelKey(model, at)), Object.values(words.models[at]).map((text) => el("td", text)));
  return [
    el("section.card", el("div.wide", el("table", titles, result.models.map(row))), words.differences.map((text) => el("p", text))),
    words.warnings.map(warningView),
    scatter(),
  ];
}
