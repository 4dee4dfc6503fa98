"""Reads the parts of a message: its words, thoughts, calls, results and attachments."""

import re
from dataclasses import dataclass, field
from typing import Any

from gate.store.decoding import BadJson, load_json, parsed
from gate.store.records import listed
from gate.text import as_text, clip
from gate.trace.fields import Raw, first, objects, spelt, text
from gate.trace.messages import Call, Message
from gate.trace.thinking import split_thinking

# The kinds of part and item. A call with no name of its own is named by its kind, as its tool is.
_NAMED_CALLS = {"tool_call", "tool_use", "function_call", "custom_tool_call", "invalid_tool_call"}
CALLS = {*_NAMED_CALLS, "shell_call", "local_shell_call", "apply_patch_call", "computer_call"}
_HOSTED_CALLS = {
    *("server_tool_call", "server_tool_use", "mcp_tool_use", "mcp_call", "tool_search_call"),
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
}
RESULTS = ("tool_call_response", "tool_result", "function_response", "_call_output")
_RESULT_KEYS = ("response", "result", "content", "output", "server_tool_call_response")
_TEXTS = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THOUGHTS = {"reasoning", "thinking", "redacted_thinking"}
_MEDIA = re.compile(
    r"(input_|output_)?(image|audio|video|file|document)(_url)?|\w+_screenshot|blob|uri|\w+_data"
)
# A call to an MCP server that is approved follows as an item of its own.
_SILENT = {
    "compaction",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
    "tool_search_output",
    "search_result",
}
NAMELESS = "a call with no name"


@dataclass
class Parts:
    """A message while it is being read."""

    # With this, what is left out is empty. In a log, it may as well be unrecorded.
    whole: bool
    said: list[str] = field(default_factory=list)
    thought: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    media: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def add(self, given: Any) -> None:
        if isinstance(given, str):
            return self.said.append(given)
        kind, part = kind_of(spelt(given))
        if kind in _THOUGHTS or part.get("thought"):
            thought = thought_text(first(part, "thinking", "text", "content", "summary", kind))
            self.thought += [thought] if thought else []
        elif kind in _TEXTS:
            words = first(part, "text", "content", "refusal")
            self.said += [] if words is None else [as_text(words)]
        elif kind.endswith(RESULTS):
            call_id = first(part, "tool_use_id", "call_id", "id")
            self.results += self.result(part, first(part, *_RESULT_KEYS), call_id)
        elif kind in CALLS or kind in _HOSTED_CALLS:
            self.add_call(part, kind)
        elif _MEDIA.fullmatch(kind):
            self.media.append(_media(kind, part))
        elif kind not in _SILENT:
            self.unknown.append(clip(kind, 60) or "a part with no type")
            if kind.endswith(("_call", "_tool_use")):
                self.add_call(part, kind)
        return None

    def add_call(self, raw: Raw, kind: str) -> None:
        spec = spelt(raw.get("function") or raw.get("custom")) or raw
        args = first(spec, "arguments", "args", "input", "action", "operation")
        if isinstance(details := spec.get("server_tool_call"), dict):
            args = {key: value for key, value in details.items() if key != "type"} or None
        args = read_args(args) if args is not None or self.whole else None
        # A custom tool takes free text.
        if isinstance(args, str) and (kind == "custom_tool_call" or "custom" in raw):
            args = {"input": args}
        if not (name := text(first(spec, "name", "function_name"))) and kind in _NAMED_CALLS:
            self.unknown.append(NAMELESS)
        call = Call(name=name or kind.removesuffix("_call"), args=args, id=text(first(raw, "call_id", "id")))
        self.calls.append(_hosted(call, raw) if kind in _HOSTED_CALLS else call)

    def result(self, raw: Raw, content: Any, call_id: Any) -> list[Message]:
        """A tool's list is its own data, whatever keys that has, unless it is all text and images."""
        inner = Parts(self.whole)
        listed = content if isinstance(content, list) else [content]
        kinds = [str(spelt(each).get("type")) for each in listed]
        if any(kind in _TEXTS or "image" in kind or "screenshot" in kind for kind in kinds):
            for each, kind in zip(listed, kinds, strict=True):
                inner.add(each if kind in _TEXTS or _MEDIA.fullmatch(kind) else as_text(each))
            content = "\n".join(inner.said) if inner.said or inner.media else None
        if content is None and not self.whole:
            return []
        result = Message(
            role="tool",
            content=text(content) or "",
            call_id=text(call_id),
            name=text(first(raw, "tool_name", "name")),
            error=raw.get("status") in ("error", "failed") or any(map(reports_error, (raw, parsed(content)))),
            media=[*inner.media, *bare_images(raw)] or None,
        )
        return [result]

    def messages(self, role: str, name: str | None = None, always: bool = False) -> list[Message]:
        """Results stand before the words that they came with, or within the reply that asked for them."""
        calls, results = with_results(self.calls, self.results)
        if not (always or self.said or self.thought or calls or self.media or self.unknown):
            return results
        content, thought = "\n".join(self.said), None
        if role == "assistant":
            content, thought = split_thinking(content)
        message = Message(
            role=role,
            content=content,
            calls=calls,
            name=name,
            thinking="\n".join(filter(None, [*self.thought, thought])) or None,
            media=self.media or None,
            unknown=self.unknown or None,
        )
        return [*results, message]


def read_args(args: Any) -> Any:
    try:
        return load_json(args.strip() or "{}") if isinstance(args, str) else {} if args is None else args
    except BadJson:
        return args


def reports_error(result: Any) -> bool:
    """As MCP and Anthropic mark one."""
    return isinstance(result, dict) and first(result, "isError", "is_error") is True


def kind_of(part: Raw) -> tuple[str, Raw]:
    """Gemini names a part by its one key, and everyone else by its type."""
    if part.get("type"):
        return str(part["type"]), part
    for key in ("function_call", "function_response", "tool_use", "tool_result", "inline_data", "file_data"):
        if part.get(key):
            return key, spelt(part[key])
    return ("text" if part.get("text") is not None else ""), part


def _hosted(call: Call, raw: Raw) -> Call:
    result = text(first(raw, "error", "output", "outputs", "results", "result"))
    ended = "" if raw.get("status") in ("completed", "failed") else None
    failed = raw.get("status") == "failed" or bool(raw.get("error"))
    return call.model_copy(update={"hosted": True, "result": result or ended, "error": failed or None})


def with_results(calls: list[Call], results: list[Message]) -> tuple[list[Call], list[Message]]:
    """The calls with their results, and the results that answer none of them."""
    calls, others = list(calls), []
    for result in results:
        fitting = (at for at, call in enumerate(calls) if not call.result and call.id == result.call_id)
        if (at := next(fitting, None)) is None:
            others.append(result)
        else:
            calls[at] = calls[at].model_copy(
                update={"hosted": True, "result": result.content, "error": result.error}
            )
    return calls, others


def thought_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(str(part.get("text") or "") for part in objects(value))
    return value if isinstance(value, str) else ""


def bare_images(raw: Raw) -> list[str]:
    """Ollama's, which are bare base64."""
    return [_media("image", {"data": image}) for image in listed(raw.get("images") or [])]


def _media(kind: str, part: Raw) -> str:
    source = spelt(first(part, "source", "image_url")) or part
    mime = str(first(source, "media_type", "mime_type") or "")
    if not ("image" in kind or "screenshot" in kind or mime.startswith("image/")):
        return kind
    if isinstance(url := first(source, "url", "image_url", "uri", "file_uri"), str):
        return url
    if isinstance(data := first(source, "data", "base64", "content"), str):
        return f"data:{mime or ('image/jpeg' if data.startswith('/9j/') else 'image/png')};base64,{data}"
    return "image"
