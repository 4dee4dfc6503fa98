"""Drafts checks from what several good runs of one input have in common."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from gate.checks.base import CodeCheck
from gate.checks.matching import literal
from gate.checks.numbers import TOKEN, is_id, numbers, without_ids, without_numbering
from gate.checks.prose import fold, holds, tidy, unmarked
from gate.dataset.cases import Case
from gate.production.draft import MOMENT, Line, is_wording, matchable
from gate.scoring.code import examine, tasks_for
from gate.store.decoding import leaves, parsed
from gate.trace.traces import ToolCall, Trace

_APOLOGY = "Sorry, I cannot help with that."
_MOST_FACTS, _MOST_CALLS = 3, 10
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_WORD = re.compile(r"[^\W\d_]{5,}|[\u3040-\u9fff]{2,4}")
# Values of a result that any answer might hold by chance.
_SAYS_NOTHING = {"error", "success", "true", "false", "none", "null", "order", "result", "status"}


def shared_checks(runs: Sequence[Trace]) -> list[Line]:
    """Each passes on all the runs."""
    found = [*_calls(runs), *(_fields(runs) or _facts(runs)), *_budget(runs)]
    return [check for check in found if all(passes([check], run) for run in runs)]


def passes(checks: Sequence[Line], trace: Trace) -> bool:
    tasks = tasks_for(Case.model_validate({"id": "draft", "input": "", "checks": checks}), trace)
    return not any(examine(task.check, task.scope) for task in tasks if isinstance(task.check, CodeCheck))


def damaged(run: Trace) -> list[Trace]:
    """The run had the agent given up, and had it called a tool that it has no need of."""
    gave_up: Line = {"answer": _APOLOGY, "verbatim": None, "steps": [], "turns": []}
    strayed = {"steps": [*run.steps, ToolCall(name="another_tool", args={}, result="")]}
    return [run.model_copy(update=update) for update in (gave_up, strayed)]


def _made(run: Trace) -> list[ToolCall]:
    return [call for call in run.tool_calls if not call.is_answer and call.purpose != "inner"]


def _told(run: Trace) -> str:
    return "\n".join(call.result or "" for call in _made(run) if not call.error)


def _calls(runs: Sequence[Trace]) -> list[Line]:
    if not any(map(_made, runs)):
        has_tools = any(call.prompt and call.prompt.tools for run in runs for call in run.model_calls)
        return [{"scorer": "no_tool_calls"}] * has_tools
    # A call that failed is nothing to insist on, unless it is all that the agent did.
    made = [[call for call in _made(run) if not call.error] or _made(run) for run in runs]
    expected: list[Line] = []

    def fits(calls: list[Line], **order: str) -> list[Line]:
        check = {"scorer": "tool_calls", "calls": calls, **order}
        return [check] if calls and all(passes([check], run) for run in runs) else []

    for call in made[0]:
        twins = [_closest(call, calls) for calls in made]
        args = {k: v for k, v in _args(call).items() if all(_args(twin).get(k) == v for twin in twins)}
        kept = {key: value for key, value in args.items() if _will_last(value, runs)}
        want = {"name": call.name, **({"args": literal(kept)} if kept else {})}
        is_new = want not in expected and (kept or all(each["name"] != call.name for each in expected))
        if (
            all(twins)
            and is_new
            and len(expected) < _MOST_CALLS
            and fits([*expected, want], order="any_order")
        ):
            expected.append(want)
    # One run does not show that the order matters.
    return ((len(runs) > 1 or len(expected) == 1) and fits(expected)) or fits(expected, order="any_order")


def _args(call: ToolCall | None) -> dict[str, Any]:
    return matchable(call and call.args)


def _closest(call: ToolCall, calls: list[ToolCall]) -> ToolCall | None:
    named = (each for each in calls if each.name == call.name)
    return max(
        named, key=lambda each: sum(pair in _args(call).items() for pair in _args(each).items()), default=None
    )


def _will_last(value: Any, runs: Sequence[Trace]) -> bool:
    """A date that the agent worked out is another one tomorrow. One run shows nothing of its own wording."""
    asked, told = fold(runs[0].asked), fold(_told(runs[0]))
    own = [text for leaf in leaves(value) if isinstance(leaf, str) and (text := fold(leaf)) not in asked]
    doubtful = (MOMENT.search(text) or (len(runs) == 1 and text not in told) for text in own)
    return not is_wording(value) and not any(doubtful)


def _fields(runs: Sequence[Trace]) -> list[Line]:
    """Of an answer that is a JSON object."""
    first, *others = answers = [parsed(run.answer) for run in runs]
    if not all(isinstance(answer, dict) and answer for answer in answers):
        return []
    keys = [key for key in first if all(key in other for other in others)]
    same = {key: first[key] for key in keys if all(other[key] == first[key] for other in others)}
    values = {f"$.{k}": v for k, v in same.items() if k.isidentifier() and _will_last(v, runs)}
    shape: Line = {"scorer": "json_schema", "schema": {"type": "object", "required": keys}}
    return [{"scorer": "json_values", "values": literal(values)} if values else shape, *_facts(runs, False)]


def _facts(runs: Sequence[Trace], or_words: bool = True) -> list[Line]:
    """What every answer passes on from its tools. Failing that, what else they all say."""
    answers, asked = [tidy(unmarked(run.answer or "")) for run in runs], fold(runs[0].asked)
    told = _told(runs[0])

    def everywhere(candidates: list[str]) -> list[str]:
        new = (each for each in dict.fromkeys(candidates) if fold(each) not in f"{asked} {fold(_APOLOGY)}")
        return [each for each in new if all(holds(fold(answer), fold(each), True) for answer in answers)]

    values = [leaf for call in _made(runs[0]) for leaf in leaves(parsed(call.result))]
    phrases = [v for v in values if isinstance(v, str) and _is_a_phrase(v)]
    ids = [token for token in TOKEN.findall(told) if is_id(token) and not MOMENT.search(token)]
    texts = everywhere([*ids, *phrases, *_NAME.findall(told)])
    texts = [text for text in texts if not any(text != other and text in other for other in texts)]
    in_question, in_results, in_answers = _numbers(asked), _numbers(told), list(map(_numbers, answers))
    stated = [n for n in in_answers[0] if n not in in_question and all(n in each for each in in_answers)]
    amounts = [each for each in stated if each in in_results and each not in (0, 1)]
    if not (texts or amounts) and or_words and not (told and len(runs) == 1):
        today = datetime.now(UTC)
        amounts = [each for each in stated if each not in (today.year, today.day)][-1:]
        words = everywhere(_NAME.findall(answers[0])) or everywhere(_WORD.findall(answers[0]))
        if words and not (amounts or _made(runs[0])):
            return [{"scorer": "contains", "any": sorted(words, key=len, reverse=True)[: 2 * _MOST_FACTS]}]
    checks: list[Line] = [{"scorer": "contains", "value": text} for text in texts[:_MOST_FACTS]]
    return checks + [
        {"scorer": "number", "value": json.loads(f"{each.normalize():f}")} for each in amounts[:_MOST_FACTS]
    ]


def _is_a_phrase(value: str) -> bool:
    is_short = len(value) > 3 and not is_wording(value) and not MOMENT.search(value)
    return is_short and any(map(str.isalpha, value)) and value.lower() not in _SAYS_NOTHING


def _numbers(text: str) -> list[Decimal]:
    found = numbers(without_ids(tidy(without_numbering(MOMENT.sub(" ", text)))))
    return list(dict.fromkeys(each.values["."] for each in found if "." in each.values))


def _budget(runs: Sequence[Trace]) -> list[Line]:
    """With room for a run that takes a longer way. It is there to catch a loop."""
    if most := max(len(run.tool_calls) for run in runs):
        return [{"scorer": "budget", "max_tool_calls": 2 * most + 1}]
    steps = max(len(run.steps) for run in runs)
    return [{"scorer": "budget", "max_steps": 2 * steps + 1}] if steps else []
