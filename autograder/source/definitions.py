"""Cuts one answer out of an author's file, with the imports and helpers that it needs."""

import ast
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from autograder.source import names


def definition_in(path: Path, name: str, without: Collection[str] = ()) -> list[str]:
    """Return the source of the statements that `name` needs, and last its own.

    Whatever defines a name in `without` is left out. For a variable, every statement that leads to
    its value is part of the last piece, except imports and definitions. If nothing in the file
    defines `name`, this raises StopIteration.
    """
    text = path.read_text(encoding="utf-8-sig")
    body = statements_of(text)
    last = next(each for each in reversed(body) if name in _names_set(each) and _defines(each))
    is_definition = isinstance(last, ast.FunctionDef | ast.ClassDef)
    own = [last] if is_definition else [each for each in body if name in _names_set(each)]
    others = {name, *map(names.owner_of, without)}
    support = [each for each in body if _is_support(each) and not _names_set(each) & others]
    needed = needed_by(own, support)
    if is_definition:
        return [*map(ast.unparse, needed), _source_of(last, text)]
    steps = [each for each in body if each in own or (each in needed and _is_step(each))]
    declarations = [ast.unparse(each) for each in needed if each not in steps]
    return [*declarations, "\n".join(_source_of(each, text) for each in steps)]


def overriding(exercise: str, function: str) -> str:
    """Write the statement that puts a function in the place of a method that is an exercise."""
    owner = names.owner_of(exercise)
    return f"class {owner}({owner}):\n    {names.method_of(exercise)} = {function}"


@lru_cache(maxsize=8)
def statements_of(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def needed_by(own: list[ast.stmt], support: list[ast.stmt]) -> list[ast.stmt]:
    """Return the supporting statements that `own` uses, directly or through each other."""
    wanted = {name for each in own for name in names.reads(each)}
    while True:
        needed = [each for each in support if wanted & _names_set(each)]
        more = {name for each in needed for name in names.reads(each)} - wanted
        if not more:
            return needed
        wanted |= more


def _source_of(node: ast.stmt, text: str) -> str:
    """Return a statement as it was written, but without a `@mistake` or `@alternative`."""
    decorators = getattr(node, "decorator_list", []) if _is_support(node) else []
    first = min(each.lineno for each in (node, *decorators))
    return "\n".join(text.split("\n")[first - 1 : node.end_lineno])


def _defines(node: ast.stmt) -> bool:
    return not isinstance(node, ast.Import | ast.ImportFrom | ast.Expr)


def _is_step(node: ast.stmt) -> bool:
    return not isinstance(node, names.IMPORTS + names.DEFINITIONS)


@lru_cache(maxsize=1024)
def _is_support(node: ast.stmt) -> bool:
    """Tell whether a statement may go into a submission beside an answer.

    A listed answer may not. Nor may an import from the solution: in a submission those names are
    the student's own.
    """
    if isinstance(node, ast.ImportFrom):
        return (node.module or "").split(".")[0] not in ("solution", "autograder")
    decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
    return not any(each.startswith(("mistake(", "alternative(")) for each in decorators)


@lru_cache(maxsize=1024)
def _names_set(node: ast.stmt) -> frozenset[str]:
    """Return the names that a statement binds, or changes as `a[0] = 1` and `a.fit(X)` do."""
    return frozenset(names.binds(node) | names.changes(node))
