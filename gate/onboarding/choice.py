"""Settles which agent `gate init` writes down, by trying the likeliest ones."""

import re
from dataclasses import dataclass
from pathlib import Path

from gate.console import say
from gate.errors import BadInput
from gate.onboarding.probe import Tried, try_agent
from gate.onboarding.survey import Found, Survey
from gate.text import clip, last_error

_MOST_TRIED = 4
_MOST_LISTED = 20
# Something around the agent is still to be set up.
_NOT_SET_UP = re.compile(
    r"ModuleNotFoundError|ImportError|Cannot find package|(node|npm|npx|uv|poetry): .*not found"
    r"|KeyError|(?i:api.?key|credentials)"
)
_NO_STDIN = "it does not seem to read its input from stdin"
_WRONG_ENTRY = re.compile(r"Check its name in|Check its command|besides the input")


@dataclass(frozen=True)
class Choice:
    found: Found | None = None
    tried: Tried | None = None
    # The other candidates, or all where none would do, with what became of each.
    others: tuple[str, ...] = ()


def choose(survey: Survey, named: Found | None) -> Choice:
    candidates, hinted = [named] if named else survey.agents(), survey.providers()
    results: dict[Found, Tried] = {}
    for found in candidates[:_MOST_TRIED]:
        results[found] = tried = _try(found, hinted)
        # A lesser candidate that happens to run is a part of the agent, such as its guardrail.
        if not tried.trouble or _is_excused(found, tried):
            peers = [each for each in candidates if each not in results and _is_peer(each, found)]
            return Choice(found, tried, _listed([each.value for each in peers]))
    if named:
        raise BadInput(f"Nothing was written, because {named.value} does not run: {results[named].trouble}")
    reasons = {found: f": {reason(tried)}" for found, tried in results.items()}
    return Choice(others=_listed([each.value + reasons.get(each, "") for each in candidates]))


def _is_peer(other: Found, chosen: Found) -> bool:
    same_source = ("langgraph.json" in other.value) == ("langgraph.json" in chosen.value)
    return same_source and (other.evidence == "kind" or chosen.evidence != "kind")


def _listed(lines: list[str]) -> tuple[str, ...]:
    more = len(lines) - _MOST_LISTED
    return (*lines[:_MOST_LISTED], *[f"and {more} more"] * (more > 0))


def reason(tried: Tried) -> str:
    text = tried.trouble or ""
    return clip(text[text.rfind(last_error(text)) :] if text.startswith("Cannot import") else text, 400)


def _try(found: Found, hinted: list[str]) -> Tried:
    # npx would download what the project has not installed.
    if found.value.startswith("npx ") and not Path("node_modules/.bin", found.value.split()[1]).exists():
        return Tried(f"npx: {found.value.split()[1]} was not found in node_modules")
    if found.key == "agent_cmd" and found.evidence != "kind":
        return Tried(_NO_STDIN)
    say(f"Trying {found.value}, as far as its first model call.")
    return try_agent({found.key: found.value}, hinted)


def _is_excused(found: Found, tried: Tried) -> bool:
    """Whether it is still the agent, though it did not get as far as a model."""
    lacking = re.search(r"No module named '([\w.]+)'", tried.trouble or "")
    if found.evidence == "code" or (
        lacking and f"{found.value.partition(':')[0]}.".startswith(f"{lacking[1]}.")
    ):
        return False
    is_sure = found.evidence == "kind" and not _WRONG_ENTRY.search(tried.trouble or "")
    return is_sure or tried.answered or tried.trouble == _NO_STDIN or bool(_NOT_SET_UP.search(reason(tried)))
