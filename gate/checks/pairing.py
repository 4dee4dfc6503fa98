"""The largest pairing of things wanted with things found (maximum bipartite matching)."""

from collections.abc import Sequence


def best_pairing(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """`options[wanted]` lists what would do for it. Nothing found is used twice."""
    chosen: dict[int, int] = {}
    owner: dict[int, int] = {}
    for start in range(len(options)):
        asked_by: dict[int, int] = {}
        free = _free_option(start, options, owner, asked_by)
        # Each one along the chain moves to its next choice, which frees the one before.
        while free is not None:
            wanted = owner[free] = asked_by[free]
            chosen[wanted], free = free, chosen.get(wanted)
    return chosen


def _free_option(
    start: int, options: Sequence[Sequence[int]], owner: dict[int, int], asked_by: dict[int, int]
) -> int | None:
    queue = [start]
    for wanted in queue:
        for option in options[wanted]:
            if option not in asked_by:
                asked_by[option] = wanted
                if option not in owner:
                    return option
                queue.append(owner[option])
    return None
