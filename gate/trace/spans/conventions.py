"""Reads one span by the conventions of OpenTelemetry GenAI, OpenInference, OpenLLMetry and Google ADK."""

from gate.store.decoding import parsed
from gate.trace.builder import limit_calls
from gate.trace.fields import Raw, first, nested, objects, spelt, text
from gate.trace.messages import Tool
from gate.trace.parts import reports_error
from gate.trace.reader import as_reply, read_tools
from gate.trace.rounds import looks_like_error
from gate.trace.spans import wrappers
from gate.trace.spans.content import ADK, choice, of_tool, received, sent
from gate.trace.spans.envelopes import Span
from gate.trace.traces import ModelCall, Prompt, ToolCall

_KINDS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_MODEL = ("llm", "chat", "text_completion", "generate_content", "completion", "call_llm")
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


def model_call(span: Span) -> ModelCall:
    found, prompt, replies = span.attributes, sent(span), received(span)
    limit_calls(sum(len(reply.calls) for reply in replies))
    usage = "gen_ai.usage."
    return ModelCall(
        model=text(first(found, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")),
        prompt=Prompt(messages=prompt, tools=_tools(found) or None) if prompt else None,
        reply=as_reply(replies) if replies else None,
        finish=_finish(span),
        error=span.error,
        input_tokens=first(found, usage + "input_tokens", usage + "prompt_tokens", "llm.token_count.prompt"),
        output_tokens=first(
            found, usage + "output_tokens", usage + "completion_tokens", "llm.token_count.completion"
        ),
    )


def tool_call(span: Span) -> ToolCall:
    found = span.attributes
    result = wrappers.returned(
        found, "gen_ai.tool.call.result", "tool_response", ADK + "tool_response", "gen_ai.output"
    )
    result = of_tool(span, "output") if result is None else result
    keys = ("gen_ai.tool.call.arguments", "tool_arguments", ADK + "tool_call_args", "gen_ai.tool.args")
    args = wrappers.arguments(found, *keys)
    if message := wrappers.tool_message(result):
        result = message.content
    failed = span.error or (message and message.error) or reports_error(parsed(result))
    failed = failed or found.get("gen_ai.tool.status") == "error"
    name = first(found, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    return ToolCall(
        name=text(name) or (span.name or "").removeprefix("execute_tool "),
        args=parsed(of_tool(span, "input")) if args is None else args,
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
    return read_tools(tools)


def _finish(span: Span) -> str | None:
    keys = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "llm.finish_reason")
    finish = parsed(first(span.attributes, *keys)) or choice(span).get("finish_reason")
    return text(finish[0] if isinstance(finish, list) and finish else finish or None)
