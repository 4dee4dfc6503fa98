"""Makes a bare checkout of the base able to run, and keeps the head's code out of it."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

# What a project needs and does not commit. Build output is left out on purpose: it is the head's code.
_BORROWED = ("node_modules", ".venv", "venv", ".env", ".env.local")


@dataclass(frozen=True)
class Checkout:
    """The tops of the user's repository and of the base's copy."""

    head: Path
    base: Path

    def place(self, path: Path) -> Path:
        """The base's counterpart of a path in the user's repository."""
        path = path.resolve()
        return self.base / path.relative_to(self.head) if path.is_relative_to(self.head) else path

    def borrow(self, folder: Path) -> None:
        """Links in the dependencies of `folder`, and of the folders above it."""
        for own in (path for path in (folder, *folder.parents) if path.is_relative_to(self.head)):
            for name in _BORROWED:
                link = self.place(own) / name
                if (own / name).exists() and link.parent.is_dir() and not os.path.lexists(link):
                    self._lend(own / name, link, name == "node_modules")

    def _lend(self, source: Path, link: Path, packages: bool) -> None:
        """A workspace links its own packages into node_modules, and those must be the base's."""
        if packages and source.is_dir():
            link.mkdir()
            for entry in source.iterdir():
                self._lend(entry, link / entry.name, entry.name == ".bin" or entry.name.startswith("@"))
            return
        target = source.resolve()
        own = "node_modules" in source.parts and "node_modules" not in target.parts
        link.symlink_to(self.place(target) if own else source)

    def redirect(self, text: str) -> str:
        """A command or a search path, with absolute paths into the repository led to the base."""
        return re.sub(re.escape(str(self.head)) + r"""(?![^/\s"';:&])""", lambda _: str(self.base), text)

    def environment(self, env: dict[str, str], root: Path) -> dict[str, str]:
        # An installed copy of the project is the head's, so the base's sources have to come before it.
        own = [str(folder) for folder in (root / "src", root) if folder.is_dir()]
        inherited = [
            str(self.place(root / entry)) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry
        ]
        moved = json.dumps([str(self.head), str(self.base)])
        return {
            **env,
            "PYTHONPATH": os.pathsep.join([*inherited, *own]),
            "PWD": str(root),
            "GATE_MOVED": moved,
        }
