"""The kinds of check, one in each file. A file that is added here is found, documented and scored."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Annotated, Any, Union

from pydantic import Discriminator, Tag

from gate.checks.base import Check
from gate.text import snake


def _scorer(check: Any) -> str | None:
    if isinstance(check, dict):
        name = check.get("scorer") or next((check[key] for key in check if snake(key) == "scorer"), None)
    else:
        name = getattr(check, "scorer", None)
    return snake(name) if isinstance(name, str) else None


def _defined_in(name: str) -> type[Check]:
    module = importlib.import_module(f"{__name__}.{name}")
    classes = (each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Check))
    return next(each for each in classes if each.__module__ == module.__name__)


# By the name that a dataset gives as "scorer", which is also the file's.
KINDS = {module.name: _defined_in(module.name) for module in pkgutil.iter_modules(__path__)}

if TYPE_CHECKING:
    AnyCheck = Check
else:
    _TAGGED = tuple(Annotated[kind, Tag(name)] for name, kind in KINDS.items())
    AnyCheck = Annotated[Union[_TAGGED], Discriminator(_scorer)]  # noqa: UP007 (the members are not known here)
