"""Google's generateContent, on the Gemini API and on Vertex AI."""

from typing import Any

from gate.store.records import listed
from gate.trace.dialects.base import Body, Dialect, Reply, reply_of, stopped_short, whole
from gate.trace.fields import objects, spelt


class GenerateContent(Dialect):
    not_options = (*Dialect.not_options, "contents", "systemInstruction", "system_instruction")

    def is_repeatable(self, body: Body) -> bool:
        return spelt(spelt(body).get("generation_config")).get("temperature") == 0

    def conversation(self, body: Body) -> Any:
        system = spelt(body).get("system_instruction")
        said = [_readable(each) for each in objects(listed(body.get("contents")))]
        return [{**system, "role": "system"}, *said] if isinstance(system, dict) else said

    def offered(self, body: Body) -> Any:
        tools = []
        for group in map(spelt, objects(listed(body.get("tools")))):
            for each in map(spelt, objects(group.pop("function_declarations", None))):
                tools.append({"parameters": each.get("parameters_json_schema"), **each})
            tools += [{"name": built_in} for built_in in group]
        return tools

    def read_chunks(self, chunks: list[Body]) -> Reply:
        every = [each for chunk in chunks for each in chunk.get("candidates") or []]
        own = [each for each in every if not each.get("index")]
        blocked = (chunks[0].get("promptFeedback") or {}).get("blockReason")
        finish = next((each["finishReason"] for each in own if each.get("finishReason")), blocked)
        parts = _joined([part for each in own for part in _parts(each)])
        if not finish:
            raise stopped_short(*(part.get("text") for part in parts))
        searches = [(each.get("groundingMetadata") or {}).get("webSearchQueries") for each in own]
        parts += [_hosted_call("google_search", {"queries": queries}) for queries in searches if queries]
        # The agent may act on any of several candidates.
        if any("functionCall" in part for each in every if each.get("index") for part in _parts(each)):
            parts.append({"type": "a call in another candidate"})
        usage: Body = next((c["usageMetadata"] for c in reversed(chunks) if c.get("usageMetadata")), {})
        written = [whole(usage.get(key)) for key in ("candidatesTokenCount", "thoughtsTokenCount")]
        return Reply(
            reply_of([_readable({"parts": parts})]),
            finish=str(finish).lower(),
            input_tokens=whole(usage.get("promptTokenCount")),
            output_tokens=sum(filter(None, written)) if usage else None,
        )


def _parts(candidate: Body) -> list[Body]:
    return objects((candidate.get("content") or {}).get("parts"))


def _joined(parts: list[Body]) -> list[Body]:
    """A stream gives one text in many parts."""
    joined: list[Body] = []
    for part in parts:
        if (
            "text" in part
            and joined
            and "text" in joined[-1]
            and joined[-1].get("thought") == part.get("thought")
        ):
            joined[-1] = {**joined[-1], "text": joined[-1]["text"] + part["text"]}
        else:
            joined.append(part)
    return joined


def _readable(content: Body) -> Body:
    """Code that Google ran is a call of its own, and a signature alone says nothing."""
    parts = []
    for part in map(spelt, objects(listed(content.get("parts")))):
        if code := part.get("executable_code"):
            parts.append(_hosted_call("code_execution", code))
        elif result := part.get("code_execution_result"):
            parts.append({"type": "tool_result", "content": result})
        elif part.keys() - {"thought_signature"} and part.get("text") != "":
            parts.append(part)
    return {**content, "parts": parts}


def _hosted_call(name: str, args: Any) -> Body:
    return {"type": "server_tool_use", "name": name, "input": args}
