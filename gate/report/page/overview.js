// The whole run: what broke, the suite's figures, and a row for each case.

const OPEN_GROUPS = 3;
const toCase = (id) => link("a", { case: id }, id);

function groupView([first, ...alike]) {
  const item = caseById.get(first);
  const others = alike.slice(0, 8).map((id, at) => [at > 0 && ", ", toCase(id)]);
  return el(
    "section.card.broken",
    el("div.title", el("h2", toCase(first)), pill(item), el("span", ratesText(item))),
    causeView(item),
    item.example && el("p", el("b", "Reason: "), item.example.reason),
    alike.length > 0 && el("p.quiet", `${counted(alike.length, "more case")} like it: `, others, alike.length > 8 && ", …"),
  );
}

const meanOf = (values) => (values.length ? values.reduce((sum, value) => sum + value) / values.length : null);

function tiles() {
  const tile = (title, shift, alone, show, most) => {
    const { base, head } = shift ?? { head: alone };
    return (head > 0 || base > 0 || (most && head === 0)) && el("div.card.tile", el("span.quiet", title), amounts(base, head, most ?? Math.max(base ?? 0, head), show));
  };
  const measure = ({ key, title, show }) => {
    const known = cases.map((item) => item.usage?.[key]).filter((value) => value != null);
    return tile(`${title} per run`, result.suite?.[key], meanOf(known), show);
  };
  return el("section.tiles", tile("Runs that passed", result.suite?.pass_rate, result.suite?.pass_hat_k[0], percent, 1), MEASURES.map(measure));
}

const warningView = ([heading, items]) => el("section.card.warning", el("b", heading), el("ul", items.map((item) => el("li", item))));

function summary() {
  if (isComparison) return comparisonSummary();
  const news = ([heading, count, items]) => {
    const list = () => el("ul", items.map(([id, text]) => el("li", toCase(id), `: ${text}`)));
    return el("section.card", folded([heading, " ", el("span.pill", counted(count, "case"))], list));
  };
  return [
    words.groups.slice(0, OPEN_GROUPS).map(groupView),
    result.error && el("section.card.warning", el("pre", result.error)),
    words.warnings.map(warningView),
    cases.length > 0 && tiles(),
    words.news.map(news),
  ];
}

function smallPrint() {
  const run = /^https?:\/\//.test(result.run_url) && Object.assign(el("a", "the run"), { href: result.run_url });
  const line = facts(
    result.name !== "gate" && result.name,
    result.dataset,
    result.commit && `commit ${result.commit.slice(0, 7)}`,
    result.base && `base ${result.base.replace(/^([0-9a-f]{7})[0-9a-f]+$/, "$1")}`,
    ...result.models.map((model) => `${model.name} ${model.digest?.slice(0, 12) ?? ""}`),
    result.ollama && `Ollama ${result.ollama}`,
  );
  return [el("p", words.figures.join(" ")), el("p", line, run && [" · ", run])];
}

// The case with exactly this id comes first.
function matching(query, status) {
  const wanted = query.trim().toLowerCase();
  const text = (item) => facts(item.id, item.why, item.example?.category, item.example?.reason).toLowerCase();
  const found = cases.filter((item) => (!status || item.status === status) && text(item).includes(wanted));
  return found.sort((a, b) => (b.id.toLowerCase() === wanted) - (a.id.toLowerCase() === wanted));
}

const columns = MEASURES.map((measure) => {
  const values = cases.flatMap((item) => [item.usage?.[measure.key] ?? 0, item.base_usage?.[measure.key] ?? 0]);
  return { ...measure, most: values.reduce((most, value) => Math.max(most, value), 0) };
}).filter(({ most }) => most > 0);

const hasTrends = cases.some((item) => item.trend?.length);

function caseRows(listed) {
  if (!listed.length) return el("p.quiet", "No case matches.");
  const sides = [cases.some((item) => item.base_trials) && el("span.key.base", "base"), el("span.key", "head")];
  const key = isComparison ? result.models.map(modelKey) : sides;
  const axis = el("div.axis", el("span", "0%"), el("span", "Pass rate ", key), el("span", "100%"));
  const amount = (item) => ({ key, most, show }) => amounts(item.base_usage?.[key], item.usage?.[key], most, show);
  const row = (item) =>
    link(
      "a.case-row",
      { case: item.id },
      el("div.name", el("b", item.id), item.example && el("span.quiet", item.example.reason)),
      el("div", pill(item)),
      el("div.counts", ratesText(item)),
      ratePlot(item),
      el("div.measures", columns.map(amount(item)), hasTrends && el("div", trendPlot(item))),
    );
  const titles = el("div.measures", columns.map(({ title }) => el("div", title)), hasTrends && el("div", "Trend"));
  return [el("div.case-row.titles.quiet", el("div", "Case"), el("div"), el("div.counts", "Passed"), axis, titles), listed.map(row)];
}
