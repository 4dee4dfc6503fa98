"""The words that set one group of inputs apart from another."""

import re
from collections import Counter
from math import sqrt

# Scripts without spaces are read in pairs of characters. Anything with a digit is a value, not a word.
_WORD = re.compile(
    r"(?=([\u3040-\u30ff\u3400-\u9fff]{2}))|(?<!\w)([^\W\d_\u3040-\u30ff\u3400-\u9fff]{3,})(?!\w)"
)
_FILLER = frozenset(
    """about all also and any are but can could did does for from get had has have hello hey help her him
    his how its just know like make may need not now our out please really she some tell than thank
    thanks that the their them then there they this want was were what when where which who why will
    with would you your""".split()  # noqa: SIM905
)
_LONGEST_TEXT = 2000
_MOST_KEPT = 50_000
# Among hundreds of words, some turn up in a handful of inputs by chance.
_FEWEST = 8


class Vocabulary:
    """In how many of a group's inputs each word occurs."""

    def __init__(self) -> None:
        self.inputs = 0
        self._counts: Counter[str] = Counter()

    def add(self, text: str) -> None:
        self.inputs += 1
        self._counts.update({pair or word for pair, word in _WORD.findall(text[:_LONGEST_TEXT].casefold())})
        # Only common words can be telling, so forgetting rare ones bounds the memory at no cost.
        if len(self._counts) > _MOST_KEPT:
            self._counts = Counter(dict(self._counts.most_common(_MOST_KEPT // 2)))

    def absorb(self, other: "Vocabulary") -> None:
        self.inputs += other.inputs
        self._counts.update(other._counts)

    def has(self, word: str) -> float:
        return self._counts[word] / self.inputs if self.inputs else 0

    def telling(self, others: "Vocabulary") -> dict[str, tuple[float, float]]:
        """The top few, each with its share here and among the others."""
        found = []
        for word, seen in self._counts.items():
            here, there = self.has(word), others.has(word)
            if seen >= 2 and word not in _FILLER and self._stands_out(here, there, others.inputs):
                found.append((there - here, word, round(here, 2), round(there, 2)))
        return {word: (here, there) for _, word, here, there in sorted(found)[:3]}

    def _stands_out(self, here: float, there: float, others: int) -> bool:
        """In most of the group and few of the rest; or, with many inputs, in a clearly larger share."""
        if here - there >= 0.6:
            return True
        if here - there < 0.25 or here * self.inputs < _FEWEST or not others:
            return False
        both = (here * self.inputs + there * others) / (self.inputs + others)
        return here - there > 3 * sqrt(both * (1 - both) * (1 / self.inputs + 1 / others))
