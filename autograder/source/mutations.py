"""Mutation operators: small changes to a syntax tree, each with a kind, such as "sign".

The audit applies them to a right answer, to prove that the checks notice each change. `repairs`
tries them, and more, on a wrong one. It also has the words for each kind.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Replacement = ast.AST | list[ast.stmt]


class Mutation(NamedTuple):
    """One node of a syntax tree, and what takes its place."""

    kind: str
    node: ast.AST
    replacement: Replacement
    line: int = 0  # the one to point to, if that is not the node's first


class Mutator:
    """A syntax tree that can be copied with some of its nodes replaced."""

    def __init__(self, tree: ast.AST) -> None:
        self._tree = tree
        self._parents = {
            child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)
        }

    def apply(self, mutation: Mutation) -> Any:
        """The tree with this mutation."""
        return self.replace({mutation.node: mutation.replacement})

    def replace(self, new: Mapping[Any, Replacement]) -> Any:
        """The tree with these replacements. Only the nodes above them are copied, for speed."""
        above = set()
        for node, replacement in new.items():
            for each in _as_list(replacement):
                _locate(each, node)
            while node := self._parents.get(node):
                above.add(node)

        def copied(value: Any) -> Any:
            if isinstance(value, list):
                return [each for old in value for each in _as_list(copied(old))]
            if value in new or value not in above:
                return new.get(value, value)
            return copy_with(value, **{name: copied(old) for name, old in ast.iter_fields(value)})

        return copied(self._tree)


def _as_list(replacement: Replacement) -> list[Any]:
    return replacement if isinstance(replacement, list) else [replacement]


def _locate(new: ast.AST, old: ast.AST) -> None:
    """Give new nodes the position of the one that they replace, as `compile` requires."""
    for each in ast.walk(new):
        if not hasattr(each, "lineno"):
            ast.copy_location(each, old)


# What each operator is changed into.
OPERATORS: dict[type, list[type]] = {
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
_KIND_OF_OPERATOR: dict[type, str] = {ast.Add: "sign", ast.Sub: "sign", ast.MatMult: "product"}
_SIMILAR_FUNCTIONS = (
    ("sum", "mean"),
    ("max", "min"),
    ("maximum", "minimum"),
    ("argmax", "argmin"),
    ("zeros", "ones"),
    ("zeros_like", "ones_like"),
    ("any", "all"),
    ("log", "log2"),
)
OTHER_FUNCTION = dict(_SIMILAR_FUNCTIONS) | {second: first for first, second in _SIMILAR_FUNCTIONS}


def mutations_in(definition: ast.AST) -> Iterator[Mutation]:
    """Every change of an operator, a term, a constant, an axis or a function."""
    for node in code_in(definition):
        for kind, replacement in _replacements(node):
            yield Mutation(kind, node, replacement)


def code_in(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that a student writes. Signatures are the stub's, and so are left out."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    for child in children:
        if not (isinstance(child, ast.keyword) and child.arg == "strict"):  # of zip
            yield child
            yield from code_in(child)


def copy_with(node: ast.AST, **fields: object) -> Any:
    """A copy of a node, but with these fields."""
    changed = type(node).__new__(type(node))
    vars(changed).update(vars(node), **fields)
    return changed


def _replacements(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """What a node can be changed into, each with the kind of that mutation."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        kind = _KIND_OF_OPERATOR.get(type(node.op), "operator")
        for other in OPERATORS.get(type(node.op), ()):
            yield kind, copy_with(node, op=other())
    match node:
        case ast.BinOp(left=left, right=right):
            yield "dropped_term", left
            yield "dropped_term", right
        case ast.AugAssign():
            yield "dropped_term", ast.Pass()
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            yield "sign", operand
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            yield "comparison", operand
        case ast.Compare(ops=[first, *rest]):
            for other in OPERATORS.get(type(first), ()):
                yield "comparison", copy_with(node, ops=[other(), *rest])
        case ast.Constant(value=bool(value)):
            yield "truth_value", copy_with(node, value=not value)
        case ast.Constant(value=int(number) | float(number)):
            yield "wrong_number", copy_with(node, value=number + 1)
            if number:
                smaller = number - 1 if type(number) is int else number / 2
                yield "wrong_number", copy_with(node, value=smaller)
        case ast.Attribute(attr="T", value=matrix):
            yield "transpose", matrix
        case ast.Attribute(attr=name) if name in OTHER_FUNCTION:
            yield "function", copy_with(node, attr=OTHER_FUNCTION[name])
        case ast.Call(keywords=keywords) if any(each.arg == "axis" for each in keywords):
            yield (
                "axis",
                copy_with(node, keywords=[each for each in keywords if each.arg != "axis"]),
            )
        case ast.Call(func=ast.Name(id="max" | "min" as name)):
            yield "function", copy_with(node, func=ast.Name(OTHER_FUNCTION[name], ast.Load()))
