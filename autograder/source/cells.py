"""Whole cells: what one defines, and who wrote it, which settles how it is run."""

import ast
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from autograder.source.names import (
    IMPORTS,
    binds,
    checked_by,
    declares_global,
    imports,
    in_own_scope,
)
from autograder.source.statements import Invalid, parse, passages, statements, valid_statements
from autograder.source.stubs import fingerprint, is_stub

MAX_PARSED_CHARACTERS = 100_000  # a syntax tree takes a few hundred times the memory of its text
MAX_PASSAGES = 2_000
Address = tuple[int, int]  # the index of a cell, and of a statement in it


class Outline(NamedTuple):
    """The names in one cell."""

    defines: frozenset[str]  # all that it binds, except by an import
    answers: frozenset[str]  # those of them that are more than a stub
    imports: frozenset[str]
    modules: frozenset[str]  # the modules that it imports from
    checks: tuple[str, ...]  # the exercises that it calls `check` on


@lru_cache(maxsize=256)  # the lesson's own cells are in every notebook
def outline(source: str, released: tuple[str, ...] = ()) -> Outline:
    """Outline a cell. `released` is as for `is_stub`.

    This is for a process that must not stall on a student's text, and so does without IPython: a
    cell that is not plain Python, or is very long, is read by its lines.
    """
    defines, answers, imported = set(), set(), set()
    modules: set[str] = set()
    body = plain_statements(source)
    for node in body or ():
        importing = [each for each in in_own_scope(node) if isinstance(each, IMPORTS)]
        brought = {name for each in importing for name in binds(each)}
        names = binds(node) - brought | (declares_global(node) if "global" in source else set())
        imported |= brought
        modules.update(name for each in importing for name in imports(each))
        defines |= names
        answers |= set() if is_stub(node, released) else names
    for passage in passages(source)[:MAX_PASSAGES] if body is None else ():
        text = source[passage.start : passage.end]
        first, *_ = plain_statements(text) or plain_statements(text.split("\n")[0]) or [ast.Pass()]
        if passage.is_import:
            imported.update(passage.names)
            modules.update(imports(first))
        else:
            defines.update(passage.names)
            answers.update(() if is_stub(first, released) else passage.names)
    checks = tuple(filter(None, map(checked_by, body or ())))
    return Outline(
        frozenset(defines), frozenset(answers), frozenset(imported), frozenset(modules), checks
    )


def plain_statements(source: str) -> list[ast.stmt] | None:
    """Parse a cell, or return None if it is not plain Python or is very long."""
    try:
        return parse(source).body if len(source) <= MAX_PARSED_CHARACTERS else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def modules_imported(source: str) -> list[str]:
    """Return the modules that some of the course's own code imports, as `names.imports` does."""
    nodes = valid_statements(source) if "import" in source else ()
    return [name for node in nodes for name in imports(node)]


@lru_cache(maxsize=256)
def fingerprints(source: str) -> tuple[str, ...]:
    """Return the fingerprint of each statement in some of the course's own code."""
    return tuple(map(fingerprint, valid_statements(source)))


class Origin(StrEnum):
    """Who wrote a cell, which settles how it is run."""

    STUDENT = "student"  # runs whole
    SAVED_AS_TEXT = "saved as text"  # an answer that Jupyter would not run; it replaces no other
    CHECK = "check"  # only calls `check`, so it is not run
    EXAMPLE = "example"  # runs only as far as the student's code needs it
    SETUP = "setup"  # has run already, so its variables are only put back
    EDITED_SETUP = "edited setup"  # runs whole; if it fails, the set-up's variables are put back


class PlannedCell(NamedTuple):
    """A cell that is ready to be run."""

    place: str
    source: str
    origin: Origin = Origin.STUDENT
    provides: tuple[str, ...] = ()  # the variables that it sets, unless it is the student's
    stubs: tuple[str, ...] = ()  # fingerprints of the lesson's stubs that it may still hold
    length: int | None = None  # how many of its statements count, if not all

    def statements(self) -> Iterator[ast.stmt | Invalid]:
        return islice(statements(self.source), self.length)

    def is_stub(self, node: ast.stmt) -> bool:
        return is_stub(node, self.stubs)

    def gives_way(self, node: ast.stmt) -> bool:
        """Tell whether a statement of this cell is left out when its name has an answer already."""
        is_text = self.origin is Origin.SAVED_AS_TEXT and not binds(node).isdisjoint(self.provides)
        return is_text or self.is_stub(node)


def cut_before(cells: Sequence[PlannedCell], address: Address) -> list[PlannedCell]:
    """Return the same cells, in which nothing counts from one statement on."""
    last, length = address
    return [
        cell if index < last else cell._replace(length=length if index == last else 0)
        for index, cell in enumerate(cells)
    ]
