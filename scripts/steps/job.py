"""The action's inputs, and the folders, names and arguments that follow from them."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from caches import Cache, digest

from gate.errors import BadInput

_SINGLE = (
    *("agent", "agent-cmd", "agent-url", "base", "baseline", "cache-size", "dataset", "jobs", "judge-model"),
    *("judge-url", "min-pass-rate", "openai-url", "python", "runs", "shard", "time-budget", "timeout"),
    *("search-time", "setup", "user-model"),
)
_ONE_A_LINE = {"model": "model", "hosted": "hosted", "ollama-url": "ollama-url", "tags": "tag"}


class Job:
    def __init__(self, inputs: str) -> None:
        # The runner takes an input's name in any case, and passes it on as it was typed.
        self.inputs = {name.lower(): str(value or "").strip() for name, value in json.loads(inputs).items()}
        os.environ["GITHUB_TOKEN"] = self.inputs.pop("github-token")
        self.mode = self._one_of("mode", "run", "merge", "comment")
        self.runtime = self._one_of("runtime", "container", "runner")
        self.setup = self.inputs["setup"] if self.mode == "run" else ""
        self.passed = self.inputs["pass-env"].split()
        if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in self.passed):
            raise BadInput("pass-env takes names only. Set the values under the step's env.")

        self.workspace = Path(os.environ["GITHUB_WORKSPACE"]).resolve()
        self.directory = (self.workspace / self.inputs["working-directory"]).resolve()
        if not (self.directory.is_dir() and self.directory.is_relative_to(self.workspace)):
            raise BadInput("working-directory is not a folder of the workspace. Check out the code first.")
        os.chdir(self.directory)
        self._config = _config()
        self.name = str(self._setting("name") or "gate")
        self.out = (self.directory / str(self._setting("out") or "gate-report")).resolve()
        if not self.out.is_relative_to(self.workspace):
            raise BadInput("out has to be a folder inside the workspace.")

        self.temp = Path(os.environ["RUNNER_TEMP"])
        # The container sees `shared`, and not the rest of `own`.
        self.own = self.temp / "agent-regression-gate"
        self.shared = self.own / "shared"
        self.shared.mkdir(parents=True, exist_ok=True)
        self._label = re.sub(r"[^\w.-]", "_", self.name)
        self._shard = "-of-".join(re.findall(r"[0-9]+", str(self._setting("shard") or "")))
        self._identity = digest(self.name, self.directory.relative_to(self.workspace))
        models = [self._setting(name) for name in ("model", "judge-model")]
        models += filter(None, [self._setting("user-model")])
        builtin = self._config.get("builtin")
        models.append(builtin.get("model") if isinstance(builtin, dict) else None)
        self.home = self.shared / f"gate-models-{digest(self.runtime, os.uname().machine, *models)}"
        self.replies = self.shared / f"gate-replies-{self._identity}"
        self.history = self.shared / f"gate-history-{self._identity}"
        self.downloads = self.shared / f"{self.mode}-{self._identity}"

    def arguments(self) -> list[str | Path]:
        """Paths stay paths, for the runtime to place."""
        if self.mode == "comment":
            return ["comment", self.downloads, f"--name={self.name}"]
        both = [f"--name={self.name}"] if self.inputs["name"] else []
        both.append(f"--out={os.path.relpath(self.out)}")
        if self.mode == "merge":
            self.downloads.mkdir(exist_ok=True)
            return ["merge", self.downloads, *both]
        flags = [f"--{name}={self.inputs[name]}" for name in _SINGLE if self.inputs[name]]
        for name, flag in _ONE_A_LINE.items():
            flags += [f"--{flag}={line.strip()}" for line in self.inputs[name].splitlines() if line.strip()]
        return ["run", *flags, *both]

    def artifacts(self) -> dict[str, object]:
        report, shard = f"gate-report-{self._label}", f"gate-shard-{self._label}@"
        return {
            "artifact": shard + self._shard if self._shard and self.mode == "run" else report,
            "shards": f"{shard}*",
            "downloads": self.downloads,
        }

    def caches(self) -> list[Cache]:
        if self.mode == "comment":
            return []
        # A pull request never saves the branch's history. Its own is apart, so that it hides no newer one.
        is_pull = os.environ.get("GITHUB_EVENT_NAME") == "pull_request"
        histories = [
            Cache(
                f"{part}-history",
                self.history / part,
                ["*"],
                "*.json",
                [f"{self.history.name}-{part}-"],
                is_saved,
            )
            for part, is_saved in ([("branch", False), ("pull", True)] if is_pull else [("branch", True)])
        ]
        if self.mode == "merge":
            return histories
        # GitHub tries every prefix on the pull request before any on the default branch. One that matched
        # other shards would prefer a neighbour's replies there to this shard's own here.
        prefixes = [f"{self.replies.name}-{part}-" for part in (self._shard, "whole") if part]
        caches = [*histories, Cache("replies", self.replies, ["*"], "*/*", prefixes)]
        if not self._setting("ollama-url"):
            kept = ["models", "ollama-*"]
            caches.append(Cache("models", self.home, kept, "models/*/**/*", [f"{self.home.name}-"]))
        # The agent can write to these, so they are kept only where no other branch reads them.
        if is_pull:
            prefix = f"gate-base-{digest(self.home.name, self._identity)}-"
            caches.append(Cache("base", self.home / "environments", ["*"], "*/ready", [prefix]))
        return caches

    def _setting(self, name: str) -> Any:
        key = name.replace("-", "_")
        return self.inputs[name] or os.environ.get(f"GATE_{key.upper()}") or self._config.get(key)

    def _one_of(self, name: str, *choices: str) -> str:
        """The first is the default, which the runner does not apply to an input that is given but empty."""
        if (chosen := self.inputs[name] or choices[0]) not in choices:
            raise BadInput(f"{name} is {chosen!r}. Choose from: {', '.join(choices)}.")
        return chosen


def _config() -> dict[str, Any]:
    """If the file is broken, the gate says how, in the comment."""
    try:
        return tomllib.loads(Path("gate.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
