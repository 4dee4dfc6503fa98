"""What a run leaves on disk: no secret, and a cache of bounded size."""

import zlib

from hypothesis import given
from hypothesis import strategies as st

from gate.masking import Secrets
from gate.text import clip
from tests.fakes.project import ORDER_CASE

SECRET = 'sk-live/9f8e"7d6c5b4a'


def test_a_secret_from_the_environment_is_in_nothing_printed_or_stored(project, ollama, tmp_path):
    project.edit("tools.py", "shipped as TRK-88213", "failed with {__import__('os').environ['SHOP_API_KEY']}")
    project.edit("agent.py", "def run(text):", "def run(text):\n    print(os.environ['SHOP_API_KEY'])")
    ran = project.run(env={"SHOP_API_KEY": SECRET})
    assert ran.code == 1
    assert "failed with ***" in ran.stdout
    stored = [path.read_bytes() for path in ran.out.iterdir()]
    cached = [zlib.decompress(path.read_bytes()) for path in tmp_path.glob("home/replies/*/*")]
    assert cached
    assert not any(b"7d6c5b4a" in data for data in [ran.output.encode(), *stored, *cached])


@given(st.integers(0, 30), st.integers(2, 60))
def test_a_secret_that_was_cut_is_masked_too(before, limit):
    secrets, text = Secrets({"TOKEN": SECRET}), "x" * before + SECRET + " end"
    assert SECRET[:8] not in secrets.mask(clip(text, limit))
    assert SECRET[-8:] not in secrets.mask(text[limit:])


def test_only_secrets_are_masked():
    env = {"DB": "postgres://app:hunter2hunter2@db/x", "KEYBOARD": "dvorak-intl", "TOKEN_FILE": "/run/token"}
    env |= {"OPENAI_API_KEY": "ollama", "GIT_AUTHOR_NAME": "Some Person"}
    masked = [Secrets(env).mask(value) for value in env.values()]
    assert masked == ["postgres://app:***@db/x", *list(env.values())[1:]]


def test_the_cache_keeps_the_replies_used_last_and_other_peoples_files(project, ollama, tmp_path):
    mine = tmp_path / "cache/ab/notes.txt"
    mine.parent.mkdir(parents=True)
    mine.write_text("x" * 200_000)
    options = ("--cache-dir", tmp_path / "cache", "--cache-size", 0.1)
    project.run(*options, "--runs", 30)
    project.dataset({**ORDER_CASE, "id": "later"})
    project.run(*options)
    assert mine.exists()
    assert sum(path.stat().st_blocks * 512 for path in tmp_path.glob("cache/*/*") if path != mine) <= 100_000
    assert project.run(*options).result["cost"]["model_calls"] == 0
