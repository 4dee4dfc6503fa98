"""Keeps each message of a run once, though every model call sends the conversation again."""

from collections.abc import Iterable, Iterator, Sequence

from gate.trace.messages import Message, Tool
from gate.trace.traces import ModelCall, Prompt

# A prompt that is one growing text is kept as what was added, once it is this long.
_LONG_TEXT = 4000


class PromptLog:
    def __init__(self) -> None:
        self._before = Prompt()
        # Each message that a prompt has kept so far, with its number, by its text.
        self._kept: dict[str, list[tuple[Message, int]]] = {}
        self._count = 0

    def __copy__(self) -> "PromptLog":
        twin = PromptLog()
        twin._before, twin._count = self._before, self._count
        twin._kept = {text: list(kept) for text, kept in self._kept.items()}
        return twin

    def shorten(self, prompt: Prompt) -> Prompt:
        """A whole prompt, without what earlier ones had."""
        before, self._before = self._before, prompt
        kept = shared(before.messages, prompt.messages)
        new, repeats, kept_text = [], {}, None
        for at, message in enumerate(prompt.messages[kept:], kept):
            old = before.messages[at].content if at < len(before.messages) else ""
            if numbers := [number for each, number in self._kept.get(message.content, []) if each == message]:
                repeats[at] = numbers[0]
            elif at == kept and len(old) > _LONG_TEXT and (same := shared(old, message.content)) > _LONG_TEXT:
                new.append(message.model_copy(update={"content": message.content[same:]}))
                kept_text = same
            else:
                new.append(message)
        for number, message in enumerate(new, self._count):
            self._kept.setdefault(message.content, []).append((message, number))
        self._count += len(new)
        tools = None if prompt.tools == before.tools else prompt.tools
        changes = {"kept": kept, "messages": new, "kept_text": kept_text, "repeats": repeats or None}
        return prompt.model_copy(update={**changes, "tools": tools})


class Sent:
    """What the latest model call sent, with the parts that a trace leaves out put back."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        # None where the source does not say which tools were offered.
        self.tools: list[Tool] | None = None
        self._all: list[Message] = []

    def advance(self, prompt: Prompt | None) -> list[Message]:
        """Moves on to the next call, and gives the messages from the first that differs."""
        if prompt is None:
            return []
        new = list(prompt.messages)
        if prompt.kept_text and new and prompt.kept < len(self.messages):
            start = self.messages[prompt.kept].content[: prompt.kept_text]
            new[0] = new[0].model_copy(update={"content": start + new[0].content})
        for at, number in sorted((prompt.repeats or {}).items()):
            new[at - prompt.kept : at - prompt.kept] = self._all[number : number + 1]
        self._all += prompt.messages
        self.messages[prompt.kept :] = new
        self.tools = self.tools if prompt.tools is None else prompt.tools
        return new


def shortened(calls: Iterable[ModelCall]) -> list[ModelCall]:
    """Calls whose prompts are whole, as a trace keeps them."""
    log = PromptLog()
    return [call.model_copy(update={"prompt": call.prompt and log.shorten(call.prompt)}) for call in calls]


def whole_prompts(calls: Iterable[ModelCall]) -> Iterator[Prompt]:
    sent = Sent()
    for call in calls:
        sent.advance(call.prompt)
        yield Prompt(
            messages=sent.messages, tools=sent.tools, options=call.prompt.options if call.prompt else {}
        )


def shared(old: Sequence[object], new: Sequence[object]) -> int:
    """How many leading items are equal."""
    if new[: len(old)] == old:
        return len(old)
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
