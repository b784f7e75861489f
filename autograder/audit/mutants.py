"""Mutants: a right answer with one small change, which the checks should notice."""

import ast
import difflib
from collections.abc import Container, Iterable
from dataclasses import dataclass

from autograder.source.mutations import Mutation, Mutator, mutations_in
from autograder.source.statements import statements


@dataclass(frozen=True)
class Mutant:
    """The solution with one change, as the audit reports it."""

    function: str  # the top-level function or class that was changed
    old: str  # the lines that differ
    new: str
    source: str  # of the whole solution


def mutants_of(solution: str) -> list[Mutant]:
    """Every different mutant of some code's functions and classes."""
    tree = ast.parse(solution)
    return [
        mutant
        for definition in tree.body
        if isinstance(definition, ast.FunctionDef | ast.ClassDef)
        for mutant in _mutants(definition.name, tree, mutations_in(definition))
    ]


def mutants_in_lines(name: str, source: str, lines: Container[int]) -> list[Mutant]:
    """Every different mutant of these lines, under this name. Code with a syntax error has none."""
    found = list(statements(source))
    tree = ast.Module([each for each in found if isinstance(each, ast.stmt)], [])
    if len(tree.body) < len(found):
        return []
    mutations = (each for each in mutations_in(tree) if getattr(each.node, "lineno", 0) in lines)
    return _mutants(name, tree, mutations)


def _mutants(name: str, tree: ast.Module, mutations: Iterable[Mutation]) -> list[Mutant]:
    original = ast.unparse(tree)
    return [
        Mutant(name, *_differing_lines(original, source), source)
        for source in dict.fromkeys(map(ast.unparse, map(Mutator(tree).apply, mutations)))
        if source != original
    ]


def _differing_lines(before: str, after: str) -> tuple[str, str]:
    """The lines that were removed and those that were added, each joined into one."""
    _, _, *lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=0)
    removed = [line[1:].strip() for line in lines if line.startswith("-")]
    added = [line[1:].strip() for line in lines if line.startswith("+")]
    return " ".join(removed), " ".join(added)
