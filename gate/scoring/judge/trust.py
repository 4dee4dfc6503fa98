"""How far a judge agrees with people, and what follows from that."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

from gate.dataset.labels import Mark, RubricLabel
from gate.scoring.judge.prompt import Ruling
from gate.verdict.rates import interval
from gate.verdict.results import Agreement, Calibration, Standing

# Below this, agreement is commonly called no better than fair.
KAPPA_NEEDED = 0.4
LEAST_HELD_OUT = 20
LEAST_TO_TUNE = 30
# Of each verdict. With fewer, kappa says more about the sample than about the judge.
_LEAST_OF_EACH = 3


class Point(NamedTuple):
    label: RubricLabel
    random: bool
    ruling: Ruling


def calibrate(
    judge: str, digest: str | None, rubric: str, points: Sequence[Point], probes: Sequence[Ruling]
) -> Calibration:
    """`probes` are the judge's rulings on plainly bad answers."""
    readable = [point for point in points if point.ruling.verdict]
    tuning, held_out = _split(readable)
    threshold = _tune(tuning) if tuning else None
    found = agreement([(point.label.verdict, point.ruling.mark(threshold)) for point in held_out])
    standing, why = _standing(found, any(ruling.mark(threshold) == "pass" for ruling in probes))
    return Calibration(
        judge=judge,
        digest=digest,
        rubric=rubric,
        standing=standing,
        why=why,
        held_out=found,
        threshold=threshold,
        tuned_on=len(tuning),
        unreadable=len(points) - len(readable),
    )


def agreement(pairs: Sequence[tuple[Mark, Mark | None]]) -> Agreement:
    """Each pair is a person's verdict and the judge's."""
    seen = Counter(pairs)
    cells = (seen["pass", "pass"], seen["pass", "fail"], seen["fail", "pass"], seen["fail", "fail"])
    if not (total := sum(cells)):
        return Agreement()
    agreed = cells[0] + cells[3]
    kappa = _kappa(*cells)
    # Half a label in each cell keeps the interval wide where a small sample happens to be perfect.
    centre, spread = _kappa_and_error(*(cell + 0.5 for cell in cells))
    low, high = max(-1, centre - 1.96 * spread), min(1, centre + 1.96 * spread)
    return Agreement(
        both_pass=cells[0],
        too_strict=cells[1],
        too_lenient=cells[2],
        both_fail=cells[3],
        agreement=round(agreed / total, 3),
        agreement_interval=interval(agreed, total),
        kappa=None if kappa is None else round(kappa, 3),
        kappa_interval=(round(min(low, kappa or low), 3), round(max(high, kappa or high), 3)),
    )


def _kappa(a: float, b: float, c: float, d: float) -> float | None:
    chance = (a + b) * (b + d) + (a + c) * (c + d)
    return 2 * (a * d - b * c) / chance if chance else None


def _kappa_and_error(*cells: float) -> tuple[float, float]:
    """Cohen's kappa, and its large-sample standard error (Fleiss, Cohen and Everitt)."""
    total, kappa = sum(cells), _kappa(*cells) or 0
    a, b, c, d = (cell / total for cell in cells)
    person, judge = a + b, a + c
    chance = person * judge + (1 - person) * (1 - judge)
    miss = 1 - kappa
    agreeing = a * (1 - (person + judge) * miss) ** 2 + d * (1 - (2 - person - judge) * miss) ** 2
    differing = miss**2 * (b * (judge + 1 - person) ** 2 + c * (1 - judge + person) ** 2)
    variance = (agreeing + differing - (kappa - chance * miss) ** 2) / (total * (1 - chance) ** 2)
    return kappa, sqrt(max(variance, 0))


def _split(points: Sequence[Point]) -> tuple[list[Point], list[Point]]:
    """The labels to tune on, if there are enough, and those to measure on. No request is in both."""
    sample = [point for point in points if point.random]
    chosen = [point for point in points if not point.random]
    halved = chosen + [p for p in sample if hashlib.sha256(p.label.exhibit.request.encode()).digest()[0] % 2]
    for candidates in (chosen, halved):
        tuning = [point for point in candidates if point.ruling.probability is not None]
        requests = {point.label.exhibit.request for point in tuning}
        held_out = [point for point in sample if point.label.exhibit.request not in requests]
        enough = len(tuning) >= LEAST_TO_TUNE and len(held_out) >= LEAST_HELD_OUT
        if enough and len({point.label.verdict for point in tuning}) == 2:
            return tuning, held_out
    return [], sample


def _tune(points: Sequence[Point]) -> float:
    """The cut with the best kappa; of equals, the one nearest to even odds."""
    ranked = sorted((point.ruling.probability or 0, point.label.verdict) for point in points)
    passes = sum(verdict == "pass" for _, verdict in ranked)
    strict = rightly_failed = 0
    cuts = [(0.0, 0.0, 0.5)]
    for (below, verdict), (above, _) in pairwise(ranked):
        strict, rightly_failed = strict + (verdict == "pass"), rightly_failed + (verdict == "fail")
        if below < above:
            kappa = _kappa(passes - strict, strict, len(ranked) - passes - rightly_failed, rightly_failed)
            cut = (below + above) / 2
            cuts.append((kappa or 0, -abs(cut - 0.5), cut))
    return max(cuts)[2]


def _standing(found: Agreement, fooled: bool) -> tuple[Standing, str]:
    if fooled:
        return "untrusted", "it passed a plainly bad answer"
    passes = found.both_pass + found.too_strict
    low, high = found.kappa_interval
    if found.count >= LEAST_HELD_OUT and found.agreement_interval[1] < 0.6:
        return "untrusted", f"it agrees with only {found.agreement:.0%} of {found.count} labels"
    if found.count < LEAST_HELD_OUT or min(passes, found.count - passes) < _LEAST_OF_EACH:
        wanted = f"{LEAST_HELD_OUT} labels from a random sample, with {_LEAST_OF_EACH} of each verdict"
        return "not yet calibrated", f"it needs {wanted}, and has {found.count} (`gate review` adds them)"
    measured = f"kappa {found.kappa:.2f} ({low:.2f} to {high:.2f}) on {found.count} labels"
    if high < KAPPA_NEEDED:
        return "untrusted", measured
    if low < KAPPA_NEEDED:
        return "not yet calibrated", f"{measured} does not settle it"
    return "trusted", measured
