"""Triage, as a page for the terminal."""

from collections import Counter

import click

from gate.production.clusters import Cluster, Triage
from gate.text import clip, count, plain, quote

_MOST_VARIANTS = 3
_MOST_SAMPLES = 2


def triaged(triage: Triage) -> str:
    flagged = triage.traces - triage.passed
    if not flagged:
        return f"Nothing is flagged in {count(triage.traces, 'trace')}."
    groups = count(len(triage.clusters), "cluster")
    head = f"{flagged:,} of {count(triage.traces, 'trace')} flagged, in {groups}."
    advice = "To make one a case, run `gate promote` with the same arguments and --cluster N or --trace ID."
    return "\n\n".join([head, *_clusters(triage), advice])


def scored(outcomes: Counter[str], triage: Triage) -> str:
    words = {
        "pass": "passed",
        "fail": "failed",
        "unscored": "could not be scored",
        "unchecked": "match no case",
    }
    parts = [f"{outcomes[key]:,} {word}" for key, word in words.items() if outcomes[key]]
    return "\n\n".join([*_clusters(triage), f"{count(outcomes.total(), 'trace')}: {', '.join(parts)}."])


def _clusters(triage: Triage) -> list[str]:
    return [_cluster(number, cluster, triage.passed) for number, cluster in enumerate(triage.clusters, 1)]


def _ends(reason: str) -> str:
    """Long arguments fill the middle of a reason, and what went wrong comes last."""
    line = " ".join(reason.split())
    return line if len(line) <= 160 else f"{line[:70]}…{line[-89:]}"


def _cluster(number: int, cluster: Cluster, passed: int) -> str:
    title = click.style(
        plain(f"{number}. {clip(cluster.title)} ({count(cluster.count, 'trace')})"), bold=True
    )
    lines = [
        f"{seen:,} x {clip(variant)}" for variant, seen in list(cluster.variants.items())[:_MOST_VARIANTS]
    ]
    if (more := len(cluster.variants) - _MOST_VARIANTS) > 0:
        lines[-1] += f", and {count(more, 'other kind')}"
    shares = (
        f"{quote(word)} ({here:.0%} of these" + f", {there:.0%} of the rest" * bool(passed) + ")"
        for word, (here, there) in cluster.words.items()
    )
    lines += [f"words: {', '.join(shares)}"] * bool(cluster.words)
    for sample in cluster.samples[:_MOST_SAMPLES]:
        # The id is whole, so that it can be given to --trace.
        lines.append(f"[{clip(sample.id, 300)}] {quote(sample.input, 90)}")
    lines += [f"  {_ends(sample.reason)}" for sample in cluster.samples[:_MOST_SAMPLES][-1:]]
    return "\n   ".join([title, *map(plain, lines)])
