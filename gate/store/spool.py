"""Groups more items than memory holds."""

import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Items wait in a file with no name, which only this process can read or write."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._places: dict[str, list[int]] = {}
        self._size = 0

    def add(self, key: str, item: T) -> None:
        self._places.setdefault(key, []).append(self._size)
        self._size += self._file.write(pickle.dumps(item))

    def groups(self) -> Iterator[list[T]]:
        """In the order in which their keys came."""
        for places in self._places.values():
            yield [self._load(place) for place in places]

    def close(self) -> None:
        self._file.close()

    def _load(self, place: int) -> T:
        self._file.seek(place)
        item: T = pickle.load(self._file)
        return item
