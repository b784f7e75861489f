"""A student's work as people are shown it: the code of each exercise, and their writing."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import Assignment
from autograder.assignment.stock import CellRole, StockAssignment
from autograder.source.cells import plain_statements
from autograder.source.names import assignments, dotted, owner_of, owners_of
from autograder.source.notebooks import Cell
from autograder.source.statements import passages
from autograder.submission.attachments import Attachment
from autograder.submission.model import Submission
from autograder.submission.written import WrittenAnswers, answer_digest

WHOLE_CELL_LINES = 60  # of a longer cell or file, only the definition is shown
MAX_EXCERPT_LINES = 300
MAX_LINE_CHARACTERS = 500

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Excerpt:
    """Some lines of a student's code."""

    place: str  # as a traceback names it, such as "cell 5"
    first_line: int
    source: str

    @property
    def lines(self) -> list[tuple[int, str]]:
        """Each line with its number, cut to a size that a page can hold."""
        lines = self.source.rstrip().split("\n")
        if len(lines) > MAX_EXCERPT_LINES:
            lines[MAX_EXCERPT_LINES:] = [f"… and {len(lines) - MAX_EXCERPT_LINES} more lines"]
        shortened = (
            line if len(line) <= MAX_LINE_CHARACTERS else line[:MAX_LINE_CHARACTERS] + "…"
            for line in lines
        )
        return list(enumerate(shortened, self.first_line))


@dataclass(frozen=True)
class Work(ABC):
    """One student's submission to one assignment."""

    assignment: Assignment

    @abstractmethod
    def code(self, exercise: str) -> Excerpt | None:
        """The student's code for an exercise."""


@dataclass(frozen=True)
class LessonWork(Work):
    """Work on a lesson, as it was handed in."""

    assignment: Lesson
    submission: Submission
    writing: WrittenAnswers
    _found: dict[str, Excerpt | None] = field(default_factory=dict, init=False, compare=False)

    def code(self, exercise: str) -> Excerpt | None:
        """The student's code for an exercise, from their notebook or a module beside it.

        Where that only gives another function this name, it is the other function's code.
        """
        if exercise not in self._found:
            self._found[exercise] = self._follow_alias(owner_of(exercise))
        return self._found[exercise]

    def _follow_alias(self, exercise: str) -> Excerpt | None:
        own = self._definition(exercise)
        match plain_statements(own.source) if own and "def " not in own.source else None:
            case [only] if pairs := assignments(only):
                alias = dotted(pairs[0][1])
                return (
                    self._definition(alias[0]) if len(pairs) == len(alias) == 1 else None
                ) or own
        return own

    def _definition(self, exercise: str) -> Excerpt | None:
        modules = [Excerpt(name, 1, text) for name, text in self.submission.modules.items()]
        stubs = self.assignment.stub_modules
        homes = [each for each in modules if exercise in stubs.get(each.place, ())]
        if in_its_module := _last_definition(exercise, homes):
            return in_its_module
        if cell := self.submission.defining(exercise):
            whole = Excerpt(cell.place, 1, cell.source)
            if cell.number and cell.source.count("\n") < WHOLE_CELL_LINES:
                return whole
            return _last_definition(exercise, [whole]) or whole
        return _last_definition(exercise, modules)

    def code_digest(self, exercise: str) -> str:
        """Identifies an exercise's code, with the student's own helpers that it uses.

        Other exercises are left out: each is an answer of its own. Compare with `same_answer`.
        """
        everything = [cell.source for cell in self.submission.code]
        own = self.code(exercise)
        if own is None:
            return answer_digest(everything, everything)
        parts = [own.source.strip()]
        seen = set(owners_of(self.assignment.exercises))
        for part in parts:  # grows as helpers are found
            used = self._helpers.keys() & _WORD.findall(part)
            for name in sorted(used - seen):
                seen.add(name)
                parts += self._helpers[name]
        return answer_digest(everything, parts)

    @cached_property
    def _helpers(self) -> dict[str, list[str]]:
        """The source of each statement that defines a name, by that name."""
        helpers: dict[str, list[str]] = {}
        sources = [cell.source for cell in self.submission.code]
        for filename, source in self.submission.modules.items():
            sources.append(source)
            if filename not in self.assignment.stub_modules:
                helpers[filename.removesuffix(".py")] = [source]  # used as `module.function`
        for source in sources:
            for names, _, start, end in passages(source):
                for name in names:
                    helpers.setdefault(name, []).append(source[start:end].strip())
        return helpers


@dataclass(frozen=True)
class ExecutedCell:
    """A cell of a notebook that was run for grading, with its outputs as notebooks save them."""

    cell: Cell
    outputs: list[dict[str, Any]]


@dataclass(frozen=True)
class StockWork(Work):
    """Work on a stock assignment, as it ran."""

    assignment: StockAssignment
    notebooks: dict[str, list[ExecutedCell]]  # by the name of the source notebook
    files: list[Attachment]  # that a Markdown cell may show

    def code(self, exercise: str) -> Excerpt | None:
        """The student's last answer before the test cell of this name."""
        for notebook in self.assignment.notebooks:
            answer = None
            for source in notebook.having(CellRole.ANSWER, CellRole.TEST):
                if source.name == exercise:
                    cells = (each.cell for each in self.notebooks.get(notebook.name, ()))
                    cell = next((each for each in cells if each.label == answer), None)
                    return Excerpt(cell.place, 1, cell.source) if cell else None
                if source.role is CellRole.ANSWER:
                    answer = source.grade_id
        return None


def _last_definition(name: str, sources: list[Excerpt]) -> Excerpt | None:
    for whole in reversed(sources):
        for names, _, start, end in reversed(passages(whole.source)):
            if name in names:
                line = whole.first_line + whole.source.count("\n", 0, start)
                return Excerpt(whole.place, line, whole.source[start:end])
    return None
