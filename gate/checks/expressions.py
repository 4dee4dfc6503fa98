"""The small language of arithmetic checks: comparisons over a JSON answer's fields."""

import ast
from functools import lru_cache

from gate.text import suggest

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
