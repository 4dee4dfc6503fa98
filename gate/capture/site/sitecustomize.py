"""Python runs this as it starts. It leads imports from the user's repository to the trial's copy of it.

An editable install names the repository by its absolute path. GATE_MOVED lists each, with its copy.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

_MOVES = json.loads(os.environ.get("GATE_MOVED", "[]"))
_HERE = str(Path(__file__).parent)


def _moved(entry: str) -> str:
    if not entry or "-packages" in entry or entry == _HERE or entry.startswith(sys.base_prefix + "/lib"):
        return entry
    path = Path(entry).resolve()
    copies = (Path(new) / path.relative_to(old) for old, new in _MOVES if path.is_relative_to(old))
    return next((str(copy) for copy in copies if copy.exists()), entry)


class _Redirect:
    """Some installers add a finder of their own, and no folder to the path."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        others = (
            each for each in sys.meta_path[sys.meta_path.index(_Redirect) + 1 :] if hasattr(each, "find_spec")
        )
        spec = (
            None
            if path
            else next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        )
        if spec and spec.origin and spec.has_location and (origin := _moved(spec.origin)) != spec.origin:
            return importlib.util.spec_from_file_location(name, origin)
        return spec


_hooks = importlib.import_module("_gate.hooks")
sys.path[:] = [_moved(entry) for entry in sys.path if entry != _HERE]
sys.meta_path.insert(0, _Redirect)
_hooks.install()
# The environment may have such a file of its own, which this one hides.
if (_own := importlib.machinery.PathFinder.find_spec("sitecustomize")) and _own.loader:
    _own.loader.exec_module(importlib.util.module_from_spec(_own))
