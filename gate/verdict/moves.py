"""What a case's runs take, and what has clearly moved since the base. It never bears on the verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Protocol

from gate.verdict.results import Move, Usage

# One run on a side could be luck, and a smaller change is seldom worth reading about.
_LEAST_RUNS, _LEAST_CHANGE = 2, 0.2
_CLEAR_RATIO = 1.5


class Measured(Protocol):
    @property
    def tokens(self) -> int | None: ...
    @property
    def dollars(self) -> float | None: ...
    @property
    def seconds(self) -> float | None: ...
    @property
    def path(self) -> tuple[str, ...] | None: ...


def usage(trials: Sequence[Measured]) -> Usage | None:
    if not trials:
        return None
    [(path, _)] = Counter(trial.path for trial in trials).most_common(1)
    return Usage(
        tokens=_mean(trial.tokens for trial in trials),
        dollars=_mean(trial.dollars for trial in trials),
        seconds=_mean(trial.seconds for trial in trials),
        path=None if path is None else list(path),
    )


def moved(base: Sequence[Measured], head: Sequence[Measured]) -> list[Move]:
    if min(len(base), len(head)) < _LEAST_RUNS:
        return []
    old, new = ({trial.path for trial in side} for side in (base, head))
    found: dict[Move, bool] = {
        "path": len(old) == len(new) == 1 and old != new and None not in old | new,
        "tokens": _lie_apart([trial.tokens for trial in base], [trial.tokens for trial in head]),
        "dollars": _lie_apart([trial.dollars for trial in base], [trial.dollars for trial in head]),
    }
    return [what for what, has_moved in found.items() if has_moved]


def moved_on_average(base: Usage, head: Usage) -> list[Move]:
    """Where only the means are known, it takes a larger change to be clear."""
    pairs: dict[Move, tuple[float | None, float | None]] = {
        "tokens": (base.tokens, head.tokens),
        "dollars": (base.dollars, head.dollars),
    }
    return [what for what, (a, b) in pairs.items() if a and b and max(a / b, b / a) > _CLEAR_RATIO]


def _lie_apart(*sides: Sequence[float | None]) -> bool:
    """Every value of one side is well above every value of the other."""
    low, high = sorted([value for value in side if value is not None] for side in sides)
    is_known = len(low) + len(high) == sum(map(len, sides))
    return is_known and min(high) > max(low) * (1 + _LEAST_CHANGE)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(f"{fmean(known):.6g}") if known else None
