"""`gate demo`: a small agent to try the gate on."""

import shlex
from importlib.resources import files
from pathlib import Path

from gate.store.git import ask_git

DEFAULT_FOLDER = Path("gate-demo")
FILES = ("agent.py", "tools.py", "regression-dataset.jsonl", "gate.toml")
_LEFT_BY_RUNS = ("gate-report", "__pycache__")
_BASE = "last-green-demo"
_AUTHOR = ("-c", "user.name=gate demo", "-c", "user.email=demo@example.com")
WORKING = "Look up where an order is."
BROKEN = "Deprecated. Use check_stock."


def copy_demo(folder: Path) -> None:
    """Adds the files that are missing, so that a user's edits survive."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        if not (folder / name).exists():
            (folder / name).write_bytes((files("gate") / "demo" / name).read_bytes())


def base_option(arguments: tuple[str, ...]) -> list[str]:
    """The last green run stands for the branch that an edit would be merged into."""
    return ["--base", _BASE] if _is_the_usual_run(arguments) and _git("rev-parse", "--verify", _BASE) else []


def keep_as_base(arguments: tuple[str, ...]) -> None:
    """Only ever commits to a repository that the demo has made itself."""
    if not _is_the_usual_run(arguments):
        return
    if not Path(".git").exists() and {each.name for each in Path().iterdir()} <= {*FILES, *_LEFT_BY_RUNS}:
        ask_git(Path(), "init", "--initial-branch", _BASE)
    if _git("symbolic-ref", "--short", "HEAD") == _BASE:
        _git("add", "--all")
        _git(*_AUTHOR, "commit", "--no-verify", "--no-gpg-sign", "--message", "A green run")


def _git(*arguments: str) -> str:
    return ask_git(Path(), *arguments) if Path(".git").exists() else ""


def _is_the_usual_run(arguments: tuple[str, ...]) -> bool:
    return not any(each.startswith(("--base", "--shard", "--out")) for each in arguments)


def next_step(folder: Path, passed: bool, arguments: tuple[str, ...]) -> str:
    """The edit that turns the gate red, or that undoes it. Empty if the user has gone their own way."""
    old, new = (WORKING, BROKEN) if passed else (BROKEN, WORKING)
    lead = "Now break it" if passed else "To turn it green again"
    tools = folder / "tools.py"
    for number, line in enumerate(tools.read_text(encoding="utf-8", errors="replace").splitlines(), 1):
        if old in line:
            return (
                f"\n{lead}: change this tool description, on line {number} of {tools}.\n\n"
                f"  - {line.strip()}\n  + {line.strip().replace(old, new)}\n\n"
                f"Then run:\n\n  {shlex.join(['gate', 'demo', *_folder_option(folder), *arguments])}"
            )
    return ""


def _folder_option(folder: Path) -> list[str]:
    return [] if folder == DEFAULT_FOLDER else ["--dir", str(folder)]
