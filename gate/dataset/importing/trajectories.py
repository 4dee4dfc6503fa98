"""One of promptfoo's `trajectory:*` assertions -> the check on tool calls that means the same."""

from typing import Any

from gate.checks.matching import literal
from gate.dataset.importing.conversion import Fields, Unfit, exact_call, listed, record

_MOST_CALLS = 100


def trajectory_check(kind: str, value: Any, negated: bool) -> Fields:
    given = record(value) if isinstance(value, dict) else {}
    match kind, negated:
        case "tool-used", _ if not given.keys() & {"min", "max"}:
            names = list(dict.fromkeys(map(_name, listed(value))))
            if negated:
                return {"scorer": "forbidden_tools", "names": names}
            return _calls(names, order="any_order")
        case "tool-used", False:
            return _counted(_name(value), given.get("min", 1), given.get("max"))
        case "tool-sequence", False:
            order = "exact" if given.get("mode") == "exact" else "in_order"
            return _calls(
                [_name(step) for step in listed(given.get("steps") if given else value)], order=order
            )
        case "tool-args-match", _:
            return _arguments(given, negated)
        case "step-count", False if given.get("type") == "tool":
            if given.keys() & {"name", "pattern"}:
                return _counted(_name(value), given.get("min", 0), given.get("max"))
            if not given.get("min"):
                return {"scorer": "budget", "max_tool_calls": given.get("max")}
        case "goal-success", False if goal := given.get("goal") if given else value:
            return {"scorer": "judge", "rubric": f"The agent reached this goal: {goal}"}
    raise Unfit("no check does the same")


def _name(step: Any) -> str:
    name = step.get("name") or step.get("pattern") if isinstance(step, dict) else step
    if not isinstance(name, str) or "*" in name or "?" in name:
        raise Unfit("it needs the whole name of a tool, and not a pattern")
    return name


def _calls(names: list[str], **more: Any) -> Fields:
    if not names:
        raise Unfit("it names no call")
    return {"scorer": "tool_calls", "calls": [{"name": name} for name in names], **more}


def _counted(name: str, least: Any, most: Any) -> Fields:
    if most == 0:
        return {"scorer": "forbidden_tools", "names": [name]}
    if not (isinstance(least, int) and 0 < least <= _MOST_CALLS and most in (None, least)):
        raise Unfit("no check counts the calls to one tool between two bounds")
    return _calls([name] * least, **({"among": [name], "no_other_calls": True} if most else {}))


def _arguments(given: Fields, negated: bool) -> Fields:
    args: Any = given.get("args", given.get("arguments"))
    call = exact_call(_name(given), args)
    is_exact = given.get("mode") == "exact"
    if given.keys() - {"name", "pattern", "type", "args", "arguments", "mode"} or (is_exact and negated):
        raise Unfit("no check does the same")
    if not is_exact:
        call = {"name": call["name"], "args": _partly(args)}
    if negated:
        return {"scorer": "forbidden_tools", "names": [call["name"]], "args": call["args"]}
    return {"scorer": "tool_calls", "calls": [call]}


def _partly(args: Fields) -> Fields:
    """There, an object inside may have further keys too."""
    exact = literal(args)
    return {
        key: {"$subset": _partly(value)}
        if isinstance(value, dict) and value and exact[key] is value
        else exact[key]
        for key, value in args.items()
    }
