"""Small changes to the solution. Each should cost points, unless it is another right answer."""

import ast
import copy
import difflib
from collections.abc import Iterator
from dataclasses import dataclass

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
_PAIRS = [("sum", "mean"), ("max", "min"), ("maximum", "minimum"), ("argmax", "argmin")]
_PAIRS += [("zeros", "ones"), ("zeros_like", "ones_like"), ("any", "all"), ("log", "log2")]
_NAMES = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}


@dataclass(frozen=True)
class Mutant:
    function: str  # the top-level function or class that was changed
    old: str
    new: str
    source: str  # of the whole solution


def mutants_of(solution: str) -> list[Mutant]:
    tree = ast.parse(solution)
    original = ast.unparse(tree)
    found: dict[str, Mutant] = {}
    for definition in tree.body:
        if not isinstance(definition, ast.FunctionDef | ast.ClassDef):
            continue
        for node in list(_code_in(definition)):
            for changed in _changes(node):
                # deepcopy takes the replacement for a copy that it has already made.
                source = ast.unparse(copy.deepcopy(tree, {id(node): changed}))
                if source != original:
                    found.setdefault(
                        source, Mutant(definition.name, *_diff(original, source), source)
                    )
    return list(found.values())


def _code_in(node: ast.AST) -> Iterator[ast.AST]:
    """Signatures are the stub's, and so not the student's to get wrong."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    for child in children:
        yield child
        yield from _code_in(child)


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def but(**fields: object) -> ast.AST:
        changed = copy.copy(node)
        vars(changed).update(fields)
        return changed

    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (but(op=other()) for other in _OPERATORS.get(type(node.op), ()))
    match node:
        case ast.BinOp(left=left, right=right):
            yield from (left, right)
        case ast.AugAssign():
            yield ast.Pass()
        case ast.UnaryOp(op=ast.USub() | ast.Not() | ast.Invert(), operand=operand):
            yield operand
        case ast.Compare(ops=[first, *rest]):
            yield from (but(ops=[other(), *rest]) for other in _OPERATORS.get(type(first), ()))
        case ast.Constant(value=bool(value)):
            yield but(value=not value)
        case ast.Constant(value=int(number) | float(number)):
            yield but(value=number + 1)
            if number:
                yield but(value=number - 1 if isinstance(number, int) else number / 2)
        case ast.Attribute(attr="T", value=matrix):
            yield matrix
        case ast.Attribute(attr=name) if name in _NAMES:
            yield but(attr=_NAMES[name])
        case ast.Call(keywords=keywords) if any(each.arg == "axis" for each in keywords):
            yield but(keywords=[each for each in keywords if each.arg != "axis"])
        case ast.Call(func=ast.Name(id="max" | "min" as name)):
            yield but(func=ast.Name(_NAMES[name]))


def _diff(before: str, after: str) -> tuple[str, str]:
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=0))[2:]
    old, new = (" ".join(line[1:].strip() for line in lines if line[0] == sign) for sign in "-+")
    return old, new
