"""Pairs the calls that a model asked for with their results, which come back in later requests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gate.capture.shapes import OBSERVATION
from gate.trace.messages import Call, Message
from gate.trace.prompts import Sent
from gate.trace.traces import ModelCall, ToolCall

# After a handoff, ADK tells the next agent in the user's name what the last one's tools returned.
_RELAYED = re.compile(
    r"`([^`\n]+)` tool returned result:\s*(?:<<<BEGIN\w+>>>\n(.*?)\n<<<END|([^\n]*))", re.DOTALL
)
# Neither API has a field for a failed tool, so frameworks say it in the first words of the result.
_ERROR = re.compile(
    r"""\s*(error\b(?![ _-]*(rate|count|code|log))|\w+(?-i:Error|Exception)\s*[:(]|exception:|traceback\ \(
    |invalid\ input\ for\ tool\b|model\ tried\ to\ call\ unavailable\ tool
    |an\ error\ occurred|\{\s*["']error["']\s*:(?!\s*(null|none|false|0\b|""|''|\[\]|\{\})))""",
    re.IGNORECASE | re.VERBOSE,
)
_OPENING = 60


def looks_like_error(result: str) -> bool:
    return _ERROR.match(result) is not None


def observation(message: Message) -> str | None:
    """A tool's result that is sent as the user's words."""
    found = OBSERVATION.match(message.content) if message.role == "user" else None
    return message.content[found.end() :] if found else None


@dataclass(eq=False)
class Made:
    """A tool call, while the sources that tell of it are merged."""

    step: ToolCall
    id: str | None = None
    # The model wrote it as text, so its result is that of all that the reply ran.
    written: bool = False

    def update(self, **fields: object) -> None:
        self.step = self.step.model_copy(update=fields)


@dataclass(eq=False)
class Round:
    """A model call, and the tool calls that followed it."""

    call: ModelCall | None
    made: list[Made] = field(default_factory=list)
    # The names of the tools that the request offered, or None if that is not known.
    offered: list[str] | None = None
    # The request's first messages, where tools may be described in words.
    opening: Sequence[Message] = ()
    # What the next request added.
    sequel: Sequence[Message] = ()


class Rounds:
    def __init__(self) -> None:
        self.unknown: list[str] = []
        self._sent = Sent()
        self._last: Round | None = None
        self._waiting: list[tuple[Round, Made]] = []
        self._done: list[ToolCall] = []
        # Replies that no request has repeated yet, by their first words.
        self._unechoed: dict[str, Round] = {}

    def add(self, call: ModelCall) -> Round:
        new = self._sent.advance(call.prompt)
        self.hear(new, call.start, call.prompt.messages if call.prompt and call.prompt.kept_text else new)
        tools, opening = self._sent.tools, call.prompt and call.prompt.kept_text and self._last
        self._last = added = Round(
            call,
            offered=None if tools is None else [tool.name for tool in tools],
            opening=opening.opening if opening else self._sent.messages[:3],
        )
        start = None if call.start is None else call.start + (call.seconds or 0)
        self.unknown += (call.reply and call.reply.unknown) or []
        if call.reply and call.reply.content.strip():
            self._unechoed[call.reply.content.strip()[:_OPENING]] = added
        for asked in call.reply.calls if call.reply else []:
            failed = bool(asked.error) or looks_like_error(asked.result or "")
            step = ToolCall(name=asked.name, args=asked.args, result=asked.result, error=failed, start=start)
            added.made.append(Made(step, asked.id))
            self._waiting += [] if asked.hosted else [(added, added.made[-1])]
        return added

    def hear(self, new: Sequence[Message], now: float | None = None, added: Sequence[Message] = ()) -> None:
        """Gives waiting calls their results. `new` may repeat old ones, where a history was rewritten."""
        self.unknown += (kind for message in new for kind in message.unknown or [])
        self._follow(added or new)
        if not self._waiting:
            return
        done = list(self._done)
        # An answer is never observed, and a sub-agent's stands between a call and its result.
        acting = [entry for entry in self._waiting if not entry[1].step.is_answer]
        batches = _observed(new, acting) or _batches(new, _latest(self._waiting))
        for back, pairs in enumerate(reversed(batches)):
            for call, result in pairs:
                if (entry := self._find(call)) is None:
                    continue
                exact = entry[1].step.args == call.args
                repeated = [step for step in done if (step.name, step.args) == (call.name, call.args)]
                # Only the last batch is surely news. Some clients send parallel calls back as a batch each.
                stale = any(step.result == result.content for step in repeated) if exact else bool(repeated)
                if not ((back and (stale or not exact)) or (stale and not exact)):
                    self._answer(entry, result, now)

    def _follow(self, new: Sequence[Message]) -> None:
        """A sub-agent's requests may stand between a reply and the request that goes on from it."""
        for at, message in enumerate(new):
            start = message.content.strip()[:_OPENING] if message.role == "assistant" else ""
            if (echoed := self._unechoed.pop(start, None)) and echoed is not self._last:
                echoed.sequel = new[at : at + 3]
        if self._last and not self._last.sequel:
            # A guardrail that runs beside the agent is followed by results of calls that were not its own.
            said = self._last.call.reply.content if self._last.call and self._last.call.reply else ""
            asked = {made.step.name for _, made in self._waiting} | {step.name for step in self._done}
            echoed_calls = (call.name for message in new for call in message.calls)
            self._last.sequel = (
                () if any(name in asked and name not in said for name in echoed_calls) else new
            )

    def _answer(self, entry: tuple[Round, Made], result: Message, now: float | None) -> None:
        self._waiting.remove(entry)
        made, start = entry[1], entry[1].step.start
        made.update(
            result=result.content,
            error=result.error or looks_like_error(result.content),
            seconds=None if now is None or start is None else max(0.0, now - start),
            media=result.media,
        )
        self._done.append(made.step)

    def _find(self, call: Call) -> tuple[Round, Made] | None:
        """Clients drop or rewrite ids, and may coerce arguments, when they send a call back."""
        named = [entry for entry in self._waiting if entry[1].step.name == call.name]
        alike = [entry for entry in named if entry[1].step.args == call.args] or named
        same = [entry for entry in alike if entry[1].id == call.id] or alike
        return next((entry for entry in same if entry[0] is self._waiting[-1][0]), same[-1] if same else None)


def _latest(waiting: list[tuple[Round, Made]]) -> list[Call]:
    """The waiting calls of the newest reply."""
    newest = [made for reply, made in waiting if reply is waiting[-1][0]]
    return [Call(name=made.step.name, args=made.step.args, id=made.id) for made in newest]


def _observed(
    messages: Sequence[Message], waiting: list[tuple[Round, Made]]
) -> list[list[tuple[Call, Message]]]:
    """One observation holds the results of parallel calls by id, and can be split only if each is a line."""
    texts = [found for message in messages if (found := observation(message)) is not None]
    if not texts:
        return []
    asked = _latest(waiting)
    relayed = [found for text in texts for found in _RELAYED.findall(text)][-len(asked) :]
    results = [Message(role="tool", name=name, content=quoted or bare) for name, quoted, bare in relayed]
    if results := [each for each in results if any(call.name == each.name for call in asked)]:
        return _batches(results, asked)
    has_results = any(message.role == "tool" for message in messages)
    if has_results or texts[-1].startswith("For context:"):
        return []
    lines = texts[-1].split("\n")
    can_split = len(lines) == len(asked) and not looks_like_error(texts[-1])
    parts = lines if can_split else [texts[-1]] * len(asked)
    calls = sorted(asked, key=lambda call: call.id or "")
    return [[(call, Message(role="tool", content=part)) for call, part in zip(calls, parts, strict=True)]]


def _batches(messages: Sequence[Message], asked: list[Call]) -> list[list[tuple[Call, Message]]]:
    """Results beside the calls that they answer. `asked` is for results sent without their calls."""
    batches: list[list[tuple[Call, Message]]] = [[]]
    speaking = False
    for message in messages:
        if message.role == "assistant":
            asked = [*asked, *message.asked] if speaking else message.asked
            batches.append([])
        elif message.role == "tool" and asked:
            # Ids may be reused or missing, so the name and then the order break ties.
            by_id = [call for call in asked if call.id and call.id == message.call_id] or asked
            call = next((call for call in by_id if call.name == message.name), by_id[0])
            asked.remove(call)
            batches[-1].append((call, message))
        speaking = message.role == "assistant"
    return batches
