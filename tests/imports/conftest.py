import json

import pytest
from click.testing import CliRunner

from gate.cli import main


@pytest.fixture
def convert(tmp_path, monkeypatch):
    """Writes the files, and gives the cases and the messages of a dry run on the first."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def run(files, *flags):
        for name, content in files.items():
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            (tmp_path / "project" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        # The subcommand alone, since the group would install signal handlers in this process.
        command = main.get_command(None, "import")
        ran = CliRunner().invoke(command, [next(iter(files)), "--dry-run", *flags])
        assert ran.exception is None or str(ran.exception).startswith("Nothing could be imported.")
        return [json.loads(line) for line in ran.stdout.splitlines()], ran.stderr

    return run
