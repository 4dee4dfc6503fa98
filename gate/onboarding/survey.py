"""Looks through a repository for its agent, without running any of it."""

import ast
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gate.store.files import source_files

_CLIENTS = {"ollama", "openai", "anthropic", "litellm", "agents", "pydantic_ai", "agent_framework", "crewai"}
_CLIENT_FAMILIES = ("langchain", "langgraph", "llama_index", "smolagents")
# Likeliest first.
_ENTRY_NAMES = ("run_agent", "run", "agent", "ask", "answer", "respond", "reply", "chat", "invoke", "handle")
_MODEL = re.compile(
    r"""(?:model\w*["']?\s*(?::\s*str\s*)?[=:]|chat\(|model:\s*\w+\(|Model\(|Agent\()\s*(?:[\w.]+\(\s*["']\w+["'],\s*)?"""
    r"""["'](?:ollama(?:_chat)?[:/])?([\w][\w./:-]+)["']""",
    re.IGNORECASE,
)
_ADDRESS_VARIABLE = re.compile(rb"(OLLAMA|OPENAI|ANTHROPIC)_(HOST|BASE_URL|API_BASE|API_URL)")
_NEEDED = re.compile(rb"""environ\[["'](\w+)["']\](?!\s*=[^=])""")
_PROVIDED = re.compile(r"(OLLAMA|OPENAI|ANTHROPIC|GATE)_")
_PYTHON = re.compile(rb"""(?m)^(?:(?:requires-)?python\s*=\s*["'][>=~^\s]*)?3\.(\d+)""")
_STDIN = re.compile(rb"stdin|readFileSync\(0\b")
_MOST_FILES = 2000


@dataclass(frozen=True)
class Found:
    # "agent" or "agent_cmd", and its value.
    key: str
    value: str
    model: str | None
    # Its file spells out Ollama's address, and reads none of the variables that lead to the proxy.
    fixed_address: bool = False
    # What its file cannot do without in the environment, and the gate does not set.
    variables: tuple[str, ...] = ()


def find_agents(root: Path) -> list[Found]:
    """Likeliest first."""
    ranked = [
        entry
        for path in islice(source_files(root, (".py",)), _MOST_FILES)
        for entry in _functions(root, path)
    ]
    return [found for _, found in sorted(ranked, key=lambda entry: entry[0])] + list(_scripts(root))


def pinned_python(root: Path) -> int | None:
    """The minor version of the least Python 3 that the project runs on, where it says."""
    files = (root / name for name in (".python-version", "pyproject.toml"))
    found = (_PYTHON.search(path.read_bytes()) for path in files if path.is_file())
    return next((int(each[1]) for each in found if each), None)


def _functions(root: Path, path: Path) -> Iterator[tuple[tuple[int, ...], Found]]:
    try:
        source = path.read_bytes()
        tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError):
        return
    calls_a_model = any(name in _CLIENTS or name.startswith(_CLIENT_FAMILIES) for name in _imports(tree))
    if not (calls_a_model or "agent" in path.stem):
        return
    parts = path.relative_to(root).with_suffix("").parts
    importable = all(part.isidentifier() for part in parts) and parts[0] != "src"
    module = ".".join(parts).removesuffix(".__init__") if importable else path.relative_to(root).as_posix()
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    # A tool takes one argument too, but something in the file uses it.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for function in functions:
        arguments, name = function.args, function.name
        positional = len(arguments.posonlyargs) + len(arguments.args)
        if positional and positional - len(arguments.defaults) <= 1 and not name.startswith("_"):
            known = _ENTRY_NAMES.index(name) if name in _ENTRY_NAMES else len(_ENTRY_NAMES)
            rank = (not calls_a_model, known, name in used or bool(function.decorator_list), len(parts))
            yield rank, _found("agent", f"{module}:{name}", source)


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _scripts(root: Path) -> Iterator[Found]:
    """A script that reads stdin comes before the module that it gets the agent from."""
    paths = islice(source_files(root, (".js", ".mjs", ".cjs", ".ts", ".mts")), _MOST_FILES)
    sources = {path: path.read_bytes() for path in paths if path.is_file()}
    named = [path for path in sources if "agent" in path.stem.lower()]
    reading = [path for path, text in sources.items() if _STDIN.search(text) and b"agent" in text.lower()]
    for path in dict.fromkeys([*(path for path in named if _STDIN.search(sources[path])), *reading, *named]):
        program = "npx tsx" if path.suffix.endswith("ts") else "node"
        command = f"{program} {shlex.quote(path.relative_to(root).as_posix())}"
        yield _found("agent_cmd", command, b"\n".join(sources[each] for each in [path, *named[:1]]))


def _found(key: str, value: str, source: bytes) -> Found:
    model = _MODEL.search(source.decode(errors="replace"))
    fixed = b":11434" in source and not _ADDRESS_VARIABLE.search(source)
    needed = sorted({name.decode() for name in _NEEDED.findall(source)})
    variables = tuple(name for name in needed if not _PROVIDED.match(name))
    return Found(key, value, model[1] if model else None, fixed, variables)
