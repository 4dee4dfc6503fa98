"""Finds frameworks' agents in a project's source, the one that users speak to first."""

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

_FRAMEWORKS = (
    *("langgraph", "langchain", "deepagents", "agents", "pydantic_ai", "google.adk", "crewai", "smolagents"),
)
_MAKERS = re.compile(r"\w*Agent|Crew|App|Workflow|AgentExecutor|create_(\w+_)?agent")
# These give a part of an agent, which cannot run alone.
_PARTS = re.compile(r"create_(tool_calling|openai_\w+|json\w*|structured_chat|xml)_agent")
_FIRST = re.compile(
    r"(^|_)(root|triage|main|supervisor|orchestrat\w+|coordinat\w+|manager|router)(_|$)", re.I
)
_ASIDE = re.compile(r"guard|judge|grader|evaluat|critic|summar", re.I)
_USUAL = ("agent", "graph", "app", "crew")


def find_objects(trees: Mapping[Path, ast.Module]) -> Iterator[tuple[tuple[int, ...], Path, str]]:
    """Each with its rank, its file and its name there. A function that makes one ends in ()."""
    framed = {path: names for path, tree in trees.items() if (names := _framework_names(tree))}
    made_in = {path: _factories(trees[path], names) for path, names in framed.items()}
    factories = {name for each in made_in.values() for name in each}
    found = {
        (path, name): value
        for path, tree in trees.items()
        for name, value in _assignments(tree)
        if _makes(value, framed.get(path, set()))
        or (isinstance(value, ast.Call) and _called(value) in factories)
    }
    names = {name for _, name in found}
    # Another agent's tool, guardrail or subgraph is mentioned in a function or in that agent's making.
    inside = {
        node.id
        for (path, name), value in found.items()
        for node in ast.walk(value)
        if isinstance(node, ast.Name) and node.id in names - {name}
    }
    inside.update(name for path in framed for name in _used_by_parts(trees[path]) if name in names)
    for path, name in found:
        rank = (
            bool(_ASIDE.search(name)),
            name != "root_agent",
            not _FIRST.search(name),
            name in inside,
            name not in _USUAL,
        )
        yield (*rank, False, len(path.parts)), path, name
    for path in framed:
        for name, takes_nothing in made_in[path].items():
            if takes_nothing:
                # A flow runs crews.
                is_first = _FIRST.search(name) or name.endswith("Flow")
                rank = (bool(_ASIDE.search(name)), True, not is_first, False, True)
                yield (*rank, True, len(path.parts)), path, name if name[0].isupper() else f"{name}()"


def _framework_names(tree: ast.Module) -> set[str]:
    """The names that a file imports from frameworks."""
    names = set()
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else []:
            is_from = isinstance(node, ast.ImportFrom)
            module = (
                (node.module or "") * (not node.level) if isinstance(node, ast.ImportFrom) else alias.name
            )
            if any(module == each or module.startswith((f"{each}.", f"{each}_")) for each in _FRAMEWORKS):
                names.add(alias.asname or (alias.name if is_from else alias.name.partition(".")[0]))
    return names


def _assignments(
    scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef,
) -> Iterator[tuple[str, ast.expr]]:
    for node in scope.body if isinstance(scope, ast.Module) else ast.walk(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield target.id, node.value


def _called(call: ast.Call) -> str:
    function = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def _makes(value: ast.expr | None, imported: set[str]) -> bool:
    if not (isinstance(value, ast.Call) and imported):
        return False
    name, first = _called(value), re.split(r"\W", ast.unparse(value.func))[0]
    if name == "with_config" and isinstance(value.func, ast.Attribute):
        return _makes(value.func.value, imported)
    if name == "compile":
        return first not in ("re", "regex", "compile", "torch")
    return first in imported and bool(_MAKERS.fullmatch(name)) and not _PARTS.fullmatch(name)


def _factories(tree: ast.Module, imported: set[str]) -> dict[str, bool]:
    """The functions and crews' classes that make an agent, and whether each needs no argument."""
    found = {}
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and re.search(r"^@CrewBase|^class \w+\(Flow\b", ast.unparse(node)):
            found[node.name] = True
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            made = {name for name, value in _assignments(node) if _makes(value, imported)}
            given = (each.value for each in ast.walk(node) if isinstance(each, ast.Return | ast.Yield))
            if any(_makes(value, imported) or getattr(value, "id", None) in made for value in given):
                found[node.name] = len(node.args.args) == len(node.args.defaults)
    return found


def _used_by_parts(tree: ast.Module) -> Iterator[str]:
    """The names in a file's tools, guardrails and nodes."""
    for node in ast.walk(tree):
        marks = " ".join(map(ast.unparse, getattr(node, "decorator_list", [])))
        is_part = re.search("tool|guardrail", marks) or (
            isinstance(node, ast.Call) and _called(node) == "add_node"
        )
        yield from (each.id for each in ast.walk(node) if isinstance(each, ast.Name)) if is_part else ()
