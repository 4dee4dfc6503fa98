"""Finds the steps of a trace in a conversation. Calls are in replies, and results in the next request."""

import re
from collections.abc import Iterable, Sequence

from gate.records.messages import Call, Message
from gate.records.traces import ModelCall, Prompt, Step, ToolCall

# Neither API has a field for a failed tool, so frameworks say it in the first words of the result.
_ERROR = re.compile(
    r"""\s*(error\b(?![ _-]*(rate|count|code|log))|\w+(?-i:Error|Exception)\s*[:(]|exception:|traceback\ \(
    |invalid\ input\ for\ tool\b|model\ tried\ to\ call\ unavailable\ tool
    |an\ error\ occurred|\{\s*["']error["']\s*:(?!\s*(null|none|false|0\b|""|''|\[\]|\{\})))""",
    re.IGNORECASE | re.VERBOSE,
)
# smolagents sends results back as the user's words.
_OBSERVATION = re.compile(r"Observation:\n|(Call id: \S+\n)?(?=Error:\n)")


def observation(message: Message) -> str | None:
    found = _OBSERVATION.match(message.content) if message.role == "user" else None
    return message.content[found.end() :] if found else None


def looks_like_error(result: str) -> bool:
    return _ERROR.match(result) is not None


def steps_from_calls(calls: Iterable[ModelCall]) -> list[Step]:
    """The steps behind model calls whose prompts are whole."""
    steps: list[Step] = []
    waiting: list[tuple[int, Call]] = []
    before = Prompt()
    for call in calls:
        prompt = call.prompt or Prompt()
        kept = shared(before.messages, prompt.messages)
        _fill(steps, waiting, prompt.messages[kept:], call.start)
        tools = None if prompt.tools == before.tools else prompt.tools
        change = Prompt(kept=kept, messages=prompt.messages[kept:], tools=tools, options=prompt.options)
        _add(steps, waiting, call.model_copy(update={"prompt": change}))
        before = prompt
    return steps


def steps_from_messages(messages: Sequence[Message]) -> list[Step]:
    """The steps in a finished conversation, where each assistant message was one model call."""
    steps: list[Step] = []
    waiting: list[tuple[int, Call]] = []
    sent = start = 0
    for at, message in enumerate(messages):
        if message.role == "assistant":
            _fill(steps, waiting, messages[start:at], None)
            prompt = Prompt(kept=sent, messages=list(messages[sent:at]))
            _add(steps, waiting, ModelCall(prompt=prompt, reply=message))
            sent = start = at
    _fill(steps, waiting, messages[start:], None)
    return steps


def whole_prompts(calls: Iterable[ModelCall]) -> list[Prompt]:
    """What each call of a trace sent, with the parts that the trace leaves out put back."""
    prompts = [Prompt()]
    for call in calls:
        change, before = call.prompt or Prompt(), prompts[-1]
        messages = before.messages[: change.kept] + change.messages
        tools = before.tools if change.tools is None else change.tools
        prompts.append(Prompt(messages=messages, tools=tools, options=change.options))
    return prompts[1:]


def shared(old: Sequence[object], new: Sequence[object]) -> int:
    """How many leading items are equal."""
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _add(steps: list[Step], waiting: list[tuple[int, Call]], call: ModelCall) -> None:
    steps.append(call)
    start = None if call.start is None else call.start + (call.seconds or 0)
    for asked in call.reply.calls if call.reply else []:
        waiting.append((len(steps), asked))
        steps.append(ToolCall(name=asked.name, args=asked.args, start=start))


def _fill(
    steps: list[Step], waiting: list[tuple[int, Call]], new: Sequence[Message], now: float | None
) -> None:
    """Gives waiting calls their results. `new` may repeat old ones, where a history was rewritten."""
    if not waiting:
        return
    done = [step for step in steps if isinstance(step, ToolCall) and step.result is not None]
    # An answer is never observed, and a sub-agent's stands between a call and its result.
    acting = [each for each in waiting if isinstance(s := steps[each[0]], ToolCall) and not s.is_answer]
    rounds = _observed(new, _latest(acting)) or _rounds(new, _latest(waiting))
    for back, pairs in enumerate(reversed(rounds)):
        for call, result in pairs:
            if (entry := _find(waiting, call)) is None:
                continue
            exact = entry[1].args == call.args
            repeated = [step for step in done if (step.name, step.args) == (call.name, call.args)]
            # Only the last round is surely news. Some clients send parallel calls back as a round each.
            stale = any(step.result == result.content for step in repeated) if exact else bool(repeated)
            if (back and (stale or not exact)) or (stale and not exact):
                continue
            waiting.remove(entry)
            step = steps[entry[0]]
            seconds = None if now is None or step.start is None else max(0.0, now - step.start)
            error = result.error or looks_like_error(result.content)
            steps[entry[0]] = step.model_copy(
                update={"result": result.content, "error": error, "seconds": seconds}
            )


def _observed(messages: Sequence[Message], asked: list[Call]) -> list[list[tuple[Call, Message]]]:
    """One observation holds the results of parallel calls by id, and can be split only if each is a line."""
    text = next((found for message in messages[::-1] if (found := observation(message)) is not None), None)
    if text is None or any(message.role == "tool" for message in messages):
        return []
    lines = text.split("\n")
    parts = lines if len(lines) == len(asked) and not looks_like_error(text) else [text] * len(asked)
    calls = sorted(asked, key=lambda call: call.id or "")
    return [[(call, Message(role="tool", content=part)) for call, part in zip(calls, parts, strict=True)]]


def _rounds(messages: Sequence[Message], asked: list[Call]) -> list[list[tuple[Call, Message]]]:
    """Results beside the calls that they answer. `asked` is for results sent without their calls."""
    rounds: list[list[tuple[Call, Message]]] = [[]]
    speaking = False
    for message in messages:
        if message.role == "assistant":
            asked = [*asked, *message.calls] if speaking else list(message.calls)
            rounds.append([])
        elif message.role in ("tool", "function") and asked:
            call = _answered(asked, message)
            asked.remove(call)
            rounds[-1].append((call, message))
        speaking = message.role == "assistant"
    return rounds


def _answered(asked: list[Call], result: Message) -> Call:
    """Ids may be reused or missing, so the name and then the order break ties."""
    by_id = [call for call in asked if call.id and call.id == result.call_id] or asked
    return next((call for call in by_id if call.name == result.name), by_id[0])


def _latest(waiting: list[tuple[int, Call]]) -> list[Call]:
    """The waiting calls of the newest reply: they are neighbours among the steps."""
    return [call for back, (at, call) in enumerate(reversed(waiting)) if at == waiting[-1][0] - back][::-1]


def _find(waiting: list[tuple[int, Call]], call: Call) -> tuple[int, Call] | None:
    """Clients drop or rewrite ids, and may coerce arguments, when they send a call back."""
    named = [entry for entry in waiting if entry[1].name == call.name]
    alike = [entry for entry in named if entry[1].args == call.args] or named
    same = [entry for entry in alike if entry[1].id == call.id] or alike
    newest = _latest(waiting)
    return next((entry for entry in same if any(entry[1] is c for c in newest)), same[-1] if same else None)
