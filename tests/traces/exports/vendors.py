"""Writes the vendors' exports beside it: one conversation, traced by each one's own SDK.

Run `python -m tests.traces.exports.vendors NAME` with no network, and with openai and that SDK. No vendor's
server takes part, so each file holds what its SDK would send. Made with langsmith 0.18.5, mlflow-tracing
3.19.0, braintrust 0.58.0 and langfuse 5.4.0.
"""

import json
import sys
from pathlib import Path

from openai import OpenAI

from tests.fakes.ollama import FakeOllama

QUESTION = "Where is order 1043?"


def get_order_status(order_id: int) -> str:
    return "shipped"


def agent_with(client, tool):
    def agent(question):
        tools = [
            {"type": "function", "function": {"name": "get_order_status", "description": "Finds an order."}}
        ]
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        while True:
            message = (
                client.chat.completions.create(model="fake", messages=messages, tools=tools)
                .choices[0]
                .message
            )
            if not message.tool_calls:
                return message.content
            messages = [*messages, message.model_dump(exclude_none=True)]
            for call in message.tool_calls:
                result = tool(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return agent


def langsmith(client):
    from langsmith import traceable, tracing_context
    from langsmith.wrappers import wrap_openai

    runs = []
    agent = traceable(agent_with(wrap_openai(client), traceable(run_type="tool")(get_order_status)))
    with tracing_context(enabled="local"):
        agent(QUESTION, langsmith_extra={"on_end": runs.append})
    return [json.loads(run.model_dump_json()) for run in (runs[0], *runs[0].child_runs)]


def mlflow(client):
    import mlflow
    from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter

    traces = []
    MlflowV3SpanExporter._log_trace = lambda self, trace, *_, **__: traces.append(trace)
    MlflowV3SpanExporter._log_spans = lambda *_, **__: None
    mlflow.set_tracking_uri(str(client.base_url))
    mlflow.tracing.set_destination(mlflow.entities.MlflowExperimentLocation("0"))
    mlflow.openai.autolog()
    tool = mlflow.trace(get_order_status, span_type="TOOL")
    mlflow.trace(agent_with(client, tool), span_type="AGENT")(QUESTION)
    mlflow.flush_trace_async_logging()
    # These name the machine that it ran on.
    traces[0].info.trace_metadata = {}
    return [json.loads(traces[0].to_json())]


def braintrust(client):
    from braintrust import logger, traced, wrap_openai
    from braintrust.test_helpers import init_test_logger

    with logger._internal_with_memory_background_logger() as rows:
        init_test_logger("shop")
        traced(agent_with(wrap_openai(client), traced(type="tool")(get_order_status)))(QUESTION)
        return [{key: row[key] for key in row if key != "context"} for row in rows.pop()]


def langfuse(client):
    from langfuse import Langfuse, observe
    from langfuse.openai import OpenAI
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans = InMemorySpanExporter()
    own = Langfuse(public_key="none", secret_key="none", base_url=str(client.base_url), span_exporter=spans)
    client = OpenAI(base_url=client.base_url, api_key="none")
    observe(agent_with(client, observe(get_order_status, as_type="tool")))(QUESTION)
    own.flush()
    return [json.loads(span.to_json()) for span in spans.get_finished_spans()]


if __name__ == "__main__":
    with FakeOllama() as server:
        records = globals()[sys.argv[1]](OpenAI(base_url=f"{server.url}/v1", api_key="none"))
    (folder := Path(__file__).with_name(sys.argv[1])).mkdir(exist_ok=True)
    (folder / "export.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
