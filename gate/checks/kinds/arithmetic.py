"""Comparisons over the fields of a JSON answer, in decimals: 0.1 + 0.2 is 0.3."""

import ast
import decimal
import operator
from collections.abc import Callable
from copy import deepcopy
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat

from gate.checks.base import Words
from gate.checks.findings import Finding
from gate.checks.structured import JsonCheck
from gate.checks.values import as_number, is_number
from gate.text import clip, quote, suggest

MAX_LENGTH = 500
# The whole answer, for a list or for a key that is not a name.
ROOT = "_"
# The least and most arguments of each function.
FUNCTIONS = {
    **dict.fromkeys(("sum", "len", "abs", "all", "any"), (1, 1)),
    **dict.fromkeys(("min", "max"), (1, MAX_LENGTH)),
    "round": (1, 2),
}
_NODES = (
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.UnaryOp, ast.USub),
    *(ast.BoolOp, ast.And, ast.Or, ast.Not, ast.IfExp, ast.Call, ast.Constant),
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Load, ast.Store),
    *(ast.GeneratorExp, ast.ListComp, ast.comprehension),
)
# Money is rounded half up. With this many digits, only a quotient is ever rounded.
_DECIMALS = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> ast.expr:
    """Raises ValueError unless the text is a comparison that depends on the answer."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"not a valid expression ({error.msg}); write it like a + b == c") from None
    for node in ast.walk(tree):
        _validate(node)
    if not _is_claim(tree):
        raise ValueError("must be a comparison, such as subtotal + tax == total")
    return tree


def _validate(node: ast.AST) -> None:
    if not isinstance(node, _NODES):
        raise ValueError(f"{type(node).__name__} is not allowed; use + - * /, comparisons and functions")
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        if name not in FUNCTIONS:
            raise ValueError(f"unknown function {name!r}{suggest(name, FUNCTIONS)}")
        if not FUNCTIONS[name][0] <= len(node.args) <= FUNCTIONS[name][1]:
            raise ValueError(f"{name} has the wrong number of arguments")
    if isinstance(node, ast.comprehension) and not isinstance(node.target, ast.Name):
        raise ValueError("`for` takes one name")
    if isinstance(node, ast.Compare):
        sides = {ast.dump(side) for side in (node.left, *node.comparators)}
        if len(sides) == 1 or not _reads_a_field(node):
            raise ValueError(f"{ast.unparse(node)} does not depend on the answer")


def _reads_a_field(tree: ast.AST) -> bool:
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return any(isinstance(node, ast.Name) and node not in called for node in ast.walk(tree))


def _is_claim(node: ast.expr) -> bool:
    match node:
        case ast.BoolOp(values=parts):
            return all(map(_is_claim, parts))
        case ast.IfExp(body=body, orelse=otherwise):
            return _is_claim(body) and _is_claim(otherwise)
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return _is_claim(part)
        case ast.Call(func=ast.Name(id="all" | "any"), args=[ast.GeneratorExp() | ast.ListComp() as each]):
            return _is_claim(each.elt)
    return isinstance(node, ast.Compare)


class _Unusable(Exception):
    """The answer lacks what the expression needs."""

    def __init__(self, message: str, category: str = "wrong_value") -> None:
        super().__init__(message)
        self.category = category


def _expression(text: str) -> str:
    parse_expression(text)
    return text


class Arithmetic(JsonCheck):
    """The answer is JSON whose numbers add up."""

    scorer: Literal["arithmetic"]
    expressions: list[Annotated[Words, AfterValidator(_expression)]] = Field(
        min_length=1, description='Comparisons over the fields, such as "subtotal + tax == total".'
    )
    tolerance: NonNegativeFloat = Field(0, description="How far apart two numbers may be and count as equal.")

    def inspect(self, value: Any) -> Finding | None:
        with decimal.localcontext(_DECIMALS):
            calculator = _Calculator(value, Decimal(str(self.tolerance)))
            for text in self.expressions:
                try:
                    if not calculator.holds(text):
                        reason = f"{text} does not hold{calculator.evidence}"
                        return Finding("wrong_arithmetic", reason, f"{text} does not hold")
                except _Unusable as error:
                    return Finding(error.category, f"{text}: {error}", f"{text} cannot be worked out")
                except ArithmeticError:
                    reason = f"{text}: it divides by zero, or a number is out of range"
                    return Finding("wrong_value", reason, f"{text} cannot be worked out")
        return None


class _Calculator:
    def __init__(self, answer: Any, tolerance: Decimal) -> None:
        from simpleeval import EvalWithCompoundTypes  # type: ignore[import-untyped]

        self._tolerance = tolerance
        self._false: tuple[Any, Any] | None = None
        comparisons = {node: self._comparison(test) for node, test in _COMPARISONS.items()}
        self._evaluator = EvalWithCompoundTypes(_OPERATORS | comparisons, dict(_FUNCTIONS))
        # Only JSON is looked into: `order.items` is a field, never a method of Python's.
        self._evaluator.nodes |= {
            ast.Name: lambda node: answer if node.id == ROOT else _member(node, answer, node.id),
            ast.Attribute: lambda node: _member(node, self._value(node.value), node.attr),
            ast.Subscript: lambda node: _member(node, self._value(node.value), self._value(node.slice)),
            ast.Starred: lambda node: _list(self._value(node.value)),
        }

    def holds(self, text: str) -> bool:
        self._false = None
        return bool(self._evaluator.eval(text, _guarded(text)))

    @property
    def evidence(self) -> str:
        return ": " + " against ".join(map(_shown, self._false)) if self._false else ""

    def _value(self, node: ast.expr) -> Any:
        return self._evaluator._eval(node)

    def _comparison(self, test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
        def compare(left: Any, right: Any) -> bool:
            numeric = any(isinstance(side, Decimal) or is_number(side) for side in (left, right))
            numeric = numeric or None not in (as_number(left), as_number(right))
            if not numeric and test in (operator.eq, operator.ne):
                holds = test(left, right)
            else:
                gap = _number(left) - _number(right)
                holds = test(gap if abs(gap) > self._tolerance else 0, 0)
            if not holds:
                self._false = left, right
            return holds

        return compare


@lru_cache(maxsize=4096)
def _guarded(text: str) -> ast.expr:
    """Stars what each loop runs over, which must be a list: Python would loop over text as well."""
    tree = deepcopy(parse_expression(text))
    for node in ast.walk(tree):
        if isinstance(node, ast.comprehension):
            node.iter = ast.Starred(node.iter, ast.Load())
    return tree


def _member(node: ast.expr, holder: Any, key: Any) -> Any:
    if isinstance(holder, dict) and isinstance(key, str) and key in holder:
        return holder[key]
    if isinstance(holder, list) and isinstance(key, int | Decimal) and -len(holder) <= key < len(holder):
        return holder[int(key)]
    raise _Unusable(f"{ast.unparse(node)} is missing", "missing_value")


def _number(value: Any) -> Decimal:
    number = value if isinstance(value, Decimal) else as_number(value)
    if number is None:
        raise _Unusable(f"{quote(value, 60)} is not a number")
    return number


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise _Unusable(f"{quote(value, 60)} is not a list")
    return value


def _shown(value: Any) -> str:
    return clip(f"{value:f}", 30) if isinstance(value, Decimal) else quote(value, 60)


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(_number, values))


def _extreme(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def extreme(*values: Any) -> Any:
        if not (numbers := _list(values[0]) if len(values) == 1 else values):
            raise _Unusable("the list is empty")
        return function(map(_number, numbers))

    return extreme


_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _numeric(operator.add),
    ast.Sub: _numeric(operator.sub),
    ast.Mult: _numeric(operator.mul),
    ast.Div: _numeric(operator.truediv),
    ast.USub: _numeric(operator.neg),
    ast.Not: operator.not_,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda values: sum(map(_number, _list(values)), Decimal(0)),
    "len": lambda values: len(_list(values)),
    "abs": _numeric(abs),
    "round": _numeric(lambda number, places=0: round(number, int(places))),
    "min": _extreme(min),
    "max": _extreme(max),
    "all": lambda values: all(_list(values)),
    "any": lambda values: any(_list(values)),
}
