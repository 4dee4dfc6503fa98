import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from gate.agents.mcp import ServerDown, connect, list_tools
from gate.dataset.tools import McpServer, Response
from gate.trace.reader import read_messages
from tests.fakes.ollama import Raw, call, order_model
from tests.fakes.project import says

pytest.importorskip("mcp")

SERVER = Path(__file__).with_name("mcp_server.py")
BUILTIN = '[builtin]\nmodel = "fake"\n'
STDIO = f'[[mcp]]\ncommand = "{shlex.quote(sys.executable)} server.py"\n'
FAKED = """
[[tools]]
name = "get_order_status"
description = "Find where an order is."
parameters = {type = "object", properties = {order_id = {type = "integer"}}, required = ["order_id"]}
[[fakes]]
tool = "get_order_status"
result = "frozen TRK-88213"
"""


@pytest.fixture(autouse=True)
def server_file(project):
    project.write("server.py", SERVER.read_text().replace("PIDS", str(project.root / "pids")))


def alive(project):
    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    return [p.pid for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]


def test_a_fake_for_a_tool_that_no_server_has_stops_the_run(project, ollama):
    project.write("gate.toml", BUILTIN + STDIO + '[[fakes]]\ntool = "get_order_state"\nresult = "frozen"')
    ran = project.run()
    assert (ran.code, ollama.requests) == (2, [])
    assert "did you mean 'get_order_status'" in ran.stderr


def asks_for_its_input(body):
    last = body["messages"][-1]
    return (
        order_model(body)
        if last["role"] == "tool"
        else [call("get_order_status", order_id=int(last["content"]))]
    )


def test_each_trial_gets_its_own_stdio_server_and_none_is_left(project, ollama):
    ollama.script = asks_for_its_input
    project.write("gate.toml", BUILTIN + STDIO)
    project.dataset(says("1043", "(lookup 1)"), says("7", "(lookup 1)"), says("404", "no such order"))
    ran = project.run("--jobs", 1)
    assert ran.code == 0, ran.output
    assert ollama.requests[0]["tools"][0]["function"]["description"] == "Find where an order is."
    assert {t["case"]: t["trace"]["steps"][1].get("error", False) for t in ran.trials} == {
        "1043": False,
        "7": False,
        "404": True,
    }
    assert alive(project) == []


def test_a_server_is_stopped_with_a_trial_that_hangs(project):
    project.edit(
        "server.py", "    looked_up.append", "    __import__('time').sleep(300)\n    looked_up.append"
    )
    project.write("gate.toml", BUILTIN + STDIO)
    ran = project.run("--timeout", 1)
    assert ran.cases["order-status"]["example"]["category"] == "timeout", ran.output
    assert alive(project) == []


def test_a_server_that_dies_in_a_call_is_an_outage(project, ollama):
    ollama.script = asks_for_its_input
    project.write("gate.toml", BUILTIN + STDIO)
    project.dataset(says("500"))
    ran = project.run()
    assert (ran.code, ran.cases["500"]["example"]["category"]) == (3, "mcp_server"), ran.output
    assert alive(project) == []


def test_a_server_that_cannot_start_is_an_outage_that_says_why(project):
    project.write("server.py", "raise SystemExit('no database')")
    project.write("gate.toml", BUILTIN + STDIO)
    ran = project.run()
    assert ran.code == 3
    assert "no database" in ran.output and "Traceback" not in ran.output


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
def test_a_server_over_http(project, port, ollama, transport, path):
    # Loopback is not reached through the network's proxy.
    project.env |= {"http_proxy": ollama.url, "no_proxy": "", "NO_PROXY": ""}
    project.write("gate.toml", f'{BUILTIN}[mcp]\nurl = "http://127.0.0.1:{port}/{path}"\n')
    down = project.run()
    assert down.code == 3 and "is down" in down.output and "Traceback" not in down.output
    with subprocess.Popen([sys.executable, SERVER, transport, str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            ran = project.run()
        finally:
            server.kill()
    assert ran.code == 0, ran.output


def test_drift_turns_the_gate_red_though_every_case_passes(project, ollama):
    project.write("gate.toml", BUILTIN + STDIO + FAKED)
    assert project.gate("check").code == 0
    project.edit("server.py", "Find where", "Cancel where")
    project.edit("server.py", "order_id: int", "order_id: str")
    checked = project.gate("check")
    assert checked.code == 1 and not ollama.requests
    assert 'properties.order_id.type: the fake has "integer", the server has "string"' in checked.output
    ran = project.run()
    assert (ran.code, ran.statuses, len(ran.result["drift"])) == (1, {"order-status": "passing"}, 2)
    assert "frozen" in ran.trials[0]["trace"]["answer"]
    assert "Cancel where" in ran.report and "Cancel where" in ran.output
    assert alive(project) == []


# A server with no SDK, from before `server/discover`. A call is answered with its own arguments.
SCRIPTED = """
import json, sys
version, quirk = sys.argv[1:]
open("starts", "a").write("x")

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for line in sys.stdin:
    asked = json.loads(line)
    method, params = asked["method"], asked.get("params") or {}
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "server/discover" and quirk == "brittle":
        sys.exit(1)
    elif method == "initialize":
        offers = {} if quirk == "toolless" else {"tools": {}}
        info = {"name": "s", "version": "1"}
        reply = {"result": {"protocolVersion": version, "capabilities": offers, "serverInfo": info}}
    elif method == "tools/list" and quirk != "toolless":
        name, more = ("b", {}) if "cursor" in params else ("a", {"nextCursor": ""})
        reply = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}}], **more}}
    elif method == "tools/call":
        print("a stray print", flush=True)
        send(method="notifications/message", params={"level": "info", "data": "working"})
        send(id="p", method="ping")
        assert json.loads(input())["result"] == {}
        reply = params["arguments"]
    if "id" in asked:
        send(id=asked["id"], **reply)
"""


def scripted(folder, version="2025-11-25", quirk="none"):
    (folder / "scripted.py").write_text(SCRIPTED)
    return McpServer(command=shlex.join([sys.executable, "scripted.py", version, quirk]))


def listed(server, folder):
    return list(asyncio.run(list_tools([server], folder, os.environ)))


def answer(server, folder, **reply):
    async def ask():
        async with connect(server, folder, os.environ) as connection:
            return await connection.call("a", reply)

    return asyncio.run(ask())


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_revision_with_a_handshake_lists_every_page(tmp_path, version):
    assert listed(scripted(tmp_path, version), tmp_path) == ["a", "b"]


def test_an_unknown_revision_is_named(tmp_path):
    with pytest.raises(ServerDown, match="1999-01-01"):
        listed(scripted(tmp_path, "1999-01-01"), tmp_path)


def test_a_server_that_dies_of_discovery_is_asked_only_once(tmp_path):
    server = scripted(tmp_path, "2024-11-05", "brittle")
    assert listed(server, tmp_path) == listed(server, tmp_path) == ["a", "b"]
    assert (tmp_path / "starts").read_text() == "xxx"


def test_a_server_without_tools_is_not_down(tmp_path):
    assert listed(scripted(tmp_path, quirk="toolless"), tmp_path) == []


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ({"type": "resource", "resource": {"uri": "file:///a", "text": "the terms"}}, "the terms"),
        ({"type": "resource", "resource": {"uri": "file:///a", "blob": "AAAA"}}, "[resource file:///a]"),
        ({"type": "resource_link", "uri": "file:///a", "name": "a"}, "[resource_link file:///a]"),
        ({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}, "[audio]"),
    ],
)
def test_each_kind_of_content_reaches_the_model(tmp_path, part, text):
    result = {"content": [{"type": "text", "text": "See:"}, part]}
    assert answer(scripted(tmp_path), tmp_path, result=result) == Response(result=f"See:\n{text}")


def test_an_image_stays_an_image(tmp_path):
    result = {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    given = answer(scripted(tmp_path), tmp_path, result=result).result
    [message] = read_messages([{"role": "tool", "content": given}])
    assert message.media == ["data:image/png;base64,AAAA"]


def test_an_empty_structured_result_is_still_a_result(tmp_path):
    result = {"content": [], "structuredContent": {}}
    assert answer(scripted(tmp_path), tmp_path, result=result) == Response(result="{}")


@pytest.mark.parametrize("code", [-32602, -32603, -32000, 404])
def test_a_tool_that_raises_tells_the_model(tmp_path, code):
    error = {"code": code, "message": "no such order"}
    assert answer(scripted(tmp_path), tmp_path, error=error) == Response(error="no such order")


@pytest.mark.parametrize("code", [-32600, -32601, -32021, -32042])
def test_an_error_of_the_protocol_does_not(tmp_path, code):
    with pytest.raises(ServerDown, match="refused a request: no can do"):
        answer(scripted(tmp_path), tmp_path, error={"code": code, "message": "no can do"})


@pytest.mark.parametrize(("status", "advice"), [(401, "headers"), (429, "url"), (503, "url")])
def test_nor_does_a_failure_of_http(tmp_path, ollama, status, advice):
    def route(body):
        if body["method"] == "tools/call":
            return Raw(status, "")
        found = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "resultType": "complete"}
        result = {**found, "ttlMs": 0, "cacheScope": "private"}
        return Raw(200, json.dumps({"jsonrpc": "2.0", "id": body["id"], "result": result}))

    ollama.routes["/mcp"] = route
    with pytest.raises(ServerDown, match=f"is down: HTTP {status}.*{advice}"):
        answer(McpServer(url=f"{ollama.url}/mcp"), tmp_path)
    assert ollama.posts[-1][1]["Mcp-Method"] == "tools/call"


def test_the_cause_is_picked_from_a_crash_of_node(tmp_path):
    log = "Error [ERR_MODULE_NOT_FOUND]: no zod\n    at resolve (node:internal/errors)\n\nNode.js v20.0.0"
    with pytest.raises(ServerDown, match=r"no zod\. Run the command"):
        listed(McpServer(command=f"echo {shlex.quote(log)} >&2"), tmp_path)
