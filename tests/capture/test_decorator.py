import asyncio
import inspect
import json
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import gate
from gate import current_run, fake, feedback, tool, traced
from gate.trace.files import read_traces
from gate.trace.native import earlier_input
from tests.fakes.project import AGENT


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_TRACES", str(tmp_path / "traces.jsonl"))
    return tmp_path / "traces.jsonl"


def read(log):
    return list(read_traces([log]))


def calls(trace):
    return [(call.name, call.args, call.result) for call in trace.tool_calls]


def python(code):
    """With no site-packages, so anything but the standard library fails to import."""
    env = os.environ | {"PYTHONPATH": str(Path(gate.__file__).parent.parent)}
    return subprocess.Popen([sys.executable, "-S", "-c", code], env=env, stderr=subprocess.PIPE, text=True)


@fake
def echo(value):
    return value


@tool(name="lookup")
async def look(key):
    await asyncio.sleep(0)
    return {"found": key}


def test_a_run_is_recorded_in_a_private_file(log):
    @traced
    def agent(text, user_id, session_id):
        current_run().tokens(20, 5)
        current_run().feedback(False, "wrong")
        return echo(text.upper())

    assert agent("hi", 7, session_id="c1") == "HI"
    [trace] = read(log)
    assert (trace.input, trace.answer, trace.user, trace.conversation) == ("hi", "HI", "7", "c1")
    assert calls(trace) == [("echo", {"value": "HI"}, "HI")]
    assert (trace.tokens, trace.feedback.good, trace.blind) == (25, False, None)
    assert log.stat().st_mode & 0o777 == 0o600


def test_an_error_is_recorded_and_raised(log):
    @tool
    def broken():
        raise KeyError("order")

    with pytest.raises(KeyError), traced(input="hi"):
        broken()
    [trace] = read(log)
    assert trace.error.message == "KeyError: 'order'" and trace.tool_calls[0].error and trace.answer is None


def test_feedback_comes_later_by_id(log):
    with traced(input="hi") as run:
        run.answer = "hello"
    feedback(run.id, good=False, comment="rude")
    assert [(trace.answer, trace.feedback.comment) for trace in read(log)] == [("hello", "rude")]


def test_concurrent_runs_keep_their_own_calls(log):
    with ThreadPoolExecutor(3) as pool:

        @traced
        async def agent(n):
            await asyncio.gather(look(n), asyncio.get_running_loop().run_in_executor(pool, echo, n))
            return n

        async def main():
            await asyncio.gather(*map(agent, range(20)))

        asyncio.run(main())
    traces = read(log)
    assert sorted(trace.input for trace in traces) == list(range(20))
    for t in traces:
        n = t.input
        assert sorted(calls(t)) == [
            ("echo", {"value": n}, str(n)),
            ("lookup", {"key": n}, f'{{"found": {n}}}'),
        ]


def test_a_call_in_a_bare_thread_makes_the_run_blind_unless_bound(log):
    for bind in (False, True):
        with traced(input="hi") as run:
            thread = threading.Thread(target=run.bind(echo) if bind else echo, args=[1])
            thread.start()
            thread.join()
    lost, bound = read(log)
    assert "thread" in lost.blind and not bound.blind and len(bound.tool_calls) == 1


def test_work_in_another_process_makes_the_run_blind(log):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(abs, 1).result()
        for elsewhere in (True, False):
            with traced(input="hi"):
                echo(pool.submit(abs, 1).result() if elsewhere else 1)
    lost, whole = read(log)
    assert "another process" in lost.blind and not whole.blind


def test_interleaved_and_abandoned_generators(log):
    @traced
    def agent(text):
        yield echo(text)
        yield echo("!")

    assert inspect.isgeneratorfunction(agent)
    a, b = agent("a"), agent("b")
    assert [next(a), next(b), *a] == ["a", "b", "!"]
    b.close()
    whole, cut = read(log)
    assert (whole.answer, len(whole.tool_calls), whole.error) == ("a!", 2, None)
    assert (cut.answer, len(cut.tool_calls), cut.error.blameless) == ("b", 1, True)


def test_an_async_generator(log):
    @traced
    async def agent(text):
        yield (await look(text))["found"]
        yield "!"

    async def main():
        return [part async for part in agent("a")]

    assert asyncio.run(main()) == ["a", "!"]
    assert [(trace.answer, len(trace.tool_calls)) for trace in read(log)] == [("a!", 1)]


def test_a_returned_stream_is_left_alone(log):
    assert list(traced(lambda text: (echo(each) for each in text))("ab")) == ["a", "b"]
    assert [(trace.answer, bool(trace.blind)) for trace in read(log)] == [(None, True)]


def test_an_agent_inside_another_is_part_of_it(log):
    inner = traced(lambda text: echo(text))
    traced(lambda text: inner("in") + "out")("hi")
    assert [(trace.answer, len(trace.tool_calls)) for trace in read(log)] == [("inout", 1)]


def test_returned_messages_give_only_this_turn_and_history_is_kept_apart(log):
    def round(id):
        call = {"id": id, "function": {"name": "find", "arguments": json.dumps({"id": id})}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "content": id, "tool_call_id": id},
            {"role": "assistant", "content": f"got {id}"},
        ]

    @traced(history=True)
    def agent(messages):
        current_run().tokens(20, 5)
        messages += round("new")
        return messages

    given = [{"role": "user", "content": "before"}, *round("old"), {"role": "user", "content": "now"}]
    agent(list(given))
    [trace] = read(log)
    assert (trace.input, trace.answer, calls(trace)) == ("now", "got new", [("find", {"id": "new"}, "new")])
    assert json.loads(log.read_text())["messages"][0]["usage"] == {
        "prompt_tokens": 20,
        "completion_tokens": 5,
    }
    assert "before" not in log.read_text()
    assert earlier_input(log, trace.id) == given and earlier_input(log, "../other") is None


def test_odd_values_are_survived(log):
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    odd = [float("nan"), b"\xff", "\ud800", {(1, 2): {3}}, Unprintable()]
    odd.append(odd)
    assert traced(lambda text: echo(odd))("\udc80") is odd
    [trace] = read(log)
    assert trace.tool_calls[0].args["value"] == [
        "nan",
        "b'\\xff'",
        "?",
        {"(1, 2)": [3]},
        "<Unprintable>",
        "…",
    ]


def test_without_marked_tools_it_is_blind_and_needs_only_the_standard_library(log):
    assert python("from gate import traced; traced(str.upper)('hi')").communicate() == (None, "")
    assert [(trace.answer, "no tool is marked" in trace.blind) for trace in read(log)] == [("HI", True)]


def test_a_full_disk_is_logged_once_and_leaves_whole_lines(log):
    process = python(
        "import resource; from gate import traced\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "for _ in range(20): assert traced(lambda text: text)('hi') == 'hi'"
    )
    assert process.communicate()[1].count("could not write") == 1 and process.returncode == 0
    assert {json.loads(line)["answer"] for line in log.read_text().splitlines()} == {"hi"}


def test_processes_write_whole_lines_after_a_torn_one(log):
    log.write_text('{"format": 1, "inp')
    code = "from gate import traced\nfor n in range(50): traced(lambda n: 'x' * 20000)(n)"
    assert [process.communicate()[1] for process in [python(code) for _ in range(3)]] == [""] * 3
    assert len({json.loads(line)["id"] for line in log.read_text().splitlines()[1:] if line}) == 150


def test_a_replay_writes_nothing_and_needs_no_install(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    unset = tmp_path / "python"
    unset.write_text(f'#!/bin/sh\nunset PYTHONPATH\nexec {tmp_path}/bare/bin/python "$@"\n')
    unset.chmod(0o755)
    project.write("agent.py", AGENT + "\nfrom gate import traced\nrun = traced(log='own.jsonl')(run)\n")
    ran = project.run("--runs", 1, "--python", unset)
    assert ran.code == 0, ran.output
    assert not (project.root / "own.jsonl").exists()


def test_secrets_are_not_logged(log, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", 'quince "Door" 41')
    key = "sk-" + "a1B2" * 8
    assert traced(lambda question: f"Use {key}.")('Is it quince "Door" 41?') == f"Use {key}."
    [trace] = read(log)
    assert (trace.input, trace.answer) == ("Is it ***?", "Use ***.")
