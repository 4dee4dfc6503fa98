"""A copy of the user's repository, and how to lead an agent to it: the base's, or a trial's."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gate.store.git import ask_git

# What a project needs and does not commit, whether or not git is told to ignore it.
BORROWED = ("node_modules", ".venv", "venv", ".env", ".env.local")
_COMPILED = (".js", ".mjs", ".cjs", ".wasm", ".class", ".jar", ".dll", ".so", ".o", ".pyc", ".tsbuildinfo")
_BUILDS = ("dist", "build", "out", "target", "bin", "lib", "obj", ".next", ".output")
# Enough of a folder to tell whether it holds a program.
_SAMPLE = 500


@dataclass(frozen=True)
class Checkout:
    """The tops of the user's repository and of the copy."""

    head: Path
    base: Path
    # A folder that the copy has under another name.
    moved: tuple[Path, Path] | None = None

    @property
    def moves(self) -> list[tuple[Path, Path]]:
        """Each folder with its counterpart. The first that holds a path counts."""
        return [*filter(None, [self.moved]), (self.head, self.base)]

    def place(self, path: Path) -> Path:
        """The copy's counterpart of a path in the user's repository."""
        path = path.resolve()
        return next(
            (new / path.relative_to(old) for old, new in self.moves if path.is_relative_to(old)), path
        )

    def borrow(self, folder: Path, but: Path) -> None:
        """Links in the dependencies of `folder`, and all the data that git ignores."""
        self.borrow_dependencies(folder)
        listed = ask_git(
            self.head, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        for source in (self.head / name for name in listed.split("\0") if name):
            link = self.place(source.parent) / source.name
            # A build of the head is the head's code.
            if not (os.path.lexists(link) or source.is_relative_to(but) or _is_built(source)):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)

    def borrow_dependencies(self, folder: Path, names: tuple[str, ...] = BORROWED) -> None:
        """Those of `folder`, and of the folders above it."""
        for own in (path for path in (folder, *folder.parents) if path.is_relative_to(self.head)):
            for name in names:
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
        """A command or a search path, with absolute paths into the repository led to the copy."""
        places = {str(old): str(new) for old, new in self.moves}
        return re.sub(
            f"({'|'.join(map(re.escape, places))})" + r"""(?![^/\s"';:&])""", lambda m: places[m[0]], text
        )


def _is_built(path: Path) -> bool:
    files = [each for each in islice(path.rglob("*"), _SAMPLE) if each.is_file()] if path.is_dir() else [path]
    code = sum(each.suffix in _COMPILED or (not each.suffix and os.access(each, os.X_OK)) for each in files)
    # Data can have a stray script in it, and a build can be mostly pictures.
    return code > 0 and (path.name in _BUILDS or 4 * code > len(files))
