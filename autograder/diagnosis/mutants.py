"""Small changes to a right answer: the audit grades them, and the diagnosis looks for them."""

import ast
import copy
import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_KINDS: dict[type, str] = {ast.Add: "sign", ast.Sub: "sign", ast.MatMult: "product"}
_PAIRS = [("sum", "mean"), ("max", "min"), ("maximum", "minimum"), ("argmax", "argmin")]
_PAIRS += [("zeros", "ones"), ("zeros_like", "ones_like"), ("any", "all"), ("log", "log2")]
_NAMES = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}


@dataclass(frozen=True)
class Mutant:
    function: str  # the top-level function or class that was changed
    kind: str
    old: str
    new: str
    source: str  # of the whole solution


def mutants_of(solution: str, *, every_kind: bool = False) -> list[Mutant]:
    tree = ast.parse(solution)
    original = ast.unparse(tree)
    found: dict[str, Mutant] = {}
    for definition in tree.body:
        if not isinstance(definition, ast.FunctionDef | ast.ClassDef):
            continue
        for node in list(_code_in(definition)):
            for kind, changed in (
                *_changes(node),
                *(_slips_of_the_pen(node) if every_kind else ()),
            ):
                # deepcopy takes the replacement for a copy that it has already made.
                source = ast.unparse(copy.deepcopy(tree, {id(node): changed}))
                if source != original:
                    found.setdefault(
                        source, Mutant(definition.name, kind, *_diff(original, source), source)
                    )
    return list(found.values())


def _code_in(node: ast.AST) -> Iterator[ast.AST]:
    """Signatures are the stub's, and so not the student's to get wrong."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    for child in children:
        if not (isinstance(child, ast.keyword) and child.arg == "strict"):  # of zip
            yield child
            yield from _code_in(child)


def _but(node: ast.AST, **fields: object) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _changes(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        kind = _KINDS.get(type(node.op), "operator")
        yield from ((kind, _but(node, op=other())) for other in _OPERATORS.get(type(node.op), ()))
    match node:
        case ast.BinOp(left=left, right=right):
            yield from (("dropped_term", left), ("dropped_term", right))
        case ast.AugAssign():
            yield "dropped_term", ast.Pass()
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            yield "sign", operand
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            yield "comparison", operand
        case ast.Compare(ops=[first, *rest]):
            for other in _OPERATORS.get(type(first), ()):
                yield "comparison", _but(node, ops=[other(), *rest])
        case ast.Constant(value=bool(value)):
            yield "constant", _but(node, value=not value)
        case ast.Constant(value=int(number) | float(number)):
            yield "constant", _but(node, value=number + 1)
            if number:
                yield (
                    "constant",
                    _but(node, value=number - 1 if type(number) is int else number / 2),
                )
        case ast.Attribute(attr="T", value=matrix):
            yield "axis", matrix
        case ast.Attribute(attr=name) if name in _NAMES:
            yield "function", _but(node, attr=_NAMES[name])
        case ast.Call(keywords=keywords) if any(each.arg == "axis" for each in keywords):
            yield "axis", _but(node, keywords=[each for each in keywords if each.arg != "axis"])
        case ast.Call(func=ast.Name(id="max" | "min" as name)):
            yield "function", _but(node, func=ast.Name(_NAMES[name]))


def _slips_of_the_pen(node: Any) -> Iterator[tuple[str, ast.AST]]:
    """Learners make these too. The audit leaves them out, since so many change nothing."""
    match node:
        case ast.BinOp(left=left, right=right):
            for inner, side, other in ((left, "left", "right"), (right, "right", "left")):
                if isinstance(inner, ast.BinOp):  # (a + b) * c becomes a + (b * c), and so on
                    opened = isinstance(inner.op, ast.Add | ast.Sub)
                    moved = _but(node, **{side: getattr(inner, other)})
                    yield (
                        f"{'missing' if opened else 'misplaced'}_brackets",
                        _but(inner, **{other: moved}),
                    )
            if isinstance(left, ast.Call) and len(left.args) == 1:
                yield "misplaced_brackets", _but(left, args=[_but(node, left=left.args[0])])
        case ast.Call(func=ast.Attribute(attr="maximum"), args=[one, other]):
            for entries in (one, other):
                yield "largest", _but(node, func=_but(node.func, attr="max"), args=[entries])
        case ast.Call(args=[argument]):
            yield "dropped_function", argument
            if isinstance(argument, ast.BinOp):
                yield "misplaced_brackets", _but(argument, left=_but(node, args=[argument.left]))
                yield "misplaced_brackets", _but(argument, right=_but(node, args=[argument.right]))
            elif isinstance(argument, ast.UnaryOp):
                yield (
                    "misplaced_brackets",
                    _but(argument, operand=_but(node, args=[argument.operand])),
                )


def _diff(before: str, after: str) -> tuple[str, str]:
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=0))[2:]
    old, new = (" ".join(line[1:].strip() for line in lines if line[0] == sign) for sign in "-+")
    return old, new
