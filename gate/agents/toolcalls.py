"""The gate's end of the tool calls in an agent's own process: it gives fakes, and notes what really ran."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gate.agents.dialogue import Dialogue, RealCall
from gate.agents.fakes import Fakes, NoFixture
from gate.dataset.tools import Response
from gate.text import as_text
from gate.trace.traces import ToolCall


@dataclass
class _Running:
    name: str
    args: Any
    start: float
    # How many model calls came before it.
    asked: int
    # Whether it is to be a step of the trace.
    traced: bool


class ToolCalls:
    def __init__(self, fakes: Fakes, dialogue: Dialogue, fakeable: set[str], is_object: bool) -> None:
        """`fakeable` gains each tool that asks. A framework's object has all of its tools' calls traced."""
        self._fakes, self._dialogue, self._fakeable, self._is_object = fakes, dialogue, fakeable, is_object
        self._running: dict[int, _Running] = {}
        self._begun = 0
        # Calls that stopped to ask the user. Each runs again on resuming, and is still one call.
        self._interrupted: list[tuple[str, Any]] = []

    @property
    def handlers(self) -> dict[str, Callable[[Any], Any]]:
        return {"/fake": self._fixture, "/ran": self._ran, "/begin": self._begin, "/end": self._end}

    def fixture_or_real(self, call: dict[str, Any]) -> dict[str, Any]:
        """In another language, the code that asks has no way to run the tool instead."""
        return (
            self._begin({**call, "named": True, "inner": False})
            if call.get("can_run")
            else self._fixture(call)
        )

    def _fixture(self, call: Any) -> dict[str, Any]:
        if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
            raise ValueError('send {"tool": NAME, "args": {...}}')
        tool, args = call["tool"], call.get("args") or {}
        self._fakeable.add(tool)
        try:
            response = self._fakes.answer(tool, args)
        except NoFixture as missing:
            # Agents catch their tools' errors, so the trial is stopped from here.
            self._dialogue.session.halt(missing)
            response = Response(error=str(missing))
        result = response.error or as_text(response.result)
        self._note(ToolCall(name=tool, args=args, result=result, error=bool(response.error)))
        return {"error": response.error} if response.error else {"result": response.result}

    def _ran(self, call: Any) -> None:
        self._note(ToolCall.model_validate(call))

    def _note(self, call: ToolCall) -> None:
        # A marked function inside a framework's tool is the same call.
        for each in self._running.values():
            each.traced &= each.name != call.name
        self._dialogue.tool_ran(call)

    def _begin(self, call: dict[str, Any]) -> dict[str, Any]:
        """For a tool that is not marked, and so runs for real unless it has a fake."""
        if self._fakes.covers(call["tool"]):
            return self._fixture(call)
        session, traced = self._dialogue.session, (self._is_object or call["named"]) and not call["inner"]
        traced &= (call["tool"], call["args"]) not in self._interrupted
        self._begun += 1
        self._running[self._begun] = _Running(
            call["tool"], call["args"], session.spent(), session.asked, traced
        )
        return {"run": self._begun}

    def _end(self, ended: dict[str, Any]) -> dict[str, Any]:
        dialogue, call = self._dialogue, self._running.pop(ended["run"])
        value, error = ended.get("value"), ended.get("error")
        must_run = dialogue.session.asked > call.asked or bool(ended.get("steers") or ended.get("left"))
        dialogue.real_calls.append(
            RealCall(call.name, call.args, Response(result=value, error=error), must_run)
        )
        if ended.get("left"):
            self._interrupted.append((call.name, call.args))
        elif call.traced:
            seconds = round(max(0, dialogue.session.spent() - call.start), 4)
            result = error or as_text(value)
            dialogue.tool_ran(
                ToolCall(name=call.name, args=call.args, result=result, error=bool(error), seconds=seconds)
            )
        return {}
