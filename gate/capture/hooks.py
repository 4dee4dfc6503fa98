"""What the gate changes in any Python process of a trial. A library is changed only once it is imported."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys
from contextlib import suppress
from typing import Any

# By the module that is imported: the module and the function of ours to call with it.
_HOOKS = {
    "httpx": "network:hook_httpx",
    "httpx2": "network:hook_httpx",
    "aiohttp.client": "network:hook_aiohttp",
    "requests.sessions": "network:hook_requests",
    "urllib.request": "network:hook_urllib",
    "botocore.httpsession": "network:hook_botocore",
    "pdb": "debugger:hook_pdb",
    "langchain_core.tools.base": "frameworks.langgraph:hook_tools",
    "agents.agent": "frameworks.openai_agents:hook_tools",
    "pydantic_ai.toolsets.combined": "frameworks.pydantic_ai:hook_tools",
    "google.adk.tools.base_tool": "frameworks.adk:hook_tools",
    "crewai.tools.base_tool": "frameworks.crewai:hook_tools",
    "smolagents.tools": "frameworks.smolagents:hook_tools",
}
_STANDARD = sys.base_prefix + "/lib/python"
# The modules of ours whose hook has worked.
hooked: set[str] = set()
# The functions that gate.toml names, by their module's last name: its file, the tool and the function.
_functions: dict[str, list[tuple[str, str, str]]] = {}


def install() -> None:
    _keep_the_libraries_bytecode()
    for line in os.environ.get("GATE_TOOL_FUNCTIONS", "").splitlines():
        tool, _, target = line.partition("=")
        module, _, path = target.rpartition(":")
        file = "/" + (module.removesuffix(".py") if module.endswith(".py") else module.replace(".", "/"))
        _functions.setdefault(file.rpartition("/")[2], []).append((file.removeprefix("/."), tool, path))
    sys.meta_path.insert(0, _AfterImport)
    for name in _HOOKS.keys() & sys.modules.keys():
        _run_hooks(name, sys.modules[name])


def _call(hook: str, module: Any) -> None:
    name, _, function = hook.partition(":")
    # A module of the user's may have the name of a library, and another release may be laid out otherwise.
    with suppress(AttributeError, ImportError):
        getattr(importlib.import_module(f"{__package__}.{name}"), function)(module)
        hooked.add(name)


def _run_hooks(name: str, module: Any) -> None:
    if name in _HOOKS:
        _call(_HOOKS[name], module)
    # One file can be imported under several names.
    for file, tool, path in _functions.get(name.rpartition(".")[2], []):
        is_own = "-packages/" not in module.__file__ and not module.__file__.startswith(_STANDARD)
        fits = is_own and module.__file__.endswith((f"{file}.py", f"{file}/__init__.py"))
        is_named = file == "/" + name.replace(".", "/")
        if (fits or is_named) and hasattr(module, path.partition(".")[0]):
            importlib.import_module(f"{__package__}.toolcalls").hook_function(tool, path, module)


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _HOOKS and name.rpartition(".")[2] not in _functions:
            return None
        later = sys.meta_path[sys.meta_path.index(_AfterImport) + 1 :]
        found = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and isinstance(loader := spec.loader, importlib.machinery.SourceFileLoader):
            run = loader.exec_module

            def run_and_hook(module: Any) -> None:
                run(module)
                _run_hooks(name, module)

            loader.exec_module = run_and_hook  # type: ignore[method-assign]
        return spec


def _keep_the_libraries_bytecode() -> None:
    """uv compiles nothing in advance. The user's own files get none, since a quick edit can go unnoticed."""
    loader = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def set_data(self: Any, path: str, *args: Any, **kwargs: Any) -> None:
        if "-packages/" in path or path.startswith(_STANDARD):
            write(self, path, *args, **kwargs)

    loader.set_data = set_data  # type: ignore[method-assign]
    sys.dont_write_bytecode = False
