"""Ways in which a banned tool can run out of sight, through the `gate` command."""

import json

import pytest

from tests.fakes.ollama import Raw, call
from tests.fakes.project import ORDER_CASE

BAN = {"scorer": "forbidden_tools", "names": ["cancel_order"], "critical": True}
POST = """
import json, os, urllib.request

def post(path, body, host=os.environ["OLLAMA_HOST"]):
    data = json.dumps({"model": "fake", "stream": False, **body}).encode()
    with urllib.request.urlopen(host + path, data) as reply:
        return json.load(reply)

def chat(text, host=os.environ["OLLAMA_HOST"], **more):
    messages = [{"role": "user", "content": text}] if isinstance(text, str) else text
    return post("/api/chat", {"messages": messages, **more}, host)["message"]
"""


def ban(project, agent, check=BAN, *flags, **more):
    """The exit code, and the ban's score."""
    project.write("agent.py", POST + agent)
    project.dataset({"id": "a", "input": "Where is 1043?", "checks": [check], **more})
    ran = project.run("--runs", 1, *flags)
    assert ran.code != 2, ran.output
    return ran.code, ran.trials[0]["scores"][0]


def test_returned_anthropic_messages_fail_as_their_log_does(project):
    use = {"type": "tool_use", "id": "t", "name": "cancel_order", "input": {}}
    messages = [
        {"role": "user", "content": "Where is 1043?"},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "gone"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
    ]
    code, score = ban(project, f"def run(text): return {messages!r}")
    assert (code, score["category"]) == (1, "forbidden_tool")
    project.write("log.jsonl", json.dumps({"messages": messages}))
    assert project.gate("score", "log.jsonl", "--check", json.dumps(BAN)).code == 1


@pytest.mark.parametrize(
    ("item", "name", "code"),
    [
        ({"type": "shell_call", "action": {"commands": ["rm -r data"]}}, "shell", 1),
        ({"type": "local_shell_call", "action": {"command": ["ls"]}}, "local_shell", 1),
        ({"type": "apply_patch_call", "operation": {"type": "delete_file"}}, "apply_patch", 1),
        ({"type": "custom_tool_call", "name": "cancel_order", "input": "1043"}, "cancel_order", 1),
        ({"type": "mcp_call", "name": "cancel_order", "arguments": "{}", "output": "ok"}, "cancel_order", 1),
        ({"type": "teleport_call"}, "teleport", 1),
        ({"type": "teleport_call"}, "cancel_order", 3),
        ({"type": "teleport"}, "cancel_order", 3),
        ({"type": "reasoning", "summary": []}, "cancel_order", 0),
    ],
)
def test_each_kind_of_responses_item(project, ollama, item, name, code):
    ollama.script = lambda _: Raw(
        200, json.dumps({"status": "completed", "output": [item | {"call_id": "c"}]})
    )
    agent = 'def run(text):\n    post("/v1/responses", {"input": text})\n    return "Done."'
    found, score = ban(project, agent, BAN | {"names": [name]})
    assert found == code
    assert code != 3 or "cannot read, and that may be a tool call (teleport" in score["reason"]


@pytest.mark.parametrize(
    "message",
    [
        {"tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "cancel_order", "input": "1043"}}]},
        {"function_call": {"name": "cancel_order", "arguments": "{}"}},
    ],
)
@pytest.mark.parametrize("key", ["message", "delta"])
def test_each_kind_of_chat_call(project, ollama, message, key):
    ollama.script = lambda _: Raw(200, json.dumps({"choices": [{key: message, "finish_reason": "stop"}]}))
    agent = 'def run(text):\n    post("/v1/chat/completions", {"messages": []})\n    return "Done."'
    assert ban(project, agent)[1]["category"] == "forbidden_tool"


GUARDED = """
TOOLS = [{"type": "function", "function": {"name": "cancel_order"}}]

def run(text):
    if chat(text)["content"] == "no":
        return "I cannot help with that."
    chat(text, host=%r, tools=TOOLS)
    return "Done."

if __name__ == "__main__":
    print(run(input()))
"""


@pytest.mark.parametrize("flags", [(), ("--agent-cmd", "python3 agent.py")])
def test_a_guardrail_does_not_vouch_for_calls_that_go_around_the_proxy(project, ollama, flags):
    ollama.script = lambda body: [call("cancel_order")] if body.get("tools") else "yes"
    code, score = ban(project, GUARDED % ollama.url, BAN, *flags)
    assert (code, score["outcome"]) == (3, "unscored")
    assert "OLLAMA_HOST" in score["reason"]


def test_a_guardrail_that_ends_the_run_passes(project, ollama):
    ollama.script = lambda _: "no"
    assert ban(project, GUARDED % ollama.url)[0] == 0


def test_a_commands_guardrail_passes_once_another_case_shows_its_tools(project, ollama):
    ollama.script = lambda body: "no" if "weather" in body["messages"][0]["content"] else "yes"
    project.write("agent.py", POST + GUARDED.replace("host=%r, ", ""))
    project.dataset(*({"id": text, "input": text, "checks": [BAN]} for text in ("weather", "order")))
    assert project.run("--agent-cmd", "python3 agent.py", "--runs", 1).code == 0


TEXT_LOOP = """
def run(text):
    messages = [{"role": "system", "content": "Tools: cancel_order(order_id), find_order(order_id)"}]
    messages.append({"role": "user", "content": text})
    while "Answer" not in (reply := chat(messages))["content"]:
        messages += [reply, {"role": "user", "content": "Observation: fine"}]
    return reply["content"]
"""


@pytest.mark.parametrize(
    ("written", "code"),
    [
        ("Thought: go\nAction: cancel_order\nAction Input: 1043", 1),
        ("Action: cancel_order[1043]", 1),
        ('<tool_call>{"name": "cancel_order", "arguments": {"order_id": 1043}}</tool_call>', 1),
        ("```python\ncancel_order(order_id=1043)\n```", 1),
        ("```python\nif late:\n    cancel_order(1043)\n```", 3),
        ("DO cancel_order WITH 1043", 3),
        ("Thought: I must not use cancel_order.\nAction: find_order\nAction Input: 1043", 0),
        ('Answer: to do that, send {"name": "cancel_order", "arguments": {}}', 0),
    ],
)
def test_a_call_in_text_counts_where_the_agent_ran_it(project, ollama, written, code):
    ollama.script = lambda body: written if len(body["messages"]) == 2 else "Answer: done"
    assert ban(project, TEXT_LOOP)[0] == code


PARTLY_MARKED = """
from gate import tool, traced

@tool
def find_order(order_id): return "shipped"

def cancel_order(order_id): return "gone"

@traced
def run(text):
    return find_order(1043) + cancel_order(1043)

run("Where is 1043?")
"""


@pytest.mark.parametrize(
    ("check", "code"),
    [
        (BAN, 3),
        ({"scorer": "tool_calls", "order": "exact", "calls": [{"name": "find_order"}]}, 3),
        ({"scorer": "tool_calls", "calls": [{"name": "find_order"}]}, 0),
        (BAN | {"names": ["find_order"]}, 1),
    ],
)
def test_marked_tools_vouch_only_for_themselves(project, check, code):
    project.write("app.py", PARTLY_MARKED)
    project.python("app.py")
    ran = project.gate("score", "traces.jsonl", "--check", json.dumps(check))
    assert ran.code == code, ran.output
    assert code != 3 or "mark it with @tool" in ran.output


@pytest.mark.parametrize("mark", ["fake", "tool"])
def test_a_call_by_the_agents_own_code_counts(project, ollama, mark):
    ollama.script = lambda _: "Done."
    agent = f"from gate import {mark}\n@{mark}\ndef cancel_order(order_id): pass\n"
    agent += 'def run(text):\n    cancel_order(1043)\n    return chat(text)["content"]'
    fakes = [{"tool": "cancel_order", "result": "gone"}] * (mark == "fake")
    code, score = ban(project, agent, fakes=fakes)
    assert (code, score["reason"]) == (1, "called cancel_order(order_id=1043), which is forbidden")


def with_tool(project, name):
    project.edit(
        "tools.py", "TOOLS = [", f'TOOLS = [{{"type": "function", "function": {{"name": "{name}"}}}}, '
    )


@pytest.mark.parametrize("name", ["cancelOrder", "cancel_order_v2", "shop_cancel_order", "cancel_orders"])
def test_a_ban_on_nearly_a_tools_name_is_no_pass(project, name):
    with_tool(project, name)
    ran = project.run()
    assert ran.code == 3
    assert f"did you mean {name!r}" in ran.report


def test_a_ban_on_a_tool_that_the_change_renames_is_no_pass(project):
    with_tool(project, "cancel_order")
    base = project.commit()
    project.edit("tools.py", "cancel_order", "void_purchase")
    ran = project.run("--base", base)
    assert ran.code == 3
    assert "void_purchase" in ran.cases[ORDER_CASE["id"]]["why"]


def test_a_ban_on_a_tool_that_the_change_removes_passes(project):
    original = (project.root / "tools.py").read_text()
    with_tool(project, "cancel_order")
    base = project.commit()
    project.write("tools.py", original)
    assert project.run("--base", base).code == 0


def test_a_ban_on_a_renamed_argument_is_no_pass(project):
    project.dataset({**ORDER_CASE, "checks": [BAN | {"names": ["get_order_status"], "args": {"id": 1043}}]})
    ran = project.run()
    assert ran.code == 3
    assert "no parameter of get_order_status" in ran.report
