"""Writes the exports beside it: a real instrumented agent, against the scripted model server.

Run `python -m tests.traces.exports.export NAME` with openai, opentelemetry-sdk,
opentelemetry-exporter-otlp-proto-common and the packages that NAME imports below.
OpenLLMetry needs an environment of its own. Made with SDK 1.46.2, openai-v2 2.4b0 (with
opentelemetry-util-genai 0.4b0), OpenInference 0.1.81, OpenLLMetry 0.62.4 and Pydantic AI 2.85.0.
"""

import json
import os
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from openai import OpenAI
from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.fakes.ollama import FakeOllama

QUESTION = "Where is order 1043?"
CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def get_order_status(order_id: int) -> str:
    """Says where an order is."""
    return "shipped"


def plain_agent(url):
    client = OpenAI(base_url=url, api_key="none")
    function = {"name": "get_order_status", "description": get_order_status.__doc__}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    with trace.get_tracer("agent").start_as_current_span("request"):
        while True:
            tools = [{"type": "function", "function": function}]
            reply = client.chat.completions.create(model="fake", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = get_order_status(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def ollama_agent(url):
    from ollama import Client

    client = Client(url.removesuffix("/v1"))
    messages = [{"role": "user", "content": QUESTION}]
    with trace.get_tracer("agent").start_as_current_span("request"):
        while calls := (
            message := client.chat("fake", messages, tools=[get_order_status]).message
        ).tool_calls:
            results = [get_order_status(**call.function.arguments) for call in calls]
            messages += [message, *({"role": "tool", "content": result} for result in results)]


def pydantic_agent(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    model = OpenAIChatModel("fake", provider=OpenAIProvider(base_url=url, api_key="none"))
    Agent(model, instructions="Be brief.", tools=[get_order_status]).run_sync(QUESTION)


def instrument(name):
    if name.startswith("openai-v2"):
        if name == "openai-v2-events":
            os.environ[CONTENT] = "true"
        if name == "openai-v2-latest":
            os.environ |= {
                CONTENT: "span_only",
                "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
            }
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    elif name == "openllmetry":
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor
    elif name == "openllmetry-ollama":
        from opentelemetry.instrumentation.ollama import OllamaInstrumentor

        OllamaInstrumentor().instrument()
        return
    elif "openinference" in name:
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        return
    OpenAIInstrumentor().instrument()


def main(name):
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracer, logger = TracerProvider(), LoggerProvider()
    tracer.add_span_processor(SimpleSpanProcessor(spans))
    logger.add_log_record_processor(SimpleLogRecordProcessor(logs))
    trace.set_tracer_provider(tracer)
    _logs.set_logger_provider(logger)
    instrument(name)
    with FakeOllama() as server:
        agent = ollama_agent if name.endswith("ollama") else plain_agent
        (pydantic_agent if name.startswith("pydantic-ai") else agent)(server.url + "/v1")
    folder = Path(__file__).with_name(name)
    folder.mkdir(exist_ok=True)
    finished = spans.get_finished_spans()
    if name.endswith("console"):
        (folder / "spans.json").write_text("".join(span.to_json() + "\n" for span in finished))
        return
    batches = {"spans": [encode_spans([span]) for span in finished]}
    if records := logs.get_finished_logs():
        batches["logs"] = [encode_logs(records)]
    for signal, listed in batches.items():
        (folder / f"{signal}.jsonl").write_text("".join(json.dumps(MessageToDict(b)) + "\n" for b in listed))


if __name__ == "__main__":
    main(sys.argv[1])
