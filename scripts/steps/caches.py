"""Keys for caches that grow. GitHub's entries cannot change, so a key ends in what the entry holds."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    name: str
    folder: Path
    # Patterns within the folder: what is kept, and the files that are named after their content.
    kept: list[str]
    entries: str
    # The first is this job's own, and the rest are fallbacks.
    prefixes: list[str]
    is_saved: bool = True

    def fingerprint(self) -> str | None:
        # The agent can write here, and a link would have the runner's own files uploaded.
        if self.folder.is_symlink():
            return None
        found = (path for path in self.folder.glob(self.entries) if "-partial" not in path.name)
        names = sorted(str(path.relative_to(self.folder)) for path in found if path.is_file())
        return digest(*names) if names else None

    def to_restore(self) -> dict[str, str]:
        return {
            f"{self.name}-path": "\n".join(str(self.folder / pattern) for pattern in self.kept),
            f"{self.name}-key": self.prefixes[0],
            f"{self.name}-prefixes": "\n".join(self.prefixes),
        }

    def to_save(self, restored: str | None) -> dict[str, str]:
        """No key, and so no upload, unless the run changed something."""
        now = self.fingerprint()
        return (
            {f"{self.name}-key": self.prefixes[0] + now} if self.is_saved and now and now != restored else {}
        )
