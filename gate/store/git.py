"""Reads another revision of the user's repository, through a scratch one so that theirs is never written."""

import base64
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gate.errors import GateError
from gate.text import suggest

# How far back a shallow checkout's history is fetched in search of the point where it branched.
_DEPTH = 500
_SECONDS = 600
# A commit hook is told where the user's index is, and nothing here may write to it. The token would be
# readable in /proc by an agent that is running meanwhile.
_WITHHELD = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GITHUB_TOKEN")
_SET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
# What git says when it could look, and found nothing.
_ABSENT = re.compile(
    r"not a git repository \(or any|No such remote|couldn't find remote ref|not our ref|invalid refspec"
)


class NoRevision(GateError):
    """The revision cannot be had."""


class NoSuchRevision(NoRevision):
    """And not for an outage: there is none."""


@dataclass(frozen=True)
class Revision:
    sha: str
    # The user's repository, and the scratch one that can see this commit.
    top: Path
    store: Path
    # Where the change moves the gate's folder: its path from the top now, and at this revision.
    moved: tuple[Path, Path] | None = None

    def files(self) -> list[Path]:
        names = os.fsdecode(self._git("ls-tree", "-r", "--name-only", "-z", self.sha))
        return [Path(name) for name in names.split("\0") if name]

    def read(self, path: Path) -> bytes | None:
        """The file as it was, through links, or None if there was no such file."""
        if (name := self._name(path)) is None:
            return None
        if module := self._module_of(name):
            return module.read(path)
        found = self._git("cat-file", "--batch", "--follow-symlinks", input=f"{self.sha}:{name}\n".encode())
        header, _, rest = found.partition(b"\n")
        if rest.startswith(b"version https://git-lfs"):
            raise NoRevision(f"{name} is in Git LFS, where the gate cannot read it. Keep it in git itself")
        return rest[:-1] if header.split()[1:2] == [b"blob"] else None

    def differs(self, path: Path) -> bool:
        """Whether what the revision has at this path is different in the working tree."""
        name = self._name(path)
        if name is None:
            return False
        if module := self._module_of(name):
            return module.differs(path)
        if self.moved:
            return self.read(path) not in (None, path.read_bytes() if path.is_file() else None)
        if not (self.store / "index").exists():
            self._git("read-tree", self.sha)
        real = self._name(path.resolve()) or name
        return bool(self._git("--work-tree", self.top, "diff", "--numstat", "--", name, real))

    def check_out(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._git("--work-tree", folder, "read-tree", "--reset", "-u", self.sha)
        for name in self._modules:
            if (self.top / name / ".git").exists():
                self._module(name).check_out(folder / name)

    @cached_property
    def _modules(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        entries = os.fsdecode(self._git("ls-tree", "-r", "-d", "-z", self.sha)).split("\0")
        return {each.partition("\t")[2]: each.split()[2] for each in entries if each.startswith("160000")}

    def _module_of(self, name: str) -> "Revision | None":
        holders = (each for each in self._modules if name.startswith(f"{each}/")) if "/" in name else ()
        return next(map(self._module, holders), None)

    def _module(self, name: str) -> "Revision":
        if not (self.top / name / ".git").exists():
            raise NoRevision(f"it keeps {name} in a submodule, which is not checked out here")
        return Repository(self.top / name, self.store / "modules" / name).exactly(self._modules[name])

    def _name(self, path: Path) -> str | None:
        # As typed where that is possible: a link in the working tree may be this change's own.
        spellings = (Path(os.path.normpath(path.absolute())), path.parent.resolve() / path.name)
        name = next((each.relative_to(self.top) for each in spellings if each.is_relative_to(self.top)), None)
        if name and self.moved and name.is_relative_to(self.moved[0]):
            name = self.moved[1] / name.relative_to(self.moved[0])
        return name.as_posix() if name else None

    def _git(self, *args: str | Path, input: bytes = b"") -> bytes:
        return _git(self.top, "--git-dir", self.store, "--literal-pathspecs", *args, input=input)


class Repository:
    def __init__(self, folder: Path, scratch: Path, token: tuple[str, str] | None = None) -> None:
        """`token` is a server's address and the token for it, in case commits must be fetched."""
        asked = ("--show-toplevel", "--path-format=absolute", "--git-path", "objects", "--show-object-format")
        top, objects, hashes = _text(folder, "rev-parse", *asked).splitlines()
        self._top, self._store, self._token = Path(top), scratch, token
        _git(self._top, "init", "--quiet", "--bare", "--template=", f"--object-format={hashes}", scratch)
        self._objects = objects

    def branch_point(self, ref: str) -> Revision:
        """Where HEAD left `ref`. Cases that `ref` has gained since then were not deleted here."""
        head, sha = self._resolve("HEAD"), self._resolve(ref) or self._resolve(f"origin/{ref}")
        if head and sha and (shared := _maybe(self._top, "merge-base", head, sha)):
            return self.exactly(shared)
        if not head or (sha and _text(self._top, "rev-parse", "--is-shallow-repository") == "false"):
            return self.exactly(sha or ref)
        try:
            # A clone of one branch has no name for the others, and the remote knows them without its own.
            name = re.sub(r"^(refs/)?(remotes/)?origin/", "", ref)
            self._fetch([f"{sha or name}:refs/base"], _DEPTH)
        except NoRevision as error:
            if sha is None:
                raise self._missing(ref, error) from None
            return self.exactly(sha)
        scratch = ("--git-dir", self._store)
        _maybe(
            self._top, *scratch, "fetch", "--quiet", f"--depth={_DEPTH}", self._url(), head, env=self._auth()
        )
        shared = _maybe(self._top, *scratch, "merge-base", head, "refs/base")
        return Revision(
            shared or _text(self._top, *scratch, "rev-parse", "refs/base^{commit}"), self._top, self._store
        )

    def exactly(self, ref: str) -> Revision:
        if sha := self._resolve(ref):
            (self._store / "objects/info/alternates").write_text(self._objects + "\n")
            return Revision(sha, self._top, self._store)
        self._fetch([f"{ref}:refs/base"], 1)
        return Revision(
            _text(self._top, "--git-dir", self._store, "rev-parse", "refs/base"), self._top, self._store
        )

    def parents(self) -> list[str]:
        """Of HEAD. A shallow checkout hides them from every command but this one."""
        header = _text(self._top, "cat-file", "commit", "HEAD").partition("\n\n")[0]
        return [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]

    def _missing(self, ref: str, error: NoRevision) -> NoRevision:
        if not isinstance(error, NoSuchRevision):
            return NoRevision(f"there is no revision {ref!r} here, and fetching it failed: {error}")
        known = ask_git(self._top, "for-each-ref", "--format=%(refname:short)").split()
        return NoSuchRevision(f"there is no revision {ref!r}{suggest(ref, known)}")

    def _resolve(self, ref: str) -> str | None:
        return _maybe(self._top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def _url(self) -> str:
        return _text(self._top, "remote", "get-url", "origin")

    def _fetch(self, refs: Sequence[str], depth: int) -> None:
        fetch = ("fetch", "--quiet", "--no-tags", f"--depth={depth}", "--", self._url(), *refs)
        _git(self._top, "--git-dir", self._store, *fetch, env=self._auth())

    def _auth(self) -> dict[str, str]:
        """In the environment, so that the token is in no file and on no command line."""
        if self._token is None:
            return {}
        server, token = self._token
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        at = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        return {
            "GIT_CONFIG_COUNT": str(at + 1),
            f"GIT_CONFIG_KEY_{at}": f"http.{server}/.extraheader",
            f"GIT_CONFIG_VALUE_{at}": f"Authorization: basic {basic}",
        }


def _git(folder: Path, *args: str | Path, input: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    environment = {**inherited, **_SET, **(env or {})}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *args], input=input, env=environment, capture_output=True, timeout=_SECONDS
        )
    except FileNotFoundError:
        raise NoRevision("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise NoRevision(f"git did not finish within {_SECONDS} s") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip() or "nothing"
        raise (NoSuchRevision if _ABSENT.search(said) else NoRevision)(f"git says: {said.splitlines()[0]}")
    return done.stdout


def _text(folder: Path, *args: str | Path, env: dict[str, str] | None = None) -> str:
    return os.fsdecode(_git(folder, *args, env=env)).strip()


def ask_git(folder: Path, *args: str) -> str:
    """What git prints, or nothing where it fails or is absent."""
    return _maybe(folder, *args) or ""


def _maybe(folder: Path, *args: str | Path, env: dict[str, str] | None = None) -> str | None:
    try:
        return _text(folder, *args, env=env)
    except NoRevision:
        return None
