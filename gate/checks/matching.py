"""Says whether a JSON value is what a pattern expects.

A plain value expects an equal one, and an object or a list expects just those members, each a pattern
in turn. An object whose keys start with `$` holds matchers, all of which must accept the value.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

from gate.checks.pairing import best_pairing
from gate.checks.prose import fold, loose
from gate.checks.values import as_number, is_number, search, validate_regex
from gate.text import quote, suggest

# Stands for a key that is not there, which is not the same as null.
MISSING: Any = object()


class Difference(NamedTuple):
    place: tuple[str | int, ...]
    # Completes a sentence that starts with the place.
    what: str

    def __str__(self) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return f"{place.removeprefix('.') or 'the value'} {self.what}"


def mismatch(expected: Any, actual: Any) -> str | None:
    """How the value differs from a validated pattern. A regex that runs too long raises TimeoutError."""
    found = difference(expected, actual)
    return None if found is None else str(found)


def difference(expected: Any, actual: Any) -> Difference | None:
    if has_matchers(expected):
        return _matchers(expected, actual)
    if isinstance(expected, dict) and isinstance(actual, dict):
        extra = (Difference((key,), "is not expected") for key in actual if key not in expected)
        return _members(expected, actual) or next(extra, None)
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return _members(dict(enumerate(expected)), dict(enumerate(actual)))
    return None if _equal(expected, actual) else _differs(expected, actual)


def validate_pattern(expected: Any) -> None:
    """Raises ValueError if the pattern is malformed, or would accept anything."""
    if not has_matchers(expected):
        for member in _inside(expected):
            validate_pattern(member)
        return
    for name, operand in expected.items():
        if not name.startswith("$"):
            raise ValueError(f"{name!r} stands beside matchers; put plain keys inside $subset or $equals")
        if name not in _MATCHERS:
            raise ValueError(f"unknown matcher {name!r}{suggest(name, _MATCHERS)}")
        if not _MATCHERS[name].takes(operand):
            raise ValueError(f"{name} takes {_MATCHERS[name].operand}, not {quote(operand, 60)}")
        if name == "$regex":
            validate_regex(operand)
        elif name != "$equals":
            validate_pattern(operand)
    _validate_together(expected)


def _validate_together(matchers: dict[str, Any]) -> None:
    if ("$near" in matchers) != ("$tolerance" in matchers):
        raise ValueError("$near and $tolerance go together")
    if matchers.get("$min", float("-inf")) > matchers.get("$max", float("inf")):
        raise ValueError("$min is above $max")
    if len(matchers) > 1 and matchers.keys() & {"$optional", "$absent"}:
        raise ValueError("$optional and $absent stand alone; put other matchers inside $optional")
    if _takes_any_value(matchers) and difference(matchers, MISSING) is None:
        raise ValueError("this accepts any value or none, so it cannot fail; leave it out")


def _takes_any_value(pattern: Any) -> bool:
    if not has_matchers(pattern):
        return False
    choices = {"$optional": [pattern.get("$optional")], "$any_of": pattern.get("$any_of")}
    return all(name == "$present" or any(map(_takes_any_value, choices.get(name, []))) for name in pattern)


def literal(args: dict[str, Any]) -> dict[str, Any]:
    """The pattern for just these values, none of which is read as a matcher."""
    return {key: {"$equals": value} if '"$' in json.dumps(value) else value for key, value in args.items()}


def has_matchers(pattern: Any) -> bool:
    return isinstance(pattern, dict) and any(key.startswith("$") for key in pattern)


def _inside(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _equal(expected: Any, actual: Any) -> bool:
    if is_number(expected):
        return (type(actual) is int and expected == actual) or as_number(expected) == as_number(actual)
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_equal(expected[k], actual[k]) for k in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_equal, expected, actual))
    return type(expected) is type(actual) and expected == actual


def _differs(expected: Any, actual: Any) -> Difference:
    found = "missing" if actual is MISSING else quote(actual, 80)
    return Difference((), f"is {found}; expected {quote(expected, 80)}")


def _members(expected: dict[Any, Any], actual: dict[Any, Any]) -> Difference | None:
    for key, pattern in expected.items():
        if found := difference(pattern, actual.get(key, MISSING)):
            return Difference((key, *found.place), found.what)
    return None


def _matchers(expected: dict[str, Any], actual: Any) -> Difference | None:
    for name, operand in expected.items():
        if name == "$optional":
            return None if actual is MISSING else difference(operand, actual)
        if name == "$subset" and isinstance(actual, dict):
            if found := _members(operand, actual):
                return found
        elif not _MATCHERS[name].accepts(
            (operand, expected["$tolerance"]) if name == "$near" else operand, actual
        ):
            return _differs(expected, actual)
    return None


def _fits(expected: Any, actual: Any) -> bool:
    return difference(expected, actual) is None


def _text(value: Any) -> str | None:
    """Models write an id as a number or as text, as they please."""
    return value if isinstance(value, str) else json.dumps(value) if is_number(value) else None


def _on_text(test: Callable[[Any, str], object]) -> Callable[[Any, Any], bool]:
    return lambda operand, value: (text := _text(value)) is not None and bool(test(operand, text))


def _on_number(test: Callable[[Any, Decimal], bool]) -> Callable[[Any, Any], bool]:
    return lambda operand, value: (number := as_number(value)) is not None and test(operand, number)


def _contains(part: Any, value: Any) -> bool:
    if isinstance(value, list):
        return any(_fits(part, item) for item in value)
    wanted, text = _text(part), _text(value)
    return wanted is not None and text is not None and fold(wanted) in fold(text)


def _any_order(patterns: list[Any], value: Any) -> bool:
    if not isinstance(value, list) or len(value) != len(patterns):
        return False
    options = [[at for at, item in enumerate(value) if _fits(pattern, item)] for pattern in patterns]
    return len(best_pairing(options)) == len(patterns)


def _near(bounds: tuple[float, float], number: Decimal) -> bool:
    centre, tolerance = (Decimal(str(bound)) for bound in bounds)
    return centre - tolerance <= number <= centre + tolerance


class _Matcher(NamedTuple):
    operand: str
    takes: Callable[[Any], object]
    accepts: Callable[[Any, Any], bool] = lambda operand, value: True


def _filled_list(operand: Any) -> bool:
    return isinstance(operand, list) and bool(operand)


def _filled_text(operand: Any) -> bool:
    return isinstance(operand, str) and bool(operand.strip())


_MATCHERS = {
    "$equals": _Matcher("any value", lambda _: True, _equal),
    "$any_of": _Matcher("a list of choices", _filled_list, lambda ps, v: any(_fits(p, v) for p in ps)),
    "$optional": _Matcher("a pattern", lambda _: True),
    "$present": _Matcher("true", lambda operand: operand is True, lambda _, value: value is not MISSING),
    "$absent": _Matcher("true", lambda operand: operand is True, lambda _, value: value is MISSING),
    "$regex": _Matcher("a regular expression", _filled_text, _on_text(search)),
    "$contains": _Matcher(
        "text, or a list's item", lambda part: _text(part) is None or _filled_text(str(part)), _contains
    ),
    "$loose": _Matcher("text", _filled_text, _on_text(lambda wanted, text: loose(wanted) == loose(text))),
    "$near": _Matcher("a number", is_number, _on_number(_near)),
    "$tolerance": _Matcher("a number, 0 or more", lambda operand: is_number(operand) and operand >= 0),
    "$min": _Matcher("a number", is_number, _on_number(lambda low, number: number >= Decimal(str(low)))),
    "$max": _Matcher("a number", is_number, _on_number(lambda high, number: number <= Decimal(str(high)))),
    "$subset": _Matcher(
        "an object with plain keys",
        lambda operand: isinstance(operand, dict) and not has_matchers(operand),
        lambda _, value: isinstance(value, dict),
    ),
    "$any_order": _Matcher("a list of items", _filled_list, _any_order),
}


def named_pattern(args: dict[str, Any]) -> dict[str, Any]:
    """For a call's arguments, where those that are not named are free."""
    return args if has_matchers(args) else {"$subset": args}
