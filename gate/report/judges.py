"""How judges stand, in words and tables."""

from collections.abc import Sequence

from tabulate import tabulate

from gate.scoring.judge.calibrate import Measured
from gate.scoring.judge.trust import Point
from gate.text import clip, count, plain, quote
from gate.verdict.results import Calibration

_MOST_HINTS = 5


def standing(calibration: Calibration, others: int = 0) -> str:
    advice = " Its checks are only advice." if calibration.standing == "untrusted" else ""
    rubric = f"“{clip(calibration.rubric, 60)}”" + f" and {count(others, 'other rubric')}" * bool(others)
    return f"The judge {calibration.judge} is {calibration.standing} on {rubric}: {calibration.why}.{advice}"


def standings(calibrations: Sequence[Calibration]) -> list[str]:
    """A suite may have a rubric for every case, so those that stand alike for one reason share a sentence."""
    alike: dict[tuple[str, str], list[Calibration]] = {}
    for calibration in calibrations:
        alike.setdefault((calibration.standing, calibration.why), []).append(calibration)
    return [standing(group[0], len(group) - 1) for group in alike.values()]


def calibrated(findings: Sequence[Measured]) -> str:
    blocks = [_one(calibration, wrong) for calibration, wrong in findings]
    rows = [(c.judge, clip(c.rubric, 40), c.held_out.count, *_figures(c), c.standing) for c, _ in findings]
    headers = ("judge", "rubric", "labels", "agreement (95%)", "kappa (95%)", "standing")
    return plain("\n\n".join([*blocks, tabulate(rows, headers, disable_numparse=True)]))


def _figures(calibration: Calibration) -> tuple[str, str]:
    def figure(value: float | None, interval: tuple[float, float]) -> str:
        return "-" if value is None else f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"

    found = calibration.held_out
    return figure(found.agreement, found.agreement_interval), figure(found.kappa, found.kappa_interval)


def _one(calibration: Calibration, wrong: list[Point]) -> str:
    found, lines = calibration.held_out, [standing(calibration)]
    if calibration.threshold is not None:
        tuned = count(calibration.tuned_on, "other label")
        lines.append(f"It passes a run at a probability of {calibration.threshold:.3f}, tuned on {tuned}.")
    if calibration.unreadable:
        lines.append(f"It gave no usable verdict on {count(calibration.unreadable, 'label')}.")
    if found.count:
        cells = [
            ("person: pass", found.both_pass, found.too_strict),
            ("person: fail", found.too_lenient, found.both_fail),
        ]
        lines += ["", tabulate(cells, ("", "judge: pass", "judge: fail"))]
    if wrong:
        lines += ["", f"Hints for the rubric, from {count(len(wrong), 'disagreement')}:"]
    for each in wrong[:_MOST_HINTS]:
        shown = each.label.exhibit
        answer, request = quote(shown.answer, 80), quote(shown.request, 60)
        lines.append(f"  - a person said {each.label.verdict} to {answer}, for {request}")
        lines += [f"    the judge: {clip(each.ruling.reasoning)}"] * bool(each.ruling.reasoning)
    return "\n".join(lines)
