"""The container's entry point: become the owner of the mounted repository, then become `gate`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def become_owner() -> None:
    """Leave no root-owned file behind. Under a rootless engine, root already is the user."""
    owner = Path.cwd().stat()
    if os.getuid() != 0 or owner.st_uid == 0:
        return
    # An engine creates volumes as root. A read-only one cannot change hands, and need not.
    subprocess.run(["chown", "-Rf", f"{owner.st_uid}:{owner.st_gid}", "/cache"], check=False)
    os.setgroups([])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)


def main(arguments: list[str]) -> None:
    become_owner()
    # The user has no entry in the image's /etc/passwd, so libraries fall back on these.
    os.environ.setdefault("USER", "gate")
    if not os.access(os.environ.get("HOME", ""), os.W_OK) or Path.home() == Path.cwd():
        os.environ["HOME"] = tempfile.mkdtemp(prefix="home-")
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments = ["run", *arguments]
    os.execvp("gate", ["gate", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
