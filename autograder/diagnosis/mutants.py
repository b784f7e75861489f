"""Mutants: a right answer with one small change.

The audit grades them, to prove that the checks notice. The diagnosis compares their outputs with a
student's, to name a slip; `slip_kinds.py` has further changes for that alone.
"""

import ast
import copy
import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

# What each operator is changed into.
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
_OTHER_FUNCTION = dict(_SIMILAR_FUNCTIONS) | {second: first for first, second in _SIMILAR_FUNCTIONS}


class Edit(NamedTuple):
    """One node of a syntax tree, and what takes its place."""

    kind: str
    node: ast.AST
    replacement: ast.AST


@dataclass(frozen=True)
class Mutant:
    """The solution with one change, as the audit reports it."""

    function: str  # the top-level function or class that was changed
    old: str  # the lines that differ
    new: str
    source: str  # of the whole solution


class Editable:
    """Some code, parsed once, that can be written out with any one change."""

    def __init__(self, source: str) -> None:
        tree = ast.parse(source)
        self.source = ast.unparse(tree)
        self.definitions = [
            each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)
        ]
        self._parents = {
            child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)
        }

    def source_with(self, change: Edit) -> str:
        """The code with this change. Only the nodes above it are copied, which is quick."""
        node, replacement = change.node, change.replacement
        while parent := self._parents.get(node):
            node, replacement = parent, _with_child(parent, node, replacement)
        return ast.unparse(replacement)


def _with_child(parent: ast.AST, old: ast.AST, new: ast.AST) -> ast.AST:
    copied = copy.copy(parent)
    for name, value in ast.iter_fields(parent):
        if isinstance(value, list):
            setattr(copied, name, [new if each is old else each for each in value])
        elif value is old:
            setattr(copied, name, new)
    return copied


def mutants_of(solution: str) -> list[Mutant]:
    """Every different mutant of some code's functions and classes."""
    program = Editable(solution)
    found: dict[str, Mutant] = {}
    for definition in program.definitions:
        for change in mutations_in(definition):
            source = program.source_with(change)
            if source != program.source and source not in found:
                old, new = _differing_lines(program.source, source)
                found[source] = Mutant(definition.name, old, new, source)
    return list(found.values())


def mutations_in(definition: ast.AST) -> Iterator[Edit]:
    """Every change of an operator, a term, a constant, an axis or a function."""
    for node in code_in(definition):
        for kind, replacement in _replacements(node):
            yield Edit(kind, node, replacement)


def code_in(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that a student writes. Signatures are the stub's, and so are left out."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    for child in children:
        if not (isinstance(child, ast.keyword) and child.arg == "strict"):  # of zip
            yield child
            yield from code_in(child)


def but(node: ast.AST, **fields: object) -> Any:
    """A copy of a node, but with these fields."""
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _replacements(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """What a node can be changed into, each with the kind of that change."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        kind = _KIND_OF_OPERATOR.get(type(node.op), "operator")
        for other in _OPERATORS.get(type(node.op), ()):
            yield kind, but(node, op=other())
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
            for other in _OPERATORS.get(type(first), ()):
                yield "comparison", but(node, ops=[other(), *rest])
        case ast.Constant(value=bool(value)):
            yield "constant", but(node, value=not value)
        case ast.Constant(value=int(number) | float(number)):
            yield "constant", but(node, value=number + 1)
            if number:
                smaller = number - 1 if type(number) is int else number / 2
                yield "constant", but(node, value=smaller)
        case ast.Attribute(attr="T", value=matrix):
            yield "axis", matrix
        case ast.Attribute(attr=name) if name in _OTHER_FUNCTION:
            yield "function", but(node, attr=_OTHER_FUNCTION[name])
        case ast.Call(keywords=keywords) if any(each.arg == "axis" for each in keywords):
            yield "axis", but(node, keywords=[each for each in keywords if each.arg != "axis"])
        case ast.Call(func=ast.Name(id="max" | "min" as name)):
            yield "function", but(node, func=ast.Name(_OTHER_FUNCTION[name]))


def _differing_lines(before: str, after: str) -> tuple[str, str]:
    """The lines that were removed and those that were added, each joined into one."""
    _, _, *lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=0)
    removed = [line[1:].strip() for line in lines if line.startswith("-")]
    added = [line[1:].strip() for line in lines if line.startswith("+")]
    return " ".join(removed), " ".join(added)
