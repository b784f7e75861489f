"""Sorts a submission's cells into the student's own and those that the lesson gave.

The set-up cells have run before the submission arrives, and the lesson's plots are slow, so each
kind of cell is treated in its own way. This goes by text alone, and runs none of it.
"""

import ast
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from autograder.course.assignment import Assignment
from autograder.course.cells import Cell, bare_code
from autograder.course.submission import Submission
from autograder.execution import names
from autograder.execution.statements import COMPILE_FLAGS, bound_by, is_stub, statements


class Origin(StrEnum):
    """Who wrote a cell, which settles how it is run."""

    STUDENT = "student"  # runs whole
    STUB = "stub"  # as released; it replaces no answer
    SAVED_AS_TEXT = "saved as text"  # an answer that Jupyter would not run; it replaces no other
    EXAMPLE = "example"  # runs only as far as the student's code needs its variables
    SETUP = "setup"  # has run already, so its variables are only put back
    EDITED_SETUP = "edited setup"  # runs whole; if it fails, the set-up's variables are put back


class PlannedCell(NamedTuple):
    """A cell that is ready to be run."""

    place: str
    source: str
    origin: Origin = Origin.STUDENT
    provides: tuple[str, ...] = ()  # the variables that it sets, unless it is the student's

    def is_stub(self, node: ast.stmt) -> bool:
        """Tell whether a statement of this cell is a stub: a bare one, or the lesson's own."""
        return is_stub(node) or (self.origin is Origin.STUB and bound_by(node) in self.provides)

    def gives_way(self, node: ast.stmt) -> bool:
        """Tell whether a statement of this cell is left out when its name has an answer already."""
        is_text = self.origin is Origin.SAVED_AS_TEXT and bound_by(node) in self.provides
        return is_text or self.is_stub(node)


class Given(Struct, frozen=True):
    """The code cells that a lesson gives, or that an earlier release of it gave."""

    setup: tuple[tuple[str, str], ...] = ()  # label and source
    stubs: tuple[tuple[str, str], ...] = ()  # exercise and source
    examples: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()

    @classmethod
    def of(cls, assignment: Assignment) -> "Given":
        """Gather the cells of the lesson and of its releases.

        Only today's set-up runs for everyone, so an earlier one counts among the examples. Earlier
        code that defines one of today's exercises is left out: it may be a student's answer.
        """
        stubs = [(cell.name, cell.source) for cell in assignment.having("exercise")]
        examples = [cell.source for cell in assignment.having("example")]
        checks = [cell.source for cell in assignment.having("check")]
        setup = [cell.source for cell in assignment.having("setup")]
        for release in assignment.releases:
            stubs += release.stubs
            checks += release.checks
            for source in (*release.setup, *release.examples):
                is_answer = any(map(Cell("code", source, 0).defines, assignment.exercises))
                if not is_answer and source not in setup:
                    examples.append(source)
        return cls(
            setup=tuple((cell.name, cell.source) for cell in assignment.having("setup")),
            stubs=tuple(dict.fromkeys(stubs)),
            examples=tuple(dict.fromkeys(examples)),
            checks=tuple(dict.fromkeys(checks)),
        )

    def is_check(self, source: str) -> bool:
        """Tell whether a cell is one of the lesson's that only call `check`."""
        return source.strip() in map(str.strip, self.checks)


def plan_cells(submission: Submission, given: Given) -> list[PlannedCell]:
    """The code cells to run, in the notebook's order. Cells that only call `check` are left out."""
    cells = [cell for cell in submission.code if not given.is_check(cell.source)]
    return [PlannedCell(cell.place, cell.source, *_classify(cell, given)) for cell in cells]


def _classify(cell: Cell, given: Given) -> tuple[Origin, tuple[str, ...]]:
    text = cell.source.strip()
    for _, source in given.setup:
        if text == source.strip():
            return Origin.SETUP, _variables_of(source, Origin.SETUP)
    for source in given.examples:
        if text == source.strip():
            return Origin.EXAMPLE, _variables_of(source, Origin.EXAMPLE)
    if cell.was_text:
        return Origin.SAVED_AS_TEXT, tuple(name for name, _ in given.stubs if cell.defines(name))
    if "NotImplementedError" in text:
        code = bare_code(text)
        for name, source in given.stubs:
            if name in code and code == bare_code(source):
                return Origin.STUB, (name,)
    if source := dict(given.setup).get(cell.label, ""):
        return Origin.EDITED_SETUP, _variables_of(source, Origin.SETUP)
    return Origin.STUDENT, ()


@lru_cache(maxsize=1000)
def _variables_of(source: str, origin: Origin) -> tuple[str, ...]:
    """The variables that one of the lesson's own cells sets, and those that an example changes."""
    found: set[str] = set()
    for node in statements(source):
        if isinstance(node, ast.stmt):
            try:
                code = compile(ast.Module([node], []), "<lesson>", "exec", COMPILE_FLAGS)
            except SyntaxError:
                continue
            found |= names.set_by(code)
            if origin is Origin.EXAMPLE:
                found |= names.changed_in_place(node)
    return tuple(sorted(found))
