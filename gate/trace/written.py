"""Finds the calls that a model writes as text: in JSON, as a ReAct action, or in Python code."""

import ast
import builtins
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gate.store.decoding import BadJson, json_within, load_json, parsed
from gate.trace.fields import first
from gate.trace.messages import Call

_NAME = r"[A-Za-z_][\w.-]{0,99}"
_ACTION = re.compile(
    rf"^[ \t*]*Action ?\d*[*]*:[ \t*`]*(?:({_NAME}(?: \w+){{0,4}})[ \t*`]*\n"
    r"\s*[*]*Action ?\d* ?Input ?\d*[*]*:[*]*"
    rf"\s*(.*?)(?=\n[ \t*]*(?:Observation|Thought|Action)\b|\Z)|({_NAME})[ \t]*[\[(:]([^\n]*?)[\])]?[ \t]*$)",
    re.MULTILINE | re.DOTALL,
)
_CODE = re.compile(r"(?:<code>|```(?:py|python|tool_code)?[ \t]*\n)(.*?)(?:</code>|```|\Z)", re.DOTALL)
_NOT_TOOLS = ("final answer", "final_answer", "finish", "none", "n/a")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "action_input", "tool_input", "input")
# What stands within these may run any number of times, or never.
_PERHAPS = (
    ast.If,
    ast.IfExp,
    ast.BoolOp,
    ast.Match,
    ast.ExceptHandler,
    ast.FunctionDef,
    ast.Lambda,
    ast.ClassDef,
)
_REPEATED = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Written:
    calls: list[Call] = field(default_factory=list)
    # Tools that the code may call more or less often than it shows.
    doubtful: set[str] = field(default_factory=set)
    is_code: bool = False


def written_calls(text: str, instructions: str) -> Written:
    """`instructions` is the prompt's text, which gives the tools' names and parameters."""
    calls = list(_actions(text, instructions)) or list(_objects(text, instructions))
    if not calls and (blocks := _CODE.findall(text)):
        return _code("\n".join(blocks), instructions)
    return Written([call for call in calls if call.name.lower() not in _NOT_TOOLS])


def _actions(text: str, instructions: str) -> Iterator[Call]:
    for name, given, short_name, short in _ACTION.findall(text):
        value = (given or short).strip().strip("`").removeprefix("json").strip()
        with suppress(BadJson):
            value = load_json(next(json_within(value), value) if value[:1] == "{" else value)
        name = name or short_name
        # As in Action: refund(order=7).
        coded = _code(f"{name}({short})", instructions).calls if "=" in short else []
        yield from coded or [Call(name=name, args=_arguments(name, value, instructions))]


def _objects(text: str, instructions: str) -> Iterator[Call]:
    values = [parsed(each) for each in json_within(text)]
    for value in values:
        values += value if isinstance(value, list) else []
        if isinstance(value, dict):
            name, key = first(value, *_NAME_KEYS), next((key for key in _ARGUMENT_KEYS if key in value), None)
            if isinstance(name, str) and key and (re.fullmatch(_NAME, name) or name.lower() in _NOT_TOOLS):
                yield Call(name=name, args=_arguments(name, parsed(value[key]), instructions))
            else:
                values += value.values()


def _arguments(name: str, value: Any, instructions: str) -> Any:
    """A bare value is for the tool's only parameter. Where that has no known name, neither is known."""
    if isinstance(value, dict) or value in ("", None):
        return value or {}
    parameters = _parameters(name, instructions)
    return {parameters[0]: value} if len(parameters) == 1 else None


def _parameters(name: str, instructions: str) -> list[str]:
    """From the tool's last signature in the prompt: examples come before the real ones."""
    signatures = re.findall(rf"(?:^|def ){re.escape(name)}\(([^()]*)\)", instructions, re.MULTILINE)
    return re.findall(r"(?:^|,)\s*(\w+)\s*(?=[:=,]|$)", re.sub(r"\[.*?\]", "", "".join(signatures[-1:])))


def _code(code: str, instructions: str) -> Written:
    found = Written(is_code=True)
    names = set(re.findall(r"\w+", instructions)) - set(vars(builtins))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        variables = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        own = {node.id for node in variables if isinstance(node.ctx, ast.Store)}
        own |= {getattr(node, "asname", None) or getattr(node, "name", "") for node in ast.walk(tree)}
        _visit(tree, names - own, instructions, found, ())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be another language's.
        found.doubtful = names.intersection(re.findall(r"(?<![\w.])(\w+)\(", code))
    return found


def _visit(
    node: ast.AST, tools: set[str], instructions: str, found: Written, within: tuple[ast.AST, ...]
) -> None:
    """In the order in which Python runs them."""
    name = node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    always = (getattr(node, "test", None), getattr(node, "iter", None))
    for child in ast.iter_child_nodes(node):
        if not (name and child is getattr(node, "func", None)):
            _visit(child, tools, instructions, found, within if child in always else (*within, node))
    # A tool that is passed on by name may be called under another.
    if isinstance(node, ast.Name) and node.id in tools and re.search(rf"\b{node.id}\(", instructions):
        found.doubtful.add(node.id)
    if isinstance(node, ast.Call) and name and name in tools:
        if any(isinstance(outer, _PERHAPS + _REPEATED) for outer in within):
            found.doubtful.add(name)
        if not any(isinstance(outer, _PERHAPS) for outer in within):
            found.calls.append(
                Call(name=name, args=_literal_arguments(node, _parameters(name, instructions)))
            )


def _literal_arguments(call: ast.Call, parameters: list[str]) -> dict[str, Any] | None:
    """None unless the code spells out every one."""
    named = [*zip(parameters, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
    with suppress(ValueError, TypeError):
        if len(call.args) <= len(parameters) and all(name for name, _ in named):
            return dict(load_json(json.dumps({name: ast.literal_eval(value) for name, value in named})))
    return None
