"""Looks through a repository for its agent, without running any of it."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from gate.agents.dialogue import FILLED_IN
from gate.capture.masking import names_a_secret
from gate.envfiles import folders_below
from gate.onboarding.objects import find_objects
from gate.proxy.providers import PROVIDERS, maker_of
from gate.store.files import source_files

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_CLIENT = re.compile(
    r"(ollama|openai|anthropic|litellm|agents|pydantic_ai|agent_framework|crewai|groq|mistralai|strands|dspy)\b"
    r"|lang(chain|graph)|llama_index|smolagents|autogen|google\.(adk|genai)"
)
_MODEL_CALL = re.compile(
    r"(completions|responses|messages)\.(create|parse|stream)\(|\b(a?completion|send_message|generate_content)\("
    r"|\.(a?chat|generate|a?invoke|a?stream|kickoff\w*|run_sync|run_stream\w*|run_async|a?query)\("
    r"|(?<!subprocess)(?<!uvicorn)(?<!asyncio)\.run\("
)
_MODEL_PATH = re.compile(r"/api/(chat|generate)|/chat/completions|\.converse\(")
# The first parameter of a node, a callback or a web handler.
_NO_INPUT = ("state", "ctx", "context", "request", "self")
_INPUT = re.compile(r"^q$|text|message|msg|prompt|question|query|input|task|conversation|history|utterance")
# Files that act on an agent, and must never be run on a guess.
_CHORE = re.compile(r"(^|/)scripts/|deploy|delete|remove|migrat|publish|provision|clean|setup|seed", re.I)
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".mts")
_TOP_FILES = ("pyproject.toml", "requirements.txt", "setup.py")
# Likeliest first.
_ENTRY_NAMES = ("run_agent", "run", "agent", "ask", "answer", "respond", "reply", "chat", "invoke", "handle")
_MODEL = re.compile(
    r"""(?:model\w*["']?\s*(?::\s*str\s*)?[=:]|chat\(|model:\s*\w+\(|Model\(|Agent\()\s*(?:[\w.]+\(\s*["']\w+["'],\s*)?"""
    r"""["'](?:ollama(?:_chat)?[:/])?([\w][\w./:-]+)["']""",
    re.IGNORECASE,
)
_ADDRESS_VARIABLE = re.compile(rb"(OLLAMA|OPENAI|ANTHROPIC)_(HOST|BASE_URL|API_BASE|API_URL)")
_NEEDED = re.compile(rb"""environ\[["'](\w+)["']\](?!\s*=[^=])""")
_PROVIDED = re.compile(
    r"(OLLAMA|OPENAI|ANTHROPIC|GATE|GEMINI|AZURE_OPENAI|GITHUB|LANGSMITH|LANGCHAIN)_|GOOGLE_API_KEY"
)
_LISTED = re.compile(rb"(?m)^(?:export )?(\w+)=")
_PYTHON = re.compile(rb"""(?m)^(?:(?:requires-)?python\s*=\s*["'][>=~^\s]*)?3\.(\d+)""")
_STDIN = re.compile(rb"stdin|readFileSync\(0\b")
_MOST_FILES = 2000


# What speaks for a candidate: its kind (a framework's agent, the user's choice), its name, or only its code.
Evidence = Literal["kind", "name", "code"]


@dataclass(frozen=True)
class Found:
    # "agent" or "agent_cmd", and its value.
    key: str
    value: str
    model: str | None = None
    evidence: Evidence = "kind"
    # Its file spells out Ollama's address, in a language in which the gate cannot lead that to its proxy.
    fixed_address: bool = False


class Survey:
    def __init__(self, root: Path) -> None:
        self._root = root
        paths = islice(source_files(root, (".py", *_SCRIPTS)), _MOST_FILES)
        self._sources = {path: path.read_bytes() for path in paths if path.is_file()}
        self._trees = {
            p: tree for p, text in self._sources.items() if p.suffix == ".py" and (tree := _parsed(text))
        }

    def agents(self) -> list[Found]:
        """Likeliest first."""
        objects = sorted(find_objects(self._trees), key=lambda entry: entry[0])
        functions = sorted(self._functions(), key=lambda entry: entry[0])
        return [
            *self._graphs(),
            *(self._named(path, name) for _, path, name in objects),
            *(found for _, found in functions),
            *self._scripts(),
        ]

    @property
    def calls_models(self) -> bool:
        return any(map(_imports_a_client, self._trees.values()))

    def providers(self) -> list[str]:
        """The makers of the hosted models that the source names."""
        text = b"\n".join(self._sources.values()).decode(errors="replace")
        names = {maker_of(name) for name in re.findall(r"""["']([\w./:-]{2,60})["']""", text)}
        names |= {"azure"} if re.search(r"Azure(Chat)?OpenAI|AZURE_OPENAI|['\"]azure[:/]", text) else set()
        return [name for name in PROVIDERS if name in names]

    def variables(self) -> list[str]:
        """What the source cannot do without, and the keys in an example .env, apart from the models' own."""
        needed = {name.decode() for text in self._sources.values() for name in _NEEDED.findall(text)}
        examples = (
            path for folder in (self._root, *folders_below(self._root)) for path in folder.glob(".env.*")
        )
        listed = (name for path in examples if path.is_file() for name in _LISTED.findall(path.read_bytes()))
        needed |= set(filter(names_a_secret, map(bytes.decode, listed)))
        return sorted(name for name in needed if not _PROVIDED.match(name))

    def _named(self, path: Path, name: str, evidence: Evidence = "kind") -> Found:
        relative = path.relative_to(self._root)
        parts = relative.with_suffix("").parts
        # A folder with packages of its own is the top of its imports.
        tops = (self._root / each for each in relative.parents[:-1])
        is_apart = "src" in parts or any((top / name).exists() for top in tops for name in _TOP_FILES)
        siblings = {each.stem for each in self._trees if each.parent == path.parent != self._root}
        is_apart |= any(
            name.partition(".")[0] in siblings - {path.stem} for name in _imports(self._trees[path])
        )
        importable = all(part.isidentifier() for part in parts) and not is_apart
        module = ".".join(parts).removesuffix(".__init__") if importable else relative.as_posix()
        return Found("agent", f"{module}:{name}", _model(self._sources[path]), evidence)

    def _is_a_chore(self, path: Path) -> bool:
        return _CHORE.search(path.relative_to(self._root).as_posix()) is not None

    def _graphs(self) -> Iterator[Found]:
        for file in (folder / "langgraph.json" for folder in (self._root, *folders_below(self._root))):
            with suppress(OSError, ValueError, LookupError, TypeError):
                names = list(json.loads(file.read_text("utf-8-sig"))["graphs"])
                path = file.relative_to(self._root).as_posix()
                yield from (Found("agent", f"{path}:{name}") for name in names)

    def _functions(self) -> Iterator[tuple[tuple[int, ...], Found]]:
        """Only one that is named like an agent, or calls a model, is safe to try."""
        for path, tree in ((path, tree) for path, tree in self._trees.items() if not self._is_a_chore(path)):
            has_client = _imports_a_client(tree)
            functions = {
                n.name: n for n in tree.body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
            }
            # A tool takes one argument too, but something in the file uses it.
            used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
            for name, function in functions.items():
                known = _ENTRY_NAMES.index(name) if name in _ENTRY_NAMES else len(_ENTRY_NAMES)
                is_named = name in _ENTRY_NAMES and (has_client or "agent" in path.stem)
                is_named &= any(_INPUT.search(each.arg) for each in function.args.args[:1])
                asks = _asks_a_model(function, functions, has_client)
                is_tool = "tool" in f"{path.stem} {[ast.unparse(each) for each in function.decorator_list]}"
                if _takes_an_input(function) and name[0] != "_" and (is_named or (asks and not is_tool)):
                    rank = (not asks, known, name in used or bool(function.decorator_list), len(path.parts))
                    yield rank, self._named(path, name, "name" if is_named else "code")

    def _scripts(self) -> Iterator[Found]:
        """A script that reads stdin comes before the module that it gets the agent from."""
        sources = {
            path: text
            for path, text in self._sources.items()
            if path.suffix in _SCRIPTS and not self._is_a_chore(path)
        }
        named = [path for path in sources if "agent" in path.stem.lower()]
        reading = [path for path, text in sources.items() if _STDIN.search(text) and b"agent" in text.lower()]
        for path in dict.fromkeys(
            [*(path for path in named if _STDIN.search(sources[path])), *reading, *named]
        ):
            program = "npx tsx" if path.suffix.endswith("ts") else "node"
            command = f"{program} {shlex.quote(path.relative_to(self._root).as_posix())}"
            text = b"\n".join(sources[each] for each in [path, *named[:1]])
            fixed = b":11434" in text and not _ADDRESS_VARIABLE.search(text)
            yield Found("agent_cmd", command, _model(text), "kind" if path in reading else "name", fixed)


def pinned_python(root: Path) -> int | None:
    """The minor version of the least Python 3 that the project runs on, where it says."""
    files = (root / name for name in (".python-version", "pyproject.toml"))
    found = (_PYTHON.search(path.read_bytes()) for path in files if path.is_file())
    return next((int(each[1]) for each in found if each), None)


def _parsed(source: bytes) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
    return None


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield f"{node.module}.{node.names[0].name}"


def _imports_a_client(tree: ast.AST) -> bool:
    return any(map(_CLIENT.match, _imports(tree)))


def _takes_an_input(function: _Function) -> bool:
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    required = names[: len(names) - len(function.args.defaults)]
    return bool(names) and names[0] not in _NO_INPUT and all(name in FILLED_IN for name in required[1:])


def _asks_a_model(function: _Function, functions: dict[str, _Function], has_client: bool) -> bool:
    """Itself, or through the other functions of its file."""
    reached = [function]
    for each in reached:
        names = {node.id for node in ast.walk(each) if isinstance(node, ast.Name)}
        reached += [functions[name] for name in names & functions.keys() if functions[name] not in reached]
    text = "\n".join(map(ast.unparse, reached))
    return bool(_MODEL_PATH.search(text) or (has_client and _MODEL_CALL.search(text)))


def _model(source: bytes) -> str | None:
    """Only where it is plain whose it is, since Ollama would download any other name."""
    found = _MODEL.search(source.decode(errors="replace"))
    is_plain = found and (maker_of(found[1]) or ":" in found[1] or b"ollama" in source.lower())
    return found[1] if found and is_plain else None
