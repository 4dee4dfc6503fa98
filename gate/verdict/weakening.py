"""A change cannot weaken its own gate. Finds how it would, and the terms that hold until it is merged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from gate.dataset.cases import Case, Dataset, Entry, Retirement, Waiver
from gate.dataset.labels import Label
from gate.dataset.settings import Settings
from gate.text import count, quote
from gate.verdict.ledger import FLOOR_ALONE, FLOOR_WITH_BASE, Rule
from gate.verdict.results import Approval, Weakening

_JUDGE = ("judge_model", "judge_url")


@dataclass(frozen=True)
class Terms:
    """What one revision asks of the agent."""

    settings: Settings
    dataset: Dataset
    labels: Sequence[Label] = ()

    def selects(self, case: Case) -> bool:
        ids, tags = self.settings.case, self.settings.tag
        return not (ids or tags) or case.id in ids or not set(tags).isdisjoint(case.tags)

    def floors(self, own: float | None = None) -> tuple[float, float]:
        floor = own or self.settings.min_pass_rate
        return floor or FLOOR_WITH_BASE, floor or FLOOR_ALONE


@dataclass(frozen=True)
class Policy:
    settings: Settings
    cases: dict[str, Case]
    rules: dict[str, Rule]
    labels: Sequence[Label] = ()


def weakenings(base: Terms, head: Terms) -> list[Weakening]:
    return [
        *_lost(base.dataset, head.dataset),
        *_amendments(base.dataset, head.dataset),
        *_policy(base, head),
        *_labels(base.labels, head.labels),
    ]


def policy_in_force(
    base: Terms | None, head: Terms, approved: Approval, today: date, strict: bool = False
) -> Policy:
    """Unless approved, each term is the stricter of the base's and the head's. `strict` is as in `Rule`."""
    dataset, settings, sides = head.dataset, head.settings, [head]
    cases, labels = dataset.cases(), head.labels
    added = dataset.beyond(base.dataset) if base else {}
    if base and approved != "all":
        sides.append(base)
        waiting = {} if approved else _amending(base.dataset, dataset)
        kept = {n: e for n, e in dataset.entries.items() if isinstance(e, Case) or n not in waiting}
        dataset = Dataset(kept)
        standing = cases.keys() | (set() if approved else base.dataset.cases().keys())
        cases = {e.id: e for e in kept.values() if isinstance(e, Case) and e.id in standing}
        stricter = {
            "runs": max(settings.runs, base.settings.runs),
            "error_budget": max(settings.error_budget, base.settings.error_budget),
            "timeout": min(settings.timeout, base.settings.timeout),
        }
        judge = {key: getattr(base.settings, key) for key in _JUDGE} if base.settings.judge_model else {}
        user = {"user_model": base.settings.user_model} if base.settings.user_model else {}
        prices = {"prices": base.settings.prices} if _has_priced_case(base) else {}
        settings = settings.model_copy(update={**stricter, **judge, **user, **prices})
        # A new label may fail its trace at once. It must not pass one, or discredit a judge.
        failing = [label for label in _added(base.labels, head.labels) if label.verdict == "fail"]
        merged = {
            (each.trace, each.case): {"rubrics": each.rubrics, "sampled": each.sampled}
            for each in base.labels
        }
        held = (new.model_copy(update=merged.get((new.trace, new.case), {"rubrics": []})) for new in failing)
        labels = [*base.labels, *held]
    cases = {id: case for id, case in cases.items() if any(side.selects(case) for side in sides)}
    new = {entry.id for entry in added.values() if isinstance(entry, Case)}
    waivers = dataset.waivers(today)
    rules = {}
    for id, case in cases.items():
        floor, alone = map(max, zip(*(side.floors(case.min_pass_rate) for side in sides), strict=True))
        has_floor = any(case.min_pass_rate or side.settings.min_pass_rate for side in sides)
        rules[id] = Rule(floor, alone, new=id in new, waived=id in waivers, strict=strict or has_floor)
    return Policy(settings, cases, rules, labels)


def _has_priced_case(terms: Terms) -> bool:
    return any(case.priced for case in terms.dataset.cases().values())


def _lost(base: Dataset, head: Dataset) -> Iterator[Weakening]:
    """Names records and never quotes them: what was removed may be a leaked secret."""
    lines = head.lines()
    for entry in base.beyond(head).values():
        if not isinstance(entry, Case):
            text = f"the {_noun(entry)} of {entry.target} was edited or deleted"
            yield Weakening(text=text, case=entry.target, breaks=True)
        elif entry.id in lines:
            field = _field("supersedes", entry)
            text = f"the case {entry.id} was edited; restore it, and append a new one with {field}"
            yield Weakening(text=text, case=entry.id, line=lines[entry.id], breaks=True)
        else:
            line = f'{{{_field("retire", entry)}, "reason": "…"}}'
            text = f"the case {entry.id} was deleted; restore it, and append {line}"
            yield Weakening(text=text, case=entry.id, breaks=True)


def _amending(base: Dataset, head: Dataset) -> dict[int, Entry]:
    """The change's records about cases that the base has. One about a new case weakens nothing."""
    old = base.every_case()
    return {line: entry for line, entry in head.beyond(base).items() if entry.target in old}


def _amendments(base: Dataset, head: Dataset) -> Iterator[Weakening]:
    for line, entry in _amending(base, head).items():
        match entry:
            case Retirement():
                text = f"{entry.retire} is retired: {entry.reason}"
            case Waiver():
                text = f"{entry.waive} is waived until {entry.until}: {entry.reason}"
            case Case():
                text = f"{entry.supersedes} is superseded by {entry.id}"
        yield Weakening(text=text, case=entry.target, line=line, amends=True)


def _policy(base: Terms, head: Terms) -> Iterator[Weakening]:
    old, new = base.settings, head.settings
    looser = {
        "runs": new.runs < old.runs,
        "min_pass_rate": any(a < b for a, b in zip(head.floors(), base.floors(), strict=True)),
        # A smaller budget for false alarms takes more evidence to turn red.
        "error_budget": new.error_budget < old.error_budget,
        "timeout": new.timeout > old.timeout,
        "dataset": new.dataset.resolve() != old.dataset.resolve(),
        # A weaker judge passes more, or comes out untrusted and stops counting.
        **{key: bool(old.judge_model) and getattr(new, key) != getattr(old, key) for key in _JUDGE},
        # An easier user gives the agent less to get wrong.
        "user_model": bool(old.user_model) and new.user_model != old.user_model,
    }
    if old.prices != new.prices and _has_priced_case(base):
        yield Weakening(text="the prices, which a budget uses, are edited")
    for key in (key for key, is_looser in looser.items() if is_looser):
        before, after = (getattr(settings, key) or "the default" for settings in (old, new))
        yield Weakening(text=f"{key} changes from {before} to {after}")
    if left := [
        id for id, case in base.dataset.cases().items() if base.selects(case) and not head.selects(case)
    ]:
        more = f" and {len(left) - 5} more" if len(left) > 5 else ""
        yield Weakening(text=f"the selection of cases leaves out {', '.join(left[:5])}{more}")


def _labels(base: Sequence[Label], head: Sequence[Label]) -> Iterator[Weakening]:
    if gone := _added(head, base):
        text = f"the change edits or deletes {count(len(gone), 'label')}; append a later one instead"
        yield Weakening(text=text, breaks=True)
    added = _added(base, head)
    failed = {label.trace for label in base if label.verdict == "fail"}
    for label in added:
        if label.verdict == "pass" and (label.machine != "pass" or label.trace in failed):
            text = f"a label by {label.author} passes a run of {label.case or 'no case'}: {label.reason}"
            yield Weakening(text=text, case=label.case)
    if judging := [label for label in added if label.rubrics]:
        yield Weakening(text=f"the judge's standing is measured on {count(len(judging), 'new label')}")


def _added(old: Sequence[Label], new: Sequence[Label]) -> list[Label]:
    known = {label.model_dump_json() for label in old}
    return [label for label in new if label.model_dump_json() not in known]


def _field(key: str, case: Case) -> str:
    return f'"{key}": {quote(case.id, 500)}'


def _noun(entry: Entry) -> str:
    return "waiver" if isinstance(entry, Waiver) else "retirement"
