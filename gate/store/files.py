"""Reads the text files that users keep."""

from pathlib import Path

from gate.errors import BadInput

MAX_BYTES = 256 << 20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_BYTES:
                raise BadInput(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB. Split it.")
            return decode(file.read(), str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
