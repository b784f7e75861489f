"""Plans a run of a submission: which cells are the student's own, and what is skipped.

The set-up cells have run before the submission arrives, and the lesson's plots are slow, so each
kind of cell is treated in its own way. `plan_cells` tells them apart by text alone, and runs none
of it. If a run hangs or crashes, `Stops` records the statement, and the next run skips it. After
every few stops a whole class of statements is skipped, so the number of runs is bounded.
"""

import ast
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct

from autograder.assignment.lesson import Lesson
from autograder.runtime.outcomes import Fault
from autograder.source import names
from autograder.source.cells import Address, Origin, PlannedCell, fingerprints
from autograder.source.notebooks import Cell
from autograder.source.statements import statements
from autograder.submission.model import Submission

STOPS_PER_LEVEL = 3
LASTING_EFFECT = "<effect>"  # counts among the variables of an example that sets a seed, say


class SkipLevel(IntEnum):
    """Which statements are skipped. It rises each time that a notebook is stopped too often."""

    NONE = 0
    ACTIONS = 1  # all but imports, definitions and assignments
    CALLS = 2  # also the assignments that call something


class Stops(Struct):
    """What has stopped a notebook so far, and so what its next run leaves out."""

    faults: list[tuple[Address | None, Fault]] = []  # each with the statement to blame, if any
    skip_level: SkipLevel = SkipLevel.NONE
    is_hopeless: bool = False  # it cannot be run even at the highest level

    @property
    def skipped(self) -> dict[Address, Fault]:
        return {address: fault for address, fault in self.faults if address}

    def add(self, fault: Fault, address: Address | None) -> None:
        self.faults.append((address, fault))
        blamed = sum(each is not None for each, _ in self.faults)
        if address is None or blamed % STOPS_PER_LEVEL == 0:
            self.is_hopeless = self.skip_level == max(SkipLevel)
            self.skip_level = SkipLevel(min(self.skip_level + 1, max(SkipLevel)))


def needed(node: ast.stmt, skip_level: SkipLevel) -> bool:
    """Whether a statement still runs at this level."""
    definitions = names.DEFINITIONS + names.IMPORTS
    if skip_level == SkipLevel.NONE or isinstance(node, definitions):
        return True
    inside = list(ast.walk(node))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        calls_something = any(isinstance(each, ast.Call) for each in inside)
        return skip_level == SkipLevel.ACTIONS or not calls_something
    return skip_level == SkipLevel.ACTIONS and any(isinstance(each, definitions) for each in inside)


class Given(Struct, frozen=True):
    """The code cells that a lesson gives, or that an earlier release of it gave."""

    setup: tuple[tuple[str, str], ...] = ()  # label and source
    stubs: tuple[tuple[str, str], ...] = ()  # exercise and source
    examples: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """What the set-up and example cells define."""
        return [name for _, names in _lesson_cells(self).values() for name in names]

    @classmethod
    def of(cls, assignment: Lesson) -> "Given":
        """Gather the cells of the lesson and of its releases.

        Only today's set-up runs for everyone, so an earlier one counts among the examples.
        """
        stubs = [(cell.name, cell.source) for cell in assignment.having("exercise")]
        examples = [cell.source for cell in assignment.having("example")]
        checks = [cell.source for cell in assignment.having("check")]
        setup = [cell.source for cell in assignment.having("setup")]
        for release in assignment.releases:
            stubs += release.stubs
            checks += release.checks
            examples += [each for each in (*release.setup, *release.examples) if each not in setup]
        return cls(
            setup=tuple((cell.name, cell.source) for cell in assignment.having("setup")),
            stubs=tuple(dict.fromkeys(stubs)),
            examples=tuple(dict.fromkeys(examples)),
            checks=tuple(dict.fromkeys(checks)),
        )


def plan_cells(submission: Submission, given: Given) -> list[PlannedCell]:
    """Return the code cells, in the notebook's order, each with the way in which it is run."""
    lessons = _lesson_cells(given)
    planned = []
    for cell in submission.code:
        origin, provides = lessons.get(cell.source.strip()) or _classify(cell, given)
        # A variable's stub needs no fingerprint to be known by.
        stubs = _stubs_of(given) if "NotImplementedError" in cell.source else ()
        planned.append(PlannedCell(cell.place, cell.source, origin, provides, stubs))
    return planned


@lru_cache(maxsize=8)
def _lesson_cells(given: Given) -> dict[str, tuple[Origin, tuple[str, ...]]]:
    """Map the text of each cell that the lesson gives to its origin and its variables."""
    exercises = {names.owner_of(name) for name, _ in given.stubs}
    checks = {source.strip(): (Origin.CHECK, ()) for source in given.checks}
    examples = {
        source.strip(): (Origin.EXAMPLE, _variables_of(source, Origin.EXAMPLE))
        for source in given.examples
        # An example that binds an exercise may be a student's answer, word for word.
        if exercises.isdisjoint(_variables_of(source, Origin.SETUP))
    }
    setup = {
        source.strip(): (Origin.SETUP, _variables_of(source, Origin.SETUP))
        for _, source in given.setup
    }
    return {**examples, **setup, **checks}


@lru_cache(maxsize=8)
def _stubs_of(given: Given) -> tuple[str, ...]:
    return tuple(each for _, source in given.stubs for each in fingerprints(source))


def _classify(cell: Cell, given: Given) -> tuple[Origin, tuple[str, ...]]:
    if cell.was_text:
        answers = (names.owner_of(name) for name, _ in given.stubs)
        return Origin.SAVED_AS_TEXT, tuple(filter(cell.defines, answers))
    if source := dict(given.setup).get(cell.label, ""):
        return Origin.EDITED_SETUP, _variables_of(source, Origin.SETUP)
    return Origin.STUDENT, ()


@lru_cache(maxsize=1000)
def _variables_of(source: str, origin: Origin) -> tuple[str, ...]:
    """The variables that one of the lesson's own cells sets, and those that an example changes."""
    found: set[str] = set()
    for node in statements(source):
        if isinstance(node, ast.stmt):
            found |= names.binds(node) | (effects_of(node) if origin is Origin.EXAMPLE else set())
    return tuple(sorted(found))


def effects_of(node: ast.stmt) -> set[str]:
    """Return the variables that a statement changes without binding them."""
    return names.changes(node) | ({LASTING_EFFECT} if names.has_lasting_effect(node) else set())
