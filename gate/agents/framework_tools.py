"""Finds a framework's tools in a project's source, for those that the import does not make."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_FRAMEWORK = re.compile(
    r"(?m)^\s*(from|import) (langchain|langgraph|agents\b|pydantic_ai|google\.adk|crewai|smolagents)"
)
_OUR_DECORATOR = re.compile(r"from gate import .*\btool\b")
_MAKES_A_TOOL = re.compile(r"(function_)?tool(_plain)?|FunctionTool|Tool|from_function")
_TAKES_TOOLS = re.compile(r"\w*Agent|ToolNode|create_\w*agent|FunctionToolset")


def framework_tools(sources: Iterable[str]) -> set[str]:
    """By the names that the model sees."""
    names, listed, renamed = set[str](), set[str](), set[str]()
    for text in filter(_FRAMEWORK.search, sources):
        with suppress(SyntaxError, ValueError, RecursionError):
            nodes = list(ast.walk(ast.parse(text)))
            for own, given in () if _OUR_DECORATOR.search(text) else _defined(nodes):
                names.add(given or own)
                renamed |= {own} if given else set()
            listed.update(_listed(nodes))
    return names | (listed - renamed)


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Call | ast.Subscript):
        return _name(node.func if isinstance(node, ast.Call) else node.value)
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def _given_name(node: ast.expr) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    values = [*node.args[:1], *(each.value for each in node.keywords if (each.arg or "").startswith("name"))]
    return next((v.value for v in values if isinstance(v, ast.Constant) and isinstance(v.value, str)), None)


def _defined(nodes: list[ast.AST]) -> Iterator[tuple[str, str | None]]:
    """Each tool's name in the code, and the one that it is given instead."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = (each for each in node.decorator_list if _MAKES_A_TOOL.fullmatch(_name(each)))
            yield from ((node.name, _given_name(mark)) for mark in marks)
        elif isinstance(node, ast.Call) and _MAKES_A_TOOL.fullmatch(_name(node)):
            given = [*node.args, *(each.value for each in node.keywords if each.arg in ("func", "coroutine"))]
            yield from ((each.id, _given_name(node)) for each in given if isinstance(each, ast.Name))
        elif isinstance(node, ast.ClassDef) and any(_name(base).endswith("Tool") for base in node.bases):
            lines = (re.fullmatch(r"name(?:: \w+)? = '(.+)'", ast.unparse(each)) for each in node.body)
            yield from ((node.name, line[1]) for line in lines if line)


def _listed(nodes: list[ast.AST]) -> Iterator[str]:
    """The plain functions that an agent or a node is given as its tools."""
    lists = {_name(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for call in (
        node for node in nodes if isinstance(node, ast.Call) and _TAKES_TOOLS.fullmatch(_name(node))
    ):
        for given in (*call.args, *(each.value for each in call.keywords if each.arg == "tools")):
            items = getattr(lists.get(_name(given), given), "elts", [])
            yield from (_name(each) for each in items if isinstance(each, ast.Name | ast.Attribute))
