"""Writes results into the gradebook, autograded/ and feedback/, a few at a time."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autograder.assignment.model import CHECK_PREFIX, Assignment
from autograder.assignment.stock import SourceNotebook, StockAssignment
from autograder.engines.job import Job
from autograder.gradebook.autograded import write_autograded
from autograder.gradebook.gradebook import CellKey, Entry, Gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.lesson import former_names, under_present_names
from autograder.gradebook.work import WorkReader
from autograder.gradebook.workspace import replace_file
from autograder.gradebook.writer import CellMark, ResultWriter
from autograder.reports.formgrader import formgrader_notebook
from autograder.settings.course import Course
from autograder.submission.loading import read_work
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.submission.students import State, state_with
from autograder.submission.work import Work
from autograder.workflow.feedback import write_page

# What is kept of one result, for each kind of assignment: its cells' scores, and its files.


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


# Writes results into the gradebook, autograded/ and feedback/, a few at a time.


SECONDS_BETWEEN_COMMITS = 0.3  # the most work that a killed run loses


class Recorder:
    """Hands out submissions to grade, and takes their results.

    A result is committed only after its files are written, so none is ever half recorded.
    `earlier` is what the gradebook held before this run.
    """

    def __init__(self, ledger: Ledger, job: Job, earlier: dict[str, Entry]) -> None:
        self._ledger, self._job, self._earlier = ledger, job, earlier
        self._writer = ResultWriter(ledger.book, ledger.id)
        self._records = records_for(ledger.book, job.assignment)
        self._renamed = former_names(ledger.book, ledger.id)
        self._max_score = ledger.book.max_score(ledger.id)
        self._submissions: dict[str, Submission] = {}
        self._results: list[Result] = []
        self._next_commit = 0.0

    def read(self, student: str) -> Submission:
        """Read a student's work for grading, and keep it until its result comes."""
        submission = read_work(self._ledger.work[student].folder, student, self._job.assignment)
        self._submissions[student] = under_present_names(submission, self._renamed)
        return self._submissions[student]

    def add(self, result: Result) -> None:
        self._results.append(result)
        if time.monotonic() >= self._next_commit:
            self.flush()

    def flush(self) -> None:
        """Write and commit the results that have come since the last time."""
        ledger, book = self._ledger, self._ledger.book
        results, self._results = self._results, []
        if not results:
            return
        recorded = [(result, *self._record(result)) for result in results]
        students = [result.student for result in results]
        marks, remarks = book.marks(ledger.id, students), ledger.remarks(students)
        penalties = {}
        for result, record, entry in recorded:
            student = result.student
            state = state_with(result.status, marks[student])
            standing = ledger.standing(
                student, state, self._max_score, entry, marks[student], remarks[student]
            )
            penalties[entry.id] = standing.penalty
            write_page(ledger, standing, result, record.work)
        book.save_penalties(penalties)
        book.commit()
        self._next_commit = time.monotonic() + SECONDS_BETWEEN_COMMITS

    close = flush  # on Ctrl-C, keep what is done

    def _record(self, result: Result) -> tuple[Record, Entry]:
        """Store one result and its files, and return it with its entry in the gradebook."""
        ledger, student = self._ledger, result.student
        work, earlier = ledger.work[student], self._earlier.get(student)
        is_same_work = earlier is not None and ledger.is_of_same_work(student, earlier)
        record = self._records.keep(result, self._submissions.pop(student, None))
        origin = self._job.provenance.of_result(work.digest, result, self._job.assignment.root)
        submission_id = self._writer.write(
            result,
            record.scores,
            timestamp=work.time,
            origin=origin,
            earlier=earlier,
            is_same_work=is_same_work,
        )
        return record, Entry(submission_id, work.time, None, 0.0, origin.checks)
