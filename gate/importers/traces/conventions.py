"""Reads one span by the conventions of OpenTelemetry GenAI, OpenInference, OpenLLMetry and Google ADK."""

from gate.importers.traces import wrappers
from gate.importers.traces.chat import HOSTED, reports_error
from gate.importers.traces.content import ADK, choice, received, sent
from gate.importers.traces.conversation import limit_calls
from gate.importers.traces.fields import Raw, first, nested, parsed, spelt, text
from gate.importers.traces.spans import Span
from gate.records.messages import Message, Tool, objects, read_tool
from gate.records.traces import ModelCall, Prompt, ToolCall
from gate.records.transcript import looks_like_error, steps_from_messages

_KINDS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_MODEL = ("llm", "chat", "text_completion", "generate_content", "completion")
# Each begins or ends the name of an operation.
_ASIDES = ("embedding", "retriev", "vector_db", "rerank", "guard", "evaluator", "prompt", "create_agent")
_MEMORY = ("_memory", "_memory_store")


def kind(span: Span) -> str | None:
    """Model, tool, agent (anything around those), or aside (work that the user neither asks for nor hears).

    None for other software's spans.
    """
    found = span.attributes
    named = {str(found[key]).lower() for key in _KINDS if key in found}
    if named & {"tool", "execute_tool"}:
        # These two only repeat calls that are recorded by themselves.
        echo = (span.name or "").startswith(("handoff to ", "execute_tool (merged"))
        return "agent" if echo else "tool"
    if not named.isdisjoint(_MODEL):
        return "model"
    if named:
        return "aside" if any(n.startswith(_ASIDES) or n.endswith(_MEMORY) for n in named) else "agent"
    if "gen_ai.tool.name" in found:
        return "tool"
    if first(found, "gen_ai.request.model", "gen_ai.prompt.0.role", ADK + "llm_request"):
        return "model"
    return "agent" if any(key.startswith("gen_ai.") for key in found) else None


def model_call(span: Span) -> tuple[ModelCall, list[ToolCall]]:
    """With the calls that the provider ran itself."""
    found, prompt, replies = span.attributes, sent(span), received(span)
    spoken = [reply for reply in replies if reply.role != "tool" and reply.name != HOSTED]
    hosted = [reply for reply in replies if reply.role == "tool" or reply.name == HOSTED]
    limit_calls(len(hosted) // 2)
    usage = "gen_ai.usage."
    call = ModelCall(
        model=text(first(found, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")),
        prompt=Prompt(messages=prompt, tools=_tools(found) or None) if prompt else None,
        reply=_as_one(spoken) if spoken else None,
        finish=_finish(span),
        error=span.error,
        input_tokens=first(found, usage + "input_tokens", usage + "prompt_tokens", "llm.token_count.prompt"),
        output_tokens=first(
            found, usage + "output_tokens", usage + "completion_tokens", "llm.token_count.completion"
        ),
    )
    return call, [step for step in steps_from_messages(hosted) if isinstance(step, ToolCall)]


def tool_call(span: Span) -> ToolCall:
    found = span.attributes
    result = wrappers.returned(found, "gen_ai.tool.call.result", "tool_response", ADK + "tool_response")
    if message := wrappers.tool_message(result):
        result = message.content
    failed = span.error or (message and message.error) or reports_error(parsed(result))
    name = first(found, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    return ToolCall(
        name=text(name) or (span.name or "").removeprefix("execute_tool "),
        args=wrappers.arguments(
            found, "gen_ai.tool.call.arguments", "tool_arguments", ADK + "tool_call_args"
        ),
        result=span.error if result is None else text(result),
        error=bool(failed) or looks_like_error(text(result) or ""),
    )


def call_id(span: Span) -> str | None:
    return text(first(span.attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id"))


def _tools(found: Raw) -> list[Tool]:
    tools = (
        objects(parsed(found.get("gen_ai.tool.definitions")))
        or [spelt(parsed(spelt(each.get("tool")).get("json_schema"))) for each in nested(found, "llm.tools.")]
        or [
            each | {"parameters": parsed(each.get("parameters"))}
            for each in nested(found, "llm.request.functions.")
        ]
    )
    return list(map(read_tool, tools))


def _finish(span: Span) -> str | None:
    keys = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "llm.finish_reason")
    finish = parsed(first(span.attributes, *keys)) or choice(span).get("finish_reason")
    return text(finish[0] if isinstance(finish, list) and finish else finish or None)


def _as_one(replies: list[Message]) -> Message:
    content = "\n".join(reply.content for reply in replies if reply.content)
    return Message(role="assistant", content=content, calls=[c for reply in replies for c in reply.calls])
