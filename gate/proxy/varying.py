"""Finds the text in a request that varies with no change to the agent, so that the cache can look past it."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from gate.checks.values import substitute

_CLOCK = re.compile(
    r"(?<![\w.:])(?:(?P<epoch>1\d{9})(?:\d{3}){0,3}(?:\.\d+)?(?!\w)|(?P<day>\d{4}-\d\d-\d\d[T ])?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?!\d)(?: ?(?P<half>[AaPp])[Mm]\b)?)"
)
_DAY = 86_400
# Every time zone is a whole number of these from any other.
_ZONE_STEP = 900
_SLACK = 2


class Varying:
    def __init__(self, patterns: Sequence[str] = (), folder: str = "") -> None:
        """`patterns` are the user's own. `folder` is where the agent runs, which is new each time."""
        self._patterns, self.folder = patterns, folder
        # The times at which the agent may have read the clock: as it was imported, and since the trial began.
        self.imported = (0.0, 0.0)
        self.begun = time.time()

    def steady(self, request: Any, found: set[str]) -> Any:
        """The request with a mark in place of each thing that varies. Those go into `found`."""

        def mark(reading: re.Match[str]) -> str:
            if not self._is_present(reading):
                return reading[0]
            found.update((reading[0], reading["epoch"] or f"{reading['hour']}:{reading['minute']}"))
            # A new day is a change: "tomorrow" means another date.
            return f"{reading['day'] or int(reading['epoch'] or time.time()) // _DAY}<clock>"

        def marked(text: str) -> str:
            if self.folder and self.folder in text:
                found.add(self.folder)
                text = text.replace(self.folder, "<folder>")
            for pattern in self._patterns:
                text = substitute(pattern, "<varies>", text, found)
            return _CLOCK.sub(mark, text)

        return _each_text(request, marked)

    def at_another_moment(self, request: Any, steps: int) -> Any:
        """The request as it would be at another second of this minute, or minute of this hour."""

        def moved(reading: re.Match[str]) -> str:
            if not self._is_present(reading):
                return reading[0]
            finest = next(name for name in ("epoch", "second", "minute") if reading[name])
            shown, (start, end) = int(reading[finest]), reading.span(finest)
            other = shown - shown % 60 + (shown - steps) % 60
            return f"{reading.string[reading.start() : start]}{other:02}{reading.string[end : reading.end()]}"

        return _each_text(request, lambda text: _CLOCK.sub(moved, text))

    def _is_present(self, reading: re.Match[str]) -> bool:
        """Any other time is data, and a change to it is a change."""
        if reading["epoch"]:
            return self._has_shown(int(reading["epoch"]), 1, 10**10)
        hour, unit = int(reading["hour"]), 1 if reading["second"] else 60
        hour = hour % 12 + 12 * (reading["half"] in "Pp") if reading["half"] else hour
        seconds = hour * 3600 + int(reading["minute"]) * 60 + int(reading["second"] or 0)
        if not reading["day"]:
            return any(
                self._has_shown(seconds - zone, unit, _DAY) for zone in (0, time.localtime().tm_gmtoff)
            )
        days = {date.fromtimestamp(time.time() + shift).isoformat() for shift in (-_DAY, 0, _DAY)}
        return reading["day"][:10] in days and self._has_shown(seconds, unit, _ZONE_STEP)

    def _has_shown(self, seconds: int, unit: int, period: int) -> bool:
        """Whether a clock that shows whole units, and goes round in this period, has shown this."""
        spans, early = (self.imported, (self.begun, time.time())), unit + _SLACK
        return any(
            (seconds - start + early) % period <= end - start + early + _SLACK for start, end in spans if end
        )


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) and not value.startswith("data:") else value
