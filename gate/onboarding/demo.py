"""`gate demo`: a small agent to try the gate on."""

import shlex
import shutil
from importlib.resources import files
from pathlib import Path

DEFAULT_FOLDER = Path("gate-demo")
FILES = ("agent.py", "tools.py", "regression-dataset.jsonl", "gate.toml")
_REPORT, _BASE = Path("gate-report"), Path("last-green")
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
    return ["--baseline", str(_BASE)] if _BASE.exists() and _is_the_usual_run(arguments) else []


def keep_as_base(arguments: tuple[str, ...]) -> None:
    if _is_the_usual_run(arguments) and _REPORT.exists():
        shutil.rmtree(_BASE, ignore_errors=True)
        shutil.copytree(_REPORT, _BASE)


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
