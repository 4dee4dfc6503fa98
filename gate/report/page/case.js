// One case: why it broke, its trials, and the chosen one beside a run to compare it with.

function causeView(item) {
  const { causes, together, progress, no_change } = about.get(item.id);
  const cause = ([place, evidence, diff]) => el("div.cause", el("p", el("b", "Cause: "), el("code.place", place)), diffView(diff), el("p", evidence));
  const change = ({ what, diff }) => [el("p", `The model saw a change in ${what}:`), diffView(diff)];
  if (causes) return [causes.map(cause), together && el("p", together)];
  return [progress?.map((line) => el("p", line)), no_change && el("p", no_change), item.example?.changes?.map(change)];
}

function scoreView({ scorer, outcome, category, critical, turn, reason, advice, rubric, probability, reasoning, raw }) {
  const chance = probability != null && `${percent(probability)} likely to pass`;
  const small = facts(rubric, category, critical && "critical", turn && `turn ${turn}`, chance);
  const title = advice ? el("b", `Advice from ${scorer}, which does not count `) : el(`b.${outcome}`, `${MARKS[outcome]} ${scorer} `);
  return el(
    `li.score.is-${advice ? "advice" : outcome}`,
    title,
    el("span.quiet", small),
    reason && el("p", reason),
    reasoning && folded("The judge's reasoning", () => el("pre", reasoning)),
    raw && folded("The judge's whole reply", () => el("pre", raw)),
  );
}

function trialView(item, trial, trials) {
  const rank = (score) => (score.advice ? 2 : { fail: 0, unscored: 1, pass: 3 }[score.outcome]);
  return el(
    "div",
    el("ul.scores", trial.scores.toSorted((a, b) => rank(a) - rank(b)).map(scoreView)),
    trial.side === "head" && !isComparison && copyable(`${about.get(item.id).replay} ${trial.trial}`),
    stepsView(trial, trial.side === "head" && counterpart(trial, trials)),
  );
}

function trialsView(item, trials, address) {
  if (!trials.length) return el("p.quiet", "No trial of this case was recorded.");
  const sides = isComparison ? result.models.map(({ name }) => name) : ["head", "base"];
  const find = (side, number) => trials.find((each) => sideOf(each) === side && each.trial === number);
  const wanted = find(address.get("side") ?? sides[0], Number(address.get("trial")));
  const own = trials.filter((each) => each.side === "head");
  const chosen = wanted ?? find("head", item.example?.trial) ?? own.find((each) => each.outcome === "fail") ?? own[0] ?? trials[0];
  const chip = (each) => {
    const parts = { trial: each.trial, side: sideOf(each) === sides[0] ? null : sideOf(each) };
    const node = link(`a.chip.${each.outcome}`, parts, `${MARKS[each.outcome]} ${each.trial}`);
    return Object.assign(node, { ariaCurrent: each === chosen, ariaLabel: `${runName(each)}, ${OUTCOMES[each.outcome]}` });
  };
  const chips = (side) => {
    const listed = trials.filter((each) => sideOf(each) === side);
    return listed.length > 0 && [el("span.quiet", sideName(side)), el(`nav.chips.${listed[0].side}-trials`, listed.map(chip))];
  };
  return el("section.card", el("div.trials", sides.map(chips)), trialView(item, chosen, trials));
}

function caseHeading(item, listed) {
  const at = listed.indexOf(item);
  const step = (name, to, text) => at >= 0 && to && link(`a.${name}`, { case: to.id, trial: null, side: null }, text);
  const back = link("a.back", { case: null, trial: null, side: null }, "← All cases");
  const { doubt } = about.get(item.id);
  const small = facts(item.why, item.base_is_recorded && "the base's figures are from an earlier run", item.line && `line ${item.line} of the dataset`);
  return [
    el("nav.bar", back, step("previous", listed[at - 1], "Previous"), step("next", listed[at + 1], "Next")),
    el(
      "section.card.heading",
      el("div.title", el("h2", item.id), pill(item), el("span", ratesText(item)), trendPlot(item), ratePlot(item)),
      causeView(item),
      doubt && el("p", el("b", "Doubtful step: "), doubt),
      small && el("p.quiet", small),
    ),
  ];
}

let unpacked = {};

async function caseView(item, listed, address) {
  if (unpacked.id !== item.id) unpacked = { id: item.id, trials: trialsOf(item.id) };
  try {
    return el("div", caseHeading(item, listed), trialsView(item, await unpacked.trials, address));
  } catch (error) {
    return el("div", caseHeading(item, listed), el("p.fail", `The trials could not be shown (${error}). They are in trials.jsonl.`));
  }
}
