"""Imports what the settings name: a function, a framework's agent, or a graph of `langgraph.json`."""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any

from . import frameworks


def load(target: str) -> Any:
    """`module:name` or `path/to/file.py:name`."""
    module, _, name = target.rpartition(":")
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise FileNotFoundError(f"there is no file {module}")
        module = _importable(Path(module).resolve())
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def load_function(target: str) -> Any:
    if not callable(found := load(target)):
        raise TypeError(f"{target} is a {type(found).__name__}, not a function")
    return found


@functools.cache
def load_agent(target: str) -> Any:
    """A function that takes the input. For a framework's agent, that is an `Adapted`."""
    is_graph = target.partition(":")[0].endswith("langgraph.json")
    found = load(_graph(target) if is_graph else target.removesuffix("()"))
    if adapted := frameworks.adapt(found):
        return adapted
    if not callable(found):
        raise TypeError(
            f"{target} is a {type(found).__name__}, which is no function and no framework's agent"
        )
    if is_graph or target.endswith("()") or (_takes(found, 0) and not _takes(found, 1)):
        return _made_by(found, target)
    if inspect.isclass(found):
        raise TypeError(f"{target} is a class. Name a function that takes the input and returns the answer")
    return found


def _made_by(factory: Any, target: str) -> Any:
    # LangGraph's server gives a factory the run's config.
    make = factory if _takes(factory, 0) else functools.partial(factory, {"configurable": {}})
    if inspect.iscoroutinefunction(factory) or inspect.isasyncgenfunction(inspect.unwrap(factory)):
        return frameworks.Adapted(None, make)
    if adapted := frameworks.adapt(make()):
        return adapted
    raise TypeError(f"{target} takes no input, and returns no framework's agent")


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:
        return count == 1
    return True


def _graph(target: str) -> str:
    file, _, name = target.partition(":")
    config = json.loads(Path(file).read_text(encoding="utf-8-sig"))
    graphs, folder = config.get("graphs") or {}, Path(file).parent
    if name not in graphs and (name or len(graphs) != 1):
        raise TypeError(f"name one graph, as in {file}:NAME. It has: {', '.join(graphs) or 'none'}")
    entry = graphs[name or next(iter(graphs))]
    module, _, attribute = str(entry["path"] if isinstance(entry, dict) else entry).rpartition(":")
    # LangGraph's server installs these folders.
    for local in (folder / each for each in config.get("dependencies", []) if each.startswith(".")):
        sys.path += [str(each.resolve()) for each in (local, local / "src") if each.is_dir()]
    return f"{folder / module if module.endswith('.py') else module}:{attribute}"


def _importable(file: Path) -> str:
    """A file's module name. One in a package is imported as part of it, as its relative imports need."""
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier() and root != Path.cwd():
        root = root.parent
    # Under src, a package often has no __init__.py.
    if root == file.parent and root.parent.name == "src" and root.name.isidentifier():
        root = root.parent
    sys.path.insert(0, str(root))
    # Last, so that a package's own agents.py does not hide the library of that name.
    sys.path.append(str(file.parent))
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def with_context(agent: Any, job: dict[str, Any]) -> Any:
    """The agent, with the context and the starting state of a trial."""
    if isinstance(agent, frameworks.Adapted):
        agent.context, agent.state = _context(job), job.get("state") or {}
        return agent
    named = {name: job["state"] if name == "state" else _context(job) for name in job.get("takes", ())}
    return functools.partial(agent, **named)


def _context(job: dict[str, Any]) -> Any:
    """A function that makes the context gets the case's as its arguments."""
    if maker := job.get("context_maker"):
        return load_function(maker)(**job.get("context") or {})
    return job.get("context")
