import json

import pytest

from tests.fakes.ollama import call, seed_of
from tests.fakes.project import ORDER_CASE, says


def test_one_numeric_id_selects_its_case(project):
    project.dataset({**ORDER_CASE, "id": 1043}, ORDER_CASE)
    project.write("gate.toml", 'agent = "agent:run"\ncase = 1043')
    assert project.run().statuses == {"1043": "passing"}


def test_a_good_agent_passes_with_a_full_trace(project):
    ran = project.run()
    assert ran.code == 0, ran.output
    assert (ran.result["format"], ran.result["verdict"]) == (1, "pass")
    case = ran.cases["order-status"]
    assert (case["status"], case["passed"], case["trials"]) == ("passing", 3, 3)
    assert "3/3" in ran.stdout
    assert "3/3" in ran.report
    trace = ran.trials[0]["trace"]
    ask, tool, answer = trace["steps"]
    assert (ask["kind"], ask["input_tokens"], ask["output_tokens"]) == ("model", 20, 5)
    assert (tool["name"], tool["args"]) == ("get_order_status", {"order_id": 1043})
    assert tool["result"] == "order 1043 shipped as TRK-88213"
    assert ask["start"] <= tool["start"] <= answer["start"] <= trace["seconds"]
    assert trace["answer"] == "Your order: order 1043 shipped as TRK-88213"


def test_every_run_has_its_own_seeds(project, ollama):
    project.dataset(ORDER_CASE, {**ORDER_CASE, "id": "again"})
    assert project.run("--runs", 5).code == 0
    assert len({seed_of(request) for request in ollama.requests}) == len(ollama.requests) == 2 * 5 * 2


def test_a_seed_that_the_agent_sets_is_kept_and_its_calls_are_paid_for_once(project, ollama):
    project.edit("agent.py", '"stream": False', '"stream": False, "options": {"seed": 0, "top_k": 7}')
    project.run()
    assert [request["options"] for request in ollama.requests] == [{"seed": 0, "top_k": 7}] * 2


def test_an_edit_that_changes_no_request_costs_no_model_call(project, ollama):
    project.run()
    ollama.requests.clear()
    project.edit("agent.py", "SYSTEM = ", "# a comment\nSYSTEM = ")
    ran = project.run()
    assert (ran.code, ollama.requests) == (0, [])
    assert (ran.result["cost"]["model_calls"], ran.result["cost"]["cached_calls"]) == (0, 6)


def test_an_edit_in_an_imported_module_turns_a_warm_cache_red(project):
    project.run()
    project.edit("tools.py", "an order is", "a thing  is")
    ran = project.run()
    assert (ran.code, ran.result["verdict"], ran.statuses) == (1, "regression", {"order-status": "failing"})
    assert "expected get_order_status(order_id=1043), but the agent called no tool" in ran.stdout


@pytest.mark.parametrize("change", ["digest", "version", "no digest", "--no-cache"])
def test_the_cache_is_not_used_when_the_reply_could_differ(project, ollama, change):
    if change == "no digest":
        ollama.models["fake:latest"] = ""
    project.run("--runs", 1)
    ollama.requests.clear()
    if change == "digest":
        ollama.models["fake:latest"] = "f" * 64
    if change == "version":
        ollama.version = "0.33.0"
    project.run("--runs", 1, *[change] * change.startswith("--"))
    assert len(ollama.requests) == 2


CLIENTS = {
    "ollama": """
        import ollama
        from tools import TOOLS, get_order_status

        def run(text):
            messages = [{"role": "user", "content": text}]
            for _ in range(2):
                reply = ollama.chat("fake", messages, tools=TOOLS, stream=STREAM)
                parts = [part.message for part in (reply if STREAM else [reply])]
                calls = [call for part in parts for call in part.tool_calls or []]
                messages.append({"role": "assistant", "tool_calls": calls})
                for call in calls:
                    messages.append({"role": "tool", "content": get_order_status(**call.function.arguments)})
            return "".join(part.content for part in parts)
    """,
    "openai": """
        import json, os, urllib.request
        from tools import TOOLS, get_order_status

        async def run(text):
            messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
            for _ in range(2):
                body = json.dumps({"model": "fake", "messages": messages, "tools": TOOLS, "stream": STREAM})
                url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
                lines = urllib.request.urlopen(url, body.encode()).readlines()
                chunks = [json.loads(line.removeprefix(b"data:")) for line in lines if b"{" in line]
                parts = [chunk["choices"][0]["delta" if STREAM else "message"] for chunk in chunks]
                calls = [call for part in parts for call in part.get("tool_calls", [])]
                messages.append({"role": "assistant", "content": None, "tool_calls": calls})
                for call in calls:
                    result = get_order_status(**json.loads(call["function"]["arguments"]))
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            return "".join(part.get("content", "") for part in parts)
    """,
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_both_apis_are_traced_streamed_or_not(project, ollama, client, stream):
    project.write("agent.py", CLIENTS[client].replace("STREAM", str(stream)))
    for fresh_calls in (2, 0):
        ran = project.run("--runs", 1)
        assert (ran.code, ran.result["cost"]["model_calls"]) == (0, fresh_calls), ran.output
        _, tool, answer = ran.trials[0]["trace"]["steps"]
        assert (tool["args"], tool["result"]) == ({"order_id": 1043}, "order 1043 shipped as TRK-88213")
        assert answer["reply"]["content"] == "Your order: order 1043 shipped as TRK-88213"


def test_a_command_is_an_agent(project):
    project.dataset(says("héllo $(id)", "got héllo $(id)"))
    ran = project.run("--agent-cmd", "printf 'got %s\\n' \"$(cat)\"; echo noise >&2")
    assert ran.code == 0, ran.output
    assert (ran.trials[0]["trace"]["answer"], ran.trials[0]["trace"]["log"]) == ("got héllo $(id)", "noise\n")


def test_a_message_list_supplies_the_answer_and_the_calls(project):
    messages = [
        {"role": "assistant", "tool_calls": [call("get_order_status", order_id=1043)]},
        {"role": "tool", "content": "shipped"},
        {"role": "assistant", "content": "TRK-88213"},
    ]
    project.write("agent.py", f"def run(text): return {json.dumps(messages)}")
    assert project.run().code == 0


def test_tool_checks_do_not_pass_on_a_trace_that_shows_nothing(project):
    project.write("agent.py", "def run(text): return 'TRK-88213'")
    ran = project.run()
    assert (ran.code, ran.statuses) == (3, {"order-status": "undecided"})
    assert "OLLAMA_HOST" in ran.stdout


def test_tools_need_a_model_that_supports_them(project, ollama):
    ollama.capabilities = ["completion"]
    ran = project.run("--model", "fake")
    assert (ran.code, ollama.requests) == (2, [])
    assert "does not support tools" in ran.stderr


def test_flags_beat_variables_and_variables_beat_the_file(project):
    project.write("gate.toml", 'agent = "agent:run"\nruns = 1\n')
    assert len(project.run().trials) == 1
    assert len(project.run(env={"GATE_RUNS": "2"}).trials) == 2
    assert len(project.run("--runs", 4, env={"GATE_RUNS": "2"}).trials) == 4


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--runs", "0"], "runs: Input should be greater than 0"),
        (["--agent", "agent"], "module:function"),
        (["--agent", "agent:nope"], "no attribute 'nope'"),
        (["--agent", "absent:run"], "No module named 'absent'"),
        (["--case", "order-state"], "did you mean 'order-status'?"),
        (["--dataset", "none.jsonl"], "There is no none.jsonl"),
    ],
)
def test_bad_settings_exit_2(project, args, message):
    ran = project.run(*args)
    assert ran.code == 2
    assert message in ran.stderr


def test_a_bad_dataset_is_refused_before_the_server_is_touched_and_leaves_no_old_pass(project):
    project.run()
    project.dataset()
    ran = project.run("--ollama-url", "http://127.0.0.1:1", "--model", "absent")
    assert ran.code == 2
    assert "no cases" in ran.stderr
    assert ran.result["verdict"] == "undecided"


def test_a_guardrail_between_a_call_and_its_result_hides_nothing(project, ollama):
    agents_own = ollama.script
    ollama.script = lambda body: agents_own(body) if body.get("tools") else '{"is_safe": true}'
    guard = """
def guard():
    body = {"model": "fake", "messages": [{"role": "user", "content": "Is it safe?"}], "stream": False}
    urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/chat", json.dumps(body).encode())
"""
    project.edit("agent.py", "\ndef run(", guard + "def run(")
    project.edit("agent.py", "messages.append(reply)", "messages.append(reply); guard()")
    assert project.run().code == 0
