// Small drawings. They are plain elements, so that they follow the page's width and colours.

function placed(node, from, to = from) {
  node.style.left = `${100 * from}%`;
  if (to > from) node.style.width = `${100 * (to - from)}%`;
  return node;
}

// A pass rate as a dot on a line from 0 to 100%, with its 95% interval as a bar.
function rateLine(side, passed, trials, [low, high], name = side) {
  if (!trials) return null;
  const title = `${name}: ${passed} of ${trials} passed, ${percent(low)} to ${percent(high)}`;
  const line = el(`div.rate.${side}`, placed(el("i.interval"), low, high), placed(el("i.dot"), passed / trials));
  return Object.assign(line, { title, role: "img", ariaLabel: title });
}

function ratePlot(item) {
  const ofModel = (counts, at) => rateLine(colour(at), ...counts, item.intervals[at], result.models[at].name);
  if (isComparison) return el("div.plot", item.counts.map(ofModel));
  const base = rateLine("base", item.base_passed, item.base_trials, item.base_interval);
  return el(`div.plot.${item.status}`, base, rateLine("head", item.passed, item.trials, item.interval));
}

function ratesText(item) {
  if (isComparison) return item.counts.map((counts) => counts.join("/")).join(" · ");
  const head = item.trials ? `${item.passed}/${item.trials}` : item.example ? "not scored" : "not run";
  return [item.base_trials > 0 && el("span.quiet", `${item.base_passed}/${item.base_trials} → `), el("b", head)];
}

function trendPlot({ trend = [] }) {
  const bar = (rate) => {
    const node = el(`i.${rate === 1 ? "pass" : rate < 0.5 ? "fail" : "flaky"}`);
    node.style.height = `${20 + 80 * rate}%`;
    return node;
  };
  const title = `Pass rates of the latest runs: ${trend.map(percent).join(", ")}`;
  return trend.length > 0 && Object.assign(el("div.trend", trend.map(bar)), { title, role: "img", ariaLabel: title });
}

const MEASURES = [
  { key: "tokens", title: "Tokens", show: whole },
  { key: "dollars", title: "Cost", show: money },
  { key: "seconds", title: "Time", show: seconds },
];

// An amount on the base and on the head, as two bars on a scale that ends at `most`.
function amounts(base, head, most, show) {
  const bar = (side, value) => value != null && el("div.amount", placed(el(`i.${side}`), 0, value / (most || 1)));
  const text = [base != null && el("span.quiet", `${show(base)} → `), head == null ? "unknown" : show(head)];
  return el("div.amounts", el("div", text), bar("base", base), bar("head", head));
}
