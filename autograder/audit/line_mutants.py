"""Mutants of chosen lines of some code, whether or not those lines are inside a function."""

import ast
import copy
from collections.abc import Container, Iterator
from itertools import zip_longest

from autograder.diagnosis.mutants import Mutant, mutations_in
from autograder.source.statements import statements


def mutants_in_lines(name: str, source: str, lines: Container[int]) -> Iterator[Mutant]:
    """Yield each different mutant, under this name. Code with a syntax error has none."""
    found = list(statements(source))
    body = [each for each in found if isinstance(each, ast.stmt)]
    if len(body) < len(found):
        return
    tree = ast.Module(body, [])
    original = ast.unparse(tree)
    seen = {original}
    for change in mutations_in(tree):
        if getattr(change.node, "lineno", 0) not in lines:
            continue
        # deepcopy takes the replacement for a copy that it has already made.
        changed = ast.unparse(copy.deepcopy(tree, {id(change.node): change.replacement}))
        if changed not in seen:
            seen.add(changed)
            pairs = zip_longest(original.split("\n"), changed.split("\n"), fillvalue="")
            old, new = next(pair for pair in pairs if pair[0] != pair[1])
            yield Mutant(name, old.strip(), new.strip(), changed)
