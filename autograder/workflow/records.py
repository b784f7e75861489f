"""What is kept of one result, for each kind of assignment: its cells' scores, and its files."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autograder.course.assignment import CHECK_PREFIX, Assignment
from autograder.course.result import Result
from autograder.course.settings import Course
from autograder.course.stock import SourceNotebook, StockAssignment
from autograder.course.students import State
from autograder.course.submission import Submission
from autograder.course.work import Work
from autograder.reports.formgrader import formgrader_notebook
from autograder.store.autograded import write_autograded
from autograder.store.gradebook import CellKey, Gradebook
from autograder.store.work import WorkReader
from autograder.store.workspace import replace_file
from autograder.store.writer import CellMark

NO_ANSWER = "No answer was found."


@dataclass(frozen=True)
class Record:
    """What the gradebook and the feedback page need of one result."""

    scores: dict[CellKey, CellMark]
    work: Work


class Records(Protocol):
    """Keeps the results of one assignment."""

    def keep(self, result: Result, submission: Submission | None) -> Record:
        """Write the student's folder in autograded/. `submission` is None if it was unreadable."""


def records_for(book: Gradebook, assignment: Assignment) -> Records:
    if isinstance(assignment, StockAssignment):
        return _TestCellRecords(book.course, assignment)
    return _CheckRecords(book, assignment)


class _CheckRecords:
    """For an assignment with checks. The formgrader gets a notebook that we put together."""

    def __init__(self, book: Gradebook, assignment: Assignment) -> None:
        self._course, self._id = book.course, assignment.id
        self._reader = WorkReader(book.course, assignment)
        cells = book.graded_cells(assignment.id)
        self._points = {name.removeprefix(CHECK_PREFIX): most for name, most in cells.items()}

    def keep(self, result: Result, submission: Submission | None) -> Record:
        # The reader looks for figures in autograded/, so they are written first.
        folder = write_autograded(self._course, result.student, self._id, result.outputs)
        work = self._reader.read(result.student, submission)
        replace_file(folder / f"{self._id}.ipynb", formgrader_notebook(work, self._points, result))
        return Record(dict(self._score(name, result, work) for name in self._points), work)

    def _score(self, name: str, result: Result, work: Work) -> tuple[CellKey, CellMark]:
        if name in work.writing.answers:
            is_blank = State(result.status) != State.UNREADABLE and work.writing.is_blank(name)
            answer = work.writing.digest(name)
            score = CellMark(0.0, answer, NO_ANSWER) if is_blank else CellMark(None, answer)
            return CellKey(self._id, name), score
        exercise = result.exercises.get(name)
        score = CellMark(exercise.score if exercise else None, work.code_digest(name))
        return CellKey(self._id, CHECK_PREFIX + name), score


class _TestCellRecords:
    """For a stock assignment. autograded/ gets the same files as under stock nbgrader."""

    def __init__(self, course: Course, assignment: StockAssignment) -> None:
        self._course, self._assignment = course, assignment
        self._reader = WorkReader(course, assignment)
        self._shipped = {
            path.relative_to(assignment.public).as_posix(): path
            for path in assignment.shipped_files()
        }

    def keep(self, result: Result, submission: Submission | None) -> Record:
        files = self._files(result, submission.files if submission else {})
        write_autograded(self._course, result.student, self._assignment.id, files)
        scores = {
            CellKey(cell.notebook, cell.grade_id): CellMark(cell.score, cell.digest, cell.comment)
            for cell in result.cells
        }
        return Record(scores, self._reader.read(result.student))

    def _files(self, result: Result, own: dict[str, bytes]) -> Mapping[str, bytes | Path]:
        if State(result.status) != State.GRADED:  # a TA needs the score boxes, to grade by hand
            return {each.filename: _as_released(each) for each in self._assignment.notebooks}
        # nbgrader's tools would take a spare notebook here for one that was graded.
        own = {name: content for name, content in own.items() if not name.endswith(".ipynb")}
        return {**own, **self._shipped, **result.outputs}


def _as_released(notebook: SourceNotebook) -> bytes:
    """Make a notebook with every cell as students got it, below a word to the TA."""
    notice = "**This is the blank assignment.** The student's own work could not be graded."
    cells: list[object] = [{"cell_type": "markdown", "source": notice, "metadata": {}}]
    for cell in notebook.cells:
        content = {"cell_type": cell.cell_type, "source": cell.released, "metadata": cell.metadata}
        unrun: dict[str, object] = (
            {"outputs": [], "execution_count": None} if cell.cell_type == "code" else {}
        )
        cells.append(content | unrun)
    document = {"cells": cells, "metadata": notebook.metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document).encode()
