"""Tells a stub from an answer, and the course's own code from a student's."""

import ast
import hashlib
from collections.abc import Collection
from typing import Any

from autograder.source.names import FUNCTIONS, assignments, in_own_scope, locals_of

_NOT_IMPLEMENTED = NotImplementedError.__name__
# The fields of a syntax tree that do not change what its code computes.
_IGNORED_FIELDS = ("annotation", "returns", "type_comment", "kind", "simple", "ctx")


def is_stub(node: ast.stmt, released: Collection[str] = ()) -> bool:
    """Tell whether a statement defines a name, and leaves the work to the student.

    That is `name = ...`, a function that raises NotImplementedError before it can return, or a
    class whose public methods all do. A lesson's stub may also come with part of the work done, so
    `released` has the fingerprints of those that were handed out.
    """
    if released and has_blank(node) and fingerprint(node) in released:
        return True
    if isinstance(node, ast.ClassDef):
        methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
        public = [each for each in methods if not each.name.startswith("_")] or methods
        return bool(public) and all(map(is_stub, public))
    if isinstance(node, ast.FunctionDef):
        end = next((n for n, each in enumerate(node.body) if _is_unimplemented(each)), None)
        before = (part for each in node.body[:end] for part in in_own_scope(each))
        exits = ast.Return | ast.Yield | ast.YieldFrom
        return end is not None and not any(isinstance(each, exits) for each in before)
    pairs = assignments(node)
    return bool(pairs) and len(blanks_in(node)) == len(pairs)


def has_blank(node: ast.stmt) -> bool:
    """Tell whether this is a function or class that raises NotImplementedError anywhere."""
    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    return is_definition and any(map(_is_unimplemented, ast.walk(node)))


def blanks_in(node: ast.stmt) -> list[str]:
    """Return the variables that a statement sets to `...`."""
    return [
        target.id
        for target, value in assignments(node)
        if isinstance(target, ast.Name) and isinstance(value, ast.Constant) and value.value is ...
    ]


def _is_unimplemented(node: ast.AST) -> bool:
    match node:
        case ast.Raise(ast.Name(name) | ast.Call(ast.Name(name))):
            return name == _NOT_IMPLEMENTED
    return False


def fingerprint(node: ast.stmt) -> str:
    """Return a digest that is the same for two statements that differ only in their wording.

    Layout, comments, docstrings, annotations, the names of local variables and the text of a
    NotImplementedError do not count. Releases hold these digests, so they must not change.
    """
    local = {
        name for each in ast.walk(node) if isinstance(each, FUNCTIONS) for name in locals_of(each)
    }
    numbers: dict[str, int] = {}  # of the local names, in the order in which they are met
    tokens: list[object] = []
    waiting: list[Any] = [node]
    while waiting:
        match each := waiting.pop():
            case ast.Name(name) | ast.arg(name) if name in local:
                tokens.append(("local", numbers.setdefault(name, len(numbers))))
            case ast.AnnAssign(target, value=ast.expr() as value):
                waiting.append(ast.Assign([target], value))
            case ast.Raise() if _is_unimplemented(each):
                tokens.append(_NOT_IMPLEMENTED)
            case ast.AST():
                tokens.append(type(each).__name__)
                # Newer versions of Python have further fields, which are empty for older syntax.
                for name, value in sorted(ast.iter_fields(each)):
                    if name not in _IGNORED_FIELDS and value is not None and value != []:
                        tokens.append(name)
                        waiting.append(value)
            case list():
                code = [part for part in each if not _is_docstring(part)]
                tokens.append(len(code))
                waiting += code
            case _:
                tokens.append((hex(each) if type(each) is int else repr(each),))
    return hashlib.sha256(ascii(tokens).encode()).hexdigest()[:16]


def _is_docstring(node: object) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False
