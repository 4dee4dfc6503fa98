"""Reads the text files that users keep."""

from pathlib import Path

from gate.errors import BadInput

MAX_BYTES = 256 << 20


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            # A pipe has no size until it is read.
            size = path.stat().st_size
            if size > limit or len(data := file.read(-1 if size else limit + 1)) > limit:
                raise BadInput(f"{path} is larger than the limit of {limit >> 20} MB. Split it.")
            return decode(data, str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
