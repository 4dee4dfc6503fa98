"""Where one lane's trials run: a copy of the agent's folder, put back before each of them."""

import asyncio
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir

from gate.capture import worker
from gate.console import say
from gate.store.checkout import Checkout
from gate.store.mirror import Mirror

_SITE = Path(worker.__file__).with_name("site")
_SLOW_COPY_SECONDS = 5


class Workspace:
    def __init__(
        self, side: Checkout, without: set[Path], read_only: Sequence[str], also: Sequence[Path] = ()
    ) -> None:
        """`side` leads from the user's repository to the files to copy. `also` are other copies of those."""
        self._side = side
        self._scratch = Path(gettempdir()).resolve() / f"gate-{token_hex(8)}"
        self._source, top = side.place(Path.cwd()), self._scratch / "files" / side.head.name
        self.root = top / self._source.relative_to(side.base)
        self._checkout = Checkout(side.head, top, (Path.cwd().resolve(), self.root))
        self._moves = [*self._checkout.moves, *((folder, top) for folder in also)]
        self.redirect = self._checkout.redirect
        linked = {self._source / name for name in read_only}
        self._mirror = Mirror(self.root, side.head, {*without, self._scratch}, linked)

    async def reset(self) -> None:
        """The first time, this makes the copy. Meanwhile the other lanes' proxies have to go on answering."""
        if self._scratch.exists():
            return self._mirror.reset()
        self._scratch.mkdir(mode=0o700)
        advice = "Copying this folder for the trials is slow. Name data that is only read in --read-only."
        slow = asyncio.get_running_loop().call_later(_SLOW_COPY_SECONDS, say, advice)
        try:
            await asyncio.to_thread(self._mirror.fill, self._source)
        finally:
            slow.cancel()
        # What lies around the folder is only linked, as far as the repository's own neighbours.
        around = dict(zip(self.root.parents, self._source.parents, strict=False))
        around[self._checkout.base.parent] = self._side.head.parent
        for copy in (each for each in around if each.is_relative_to(self._checkout.base.parent)):
            for source in around[copy].iterdir() if os.access(around[copy], os.R_OK) else []:
                if not os.path.lexists(copy / source.name):
                    (copy / source.name).symlink_to(source)
        return None

    def keep(self) -> None:
        """What the agent wrote as it was imported is there for every trial."""
        self._mirror.keep(self._scratch / "imported")

    def written(self) -> list[str]:
        return [str(Path(path).relative_to(self.root)) for path in self._mirror.changed()]

    def shown(self, text: str) -> str:
        """With the paths that the user knows."""
        return text.replace(str(self.root), str(Path.cwd()))

    def environment(self, env: dict[str, str]) -> dict[str, str]:
        paths = [self.redirect(entry) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
        if self._side.base != self._side.head:
            # An installed copy of the project is the head's, so the base's sources have to come before it.
            paths += [str(each) for each in (self.root / "src", self.root)]
        own = {"PYTHONPATH": os.pathsep.join([str(_SITE), *paths]), "PWD": str(self.root)}
        own["GATE_MOVED"] = json.dumps(self._moves, default=str)
        # `uv run` would install the copy into the user's environment.
        return env | own | ({"UV_NO_SYNC": "1"} if (self._source / ".venv").exists() else {})

    def close(self) -> None:
        self._mirror.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
