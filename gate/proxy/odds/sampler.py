"""From a token's raw odds to its chance of being drawn. Where that is not known exactly, this gives less."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, exp, log
from typing import Any, NamedTuple, Self

_DEFAULTS = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "min_p": 0, "typical_p": 1}
# The compatible API sets these where the request does not, whatever the model says.
_COMPATIBLE = {"temperature": 1, "top_p": 1}
_PENALTIES = ("presence_penalty", "frequency_penalty")
# From this release on, the default is no penalty on repeats.
_UNPENALISED = (0, 32, 10)
# That penalty divides a logit, which the server does not tell. Few are larger.
_LARGEST_LOGIT = 30
_PENALTY_WINDOW = 64
_MOST_RIVALS = 1000


class Token(NamedTuple):
    text: str
    logprob: float
    # The likeliest others at its place, likeliest first, if the server was asked for them.
    rivals: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Sampler:
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    # The most that penalties can take from a token, against its rivals.
    handicap: float

    @classmethod
    def of(cls, body: Mapping[str, Any], native: bool, parameters: str, version: str) -> Self | None:
        """`parameters` are the model's own, as Ollama lists them. None for settings that are not modelled."""
        own = dict(re.findall(r"(?m)^(\w+)\s+(\S+)$", parameters))
        asked = (
            body.get("options") or {}
            if native
            else {key: body.get(key) for key in (*_COMPATIBLE, *_PENALTIES)}
        )
        is_old = tuple(map(int, re.findall(r"\d+", version)[:3])) < _UNPENALISED
        try:
            given = (
                _DEFAULTS | {"repeat_penalty": 1.1 if is_old else 1} | own | ({} if native else _COMPATIBLE)
            )
            given |= {key: value for key, value in asked.items() if value is not None}
            number = {
                key: float(given.get(key, 0))
                for key in (*_DEFAULTS, *_PENALTIES, "repeat_penalty", "mirostat")
            }
            handicap = _LARGEST_LOGIT * abs(1 - 1 / number["repeat_penalty"]) + abs(
                number["presence_penalty"]
            )
        except (AttributeError, TypeError, ValueError, ZeroDivisionError):
            return None
        if number["typical_p"] < 1 or number["mirostat"] or number["temperature"] <= 0:
            return None
        handicap += _PENALTY_WINDOW * abs(number["frequency_penalty"])
        return cls(number["temperature"], int(number["top_k"]), number["top_p"], number["min_p"], handicap)

    def chance(self, token: Token) -> float:
        """llama.cpp cuts rivals off before it applies the temperature, and Ollama's own engine after."""
        logs = [token.logprob - self.handicap, *(logprob for _, logprob in token.rivals)]
        # The tokens that were not listed are each no likelier than the last that was.
        unlisted = 1 - exp(token.logprob) - sum(map(exp, logs[1:]))
        if unlisted > 1e-9:
            each = min(min(logs[1:], default=0), log(unlisted))
            # Above a temperature of 1, many small ones outweigh a few large ones.
            count = _MOST_RIVALS if self.temperature > 1 else ceil(unlisted / exp(max(each, -30)) - 1e-6)
            logs += [each] * min(count, self.top_k if self.top_k > 0 else _MOST_RIVALS)
        order = sorted(range(len(logs)), key=lambda at: (-logs[at], -at))[
            : self.top_k if self.top_k > 0 else None
        ]
        ranked = [logs[at] for at in order]
        if 0 not in order:
            return 0
        warmed, at = _shares(ranked, self.temperature), order.index(0)
        kept = (self._kept(_shares(ranked, 1)), self._kept(warmed))
        return min(warmed[at] / sum(warmed[:count]) if at < count else 0 for count in kept)

    def _kept(self, shares: Sequence[float]) -> int:
        within_p = 1 + sum(total <= self.top_p for total in accumulate(shares))
        return min(within_p, sum(share >= self.min_p * shares[0] for share in shares))


def _shares(logs: Sequence[float], temperature: float) -> list[float]:
    weights = [exp((each - logs[0]) / temperature) for each in logs]
    total = sum(weights)
    return [weight / total for weight in weights]
