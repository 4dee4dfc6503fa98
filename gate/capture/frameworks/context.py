"""Makes the object that an agent takes as its deps or context, from the data in a case."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from contextlib import suppress
from typing import Any, NoReturn

from ..channel import Unusable


class Missing:
    """A part that no data was given for, such as a database. Most runs never touch it."""

    def __init__(self, path: str) -> None:
        self.__dict__["_path"] = path

    def __repr__(self) -> str:
        return f"<{self._path} was not given>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._needed()

    def _needed(self, *_: Any, **__: Any) -> NoReturn:
        raise Unusable(
            f"The agent uses {self._path}, which was not given. Give it in gate.toml or in the case. "
            'For what is not data, name a function that makes it all: context = "module:function".'
        )

    __str__ = __format__ = __bool__ = __call__ = __getitem__ = __iter__ = __contains__ = _needed
    __eq__ = __lt__ = __gt__ = __int__ = __float__ = __add__ = __radd__ = __hash__ = _needed
    __enter__ = __exit__ = __aenter__ = __aexit__ = __len__ = _needed


def build(kind: Any, data: Any, path: str = "context") -> Any:
    """`data` stays as it is where it is no plain data, or no type is declared."""
    if kind in (None, type(None), object, Any) or not isinstance(
        data, (dict, list, str, int, float, type(None))
    ):
        return data
    if isinstance(data, (dict, type(None))) and (fields := _fields(kind)) is not None:
        given = data or {}
        if unknown := sorted(given.keys() - fields.keys()):
            raise Unusable(f"{path} has no field {unknown[0]!r}. Its fields are: {', '.join(fields)}.")
        values = {
            name: build(inner, given.get(name), f"{path}.{name}")
            for name, (inner, required) in fields.items()
            if required or name in given
        }
        return _made(kind, values)
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(data)
    except PydanticUserError:
        return Missing(path) if data is None else data
    except ValidationError as error:
        if data is None:
            return {} if dict in (kind, typing.get_origin(kind)) else Missing(path)
        raise Unusable(f"{path} does not fit the agent's type: {error.errors()[0]['msg']}.") from None


def _fields(kind: Any) -> dict[str, tuple[Any, bool]] | None:
    """Each field's type, and whether it is required."""
    if inspect.isclass(kind) and hasattr(kind, "model_fields"):
        return {name: (field.annotation, field.is_required()) for name, field in kind.model_fields.items()}
    if not (inspect.isclass(kind) and dataclasses.is_dataclass(kind)):
        return None
    hints: dict[str, Any] = {}
    with suppress(NameError, TypeError):
        hints = typing.get_type_hints(kind)
    taken = inspect.signature(kind).parameters.values()
    return {each.name: (hints.get(each.name, Missing), each.default is each.empty) for each in taken}


def _made(kind: Any, values: dict[str, Any]) -> Any:
    if not hasattr(kind, "model_construct"):
        return kind(**values)
    # Validating a part that is missing would count as using it.
    if Missing in map(type, values.values()):
        return kind.model_construct(**values)
    from pydantic import ValidationError

    try:
        return kind(**values)
    except ValidationError:
        return kind.model_construct(**values)
