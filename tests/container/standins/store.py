"""Stands in for GitHub's cache and artifact stores, in the folder $STORE. Hard links spare the copying."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

given, store = json.loads(os.environ["GIVEN"]), Path(os.environ["STORE"])
SCOPE = os.environ.get("CACHE_SCOPE", "main")


def link(*arguments):
    subprocess.run(["cp", "-alf", *arguments], cwd="/", check=True)


def restore():
    if given["key"].startswith("gate-models-") and (seed := os.environ.get("SEED_MODELS")):
        models = Path(given["path"].splitlines()[0])
        models.parent.mkdir(parents=True)
        subprocess.run(["cp", "-r", "--reflink=auto", seed, models], check=True)
    entries = sorted((store / "caches").iterdir(), key=os.path.getmtime, reverse=True)
    # As on GitHub, an entry answers only to the paths that it was saved with.
    entries = [entry for entry in entries if (entry / "path").read_text() == given["path"]]
    # Every key is tried on the pull request before any is on the default branch.
    for scope, prefix in product((SCOPE, "main"), [given["key"], *given.get("restore-keys", "").split()]):
        readable = (entry for entry in entries if (entry / "scope").read_text() == scope)
        if entry := next((entry for entry in readable if entry.name.startswith(prefix)), None):
            for name in json.loads((entry / "names").read_text()):
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                link(f"{entry}/files{name}", Path(name).parent)
            with Path(os.environ["GITHUB_OUTPUT"]).open("a") as output:
                print(f"hit={str(entry.name == given['key']).lower()}", file=output)
            return


def save():
    entry = store / "caches" / given["key"]
    if not entry.exists():
        names = [str(path) for pattern in given["path"].splitlines() for path in Path("/").glob(pattern[1:])]
        (entry / "files").mkdir(parents=True)
        link("--parents", *names, entry / "files")
        (entry / "names").write_text(json.dumps(names))
        (entry / "path").write_text(given["path"])
        (entry / "scope").write_text(SCOPE)


def upload():
    if os.environ.get("STORE_IS_FULL"):
        sys.exit("The artifact store is full.")
    subprocess.run(["rm", "-rf", store / "artifacts" / given["name"]], check=True)
    link(given["path"], store / "artifacts" / given["name"])


def download():
    found = list((store / "artifacts").glob(given.get("name") or given["pattern"]))
    # A pattern may match nothing, and then not even the folder is made.
    if given.get("name") and not found:
        sys.exit("Artifact not found.")
    for artifact in found:
        # One artifact alone gets no folder of its own.
        folder = Path(given["path"], artifact.name if len(found) > 1 else "")
        folder.mkdir(parents=True, exist_ok=True)
        link(f"{artifact}/.", folder)


{"restore": restore, "save": save, "upload": upload, "download": download}[sys.argv[1]]()
