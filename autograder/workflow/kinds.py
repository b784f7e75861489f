"""The few steps of a term that differ between a lesson and a stock assignment.

They differ because a lesson's notebook is ours to build and to show, while a stock assignment's
belong to nbgrader. The other steps never ask which they have: they call `kind_of`, and then the
methods of `AssignmentKind`.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.assignment.model import CHECK_PREFIX, files_under
from autograder.assignment.stock import SourceNotebook, StockAssignment, load_stock
from autograder.audit.proofs import Proof
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook.attempts import ignored_files
from autograder.gradebook.autograded import write_autograded
from autograder.gradebook.doubts import graded_files
from autograder.gradebook.gradebook import CellKey, Gradebook
from autograder.gradebook.lesson import former_names
from autograder.gradebook.programs import record_stock_cells
from autograder.gradebook.stock_cells import edited_tests, require_same_cells
from autograder.gradebook.work import (
    LessonWorkReader,
    StockWorkReader,
    WorkReader,
    wordings_handed_out,
)
from autograder.gradebook.workspace import replace_file
from autograder.gradebook.writer import CellMark
from autograder.reports import questions
from autograder.reports.class_report import BY_CHECK, BY_TEST_CELL, ReportStyle
from autograder.reports.feedback import Blocks, lesson_blocks, stock_blocks
from autograder.reports.formgrader import formgrader_notebook
from autograder.reports.questions import Question
from autograder.settings.course import Course
from autograder.similarity.answers import Handout
from autograder.source.new_notebooks import new_cell, new_notebook
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.submission.students import Standing, State
from autograder.submission.work import LessonWork, StockWork, Work
from autograder.submission.written import wordings_of
from autograder.workers.pool import Pool
from autograder.workflow.build import build, cell_points, generate, remember_releases

log = logging.getLogger(__name__)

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


def kind_of(course: Course, assignment_id: str) -> "AssignmentKind":
    kind = _StockKind if assignment_id in course.stock_ids() else _LessonKind
    return kind(course, assignment_id)


@dataclass(frozen=True)
class AssignmentKind(ABC):
    """How one assignment is released, recorded and read back."""

    course: Course
    id: str
    report_style: ClassVar[ReportStyle]

    @abstractmethod
    def build(self) -> Path | None:
        """Build the release and return its folder, or None if that is nbgrader's to do."""

    @abstractmethod
    def audit(self, job: Job, jobs: int | None) -> Iterator[Proof]:
        """Yield each proof of the audit as soon as it is done."""

    @abstractmethod
    def files_to_release(self, require_audit: Callable[[], None]) -> list[Path]:
        """List the files in the release folder that every student must get."""

    @abstractmethod
    def check_cells(self, book: Gradebook, job: Job) -> list[str]:
        """Stop if the gradebook's cells cannot take our results. Return warnings for the TA."""

    @abstractmethod
    def update_cells(self, book: Gradebook, pool: Pool, points: dict[str, float]) -> None:
        """Bring the gradebook's cells up to date, given what each exercise is worth."""

    @abstractmethod
    def automatic_points(self, book: Gradebook, job: Job) -> float:
        """Return the most that a submission can earn with no TA's help."""

    @abstractmethod
    def records(self, book: Gradebook, job: Job) -> Records:
        """Make what writes each result's files, and gives its marks."""

    @abstractmethod
    def reader(self, book: Gradebook, job: Job) -> WorkReader:
        """Make a reader of the students' work."""

    @abstractmethod
    def handout(self) -> Handout:
        """Gather what students were given, which is no evidence of copying."""

    @abstractmethod
    def page_blocks(self, work: Any, standing: Standing, result: Result) -> Blocks:
        """Lay out for the feedback page the work that this kind's reader or records gave."""

    @abstractmethod
    def questions(self, job: Job) -> list[Question]:
        """List all that a TA can give points to."""

    @abstractmethod
    def answer_blocks(self, work: Any, question: Question, result: Result | None) -> Blocks:
        """Lay out one answer for the marking page."""

    def shown_in_formgrader(self, student: str) -> Path:
        """Return what must be in autograded/ for a TA to see a student's work."""
        return self.course.folder("autograded", student, self.id)


class _LessonKind(AssignmentKind):
    report_style = BY_CHECK

    def build(self) -> Path:
        return build(self.course, load_lesson(self.course, self.id))

    def audit(self, job: Job, jobs: int | None) -> Iterator[Proof]:
        from autograder.audit.lesson import audit_lesson  # `grade` starts sooner without it

        return audit_lesson(job, jobs)

    def files_to_release(self, require_audit: Callable[[], None]) -> list[Path]:
        require_audit()
        return files_under(self.build())

    def check_cells(self, book: Gradebook, job: Job) -> list[str]:
        return []  # they are derived from the lesson

    def update_cells(self, book: Gradebook, pool: Pool, points: dict[str, float]) -> None:
        """Build if the lesson has changed, or if a course that uses an LMS has never done so."""
        remember_releases(self.course, pool.job.lesson, building=False)
        if book.graded_cells(self.id) != cell_points(pool.job.lesson, points):
            generate(self.course, pool)

    def automatic_points(self, book: Gradebook, job: Job) -> float:
        points = book.graded_cells(self.id)
        return round(sum(points[name] for name in points if name.startswith(CHECK_PREFIX)), 6)

    def records(self, book: Gradebook, job: Job) -> Records:
        return _LessonRecords(book, job.lesson)

    def reader(self, book: Gradebook, job: Job) -> WorkReader:
        renamed, ignored = former_names(book, self.id), ignored_files(book, self.id)
        return LessonWorkReader(
            self.course, job.lesson, renamed, ignored, graded_files(book, self.id)
        )

    def handout(self) -> Handout:
        lesson = load_lesson(self.course, self.id)
        wordings = wordings_handed_out(self.course, lesson) | wordings_of(lesson)
        return Handout.of_lesson(lesson, wordings)

    def page_blocks(self, work: LessonWork, standing: Standing, result: Result) -> Blocks:
        return lesson_blocks(work, standing, result)

    def questions(self, job: Job) -> list[Question]:
        return questions.lesson_questions(job.lesson)

    def answer_blocks(self, work: LessonWork, question: Question, result: Result | None) -> Blocks:
        return questions.lesson_answer(work, question, result)

    def shown_in_formgrader(self, student: str) -> Path:
        return super().shown_in_formgrader(student) / f"{self.id}.ipynb"


class _LessonRecords:
    """The formgrader gets a notebook that we put together."""

    def __init__(self, book: Gradebook, assignment: Lesson) -> None:
        self._course, self._id = book.course, assignment.id
        self._reader = LessonWorkReader(
            book.course, assignment, ignored=ignored_files(book, self._id)
        )
        cells = book.graded_cells(assignment.id)
        self._points = {name.removeprefix(CHECK_PREFIX): most for name, most in cells.items()}

    def keep(self, result: Result, submission: Submission | None) -> Record:
        # The reader looks for figures in autograded/, so they are written first.
        folder = write_autograded(self._course, result.student, self._id, result.outputs)
        work = self._reader.read(result.student, submission)
        replace_file(folder / f"{self._id}.ipynb", formgrader_notebook(work, self._points, result))
        return Record(dict(self._score(name, result, work) for name in self._points), work)

    def _score(self, name: str, result: Result, work: LessonWork) -> tuple[CellKey, CellMark]:
        if name in work.writing.answers:
            is_blank = State(result.status) != State.UNREADABLE and work.writing.is_blank(name)
            answer = work.writing.digest(name)
            score = CellMark(0.0, answer, NO_ANSWER) if is_blank else CellMark(None, answer)
            return CellKey(self._id, name), score
        exercise = result.exercises.get(name)
        score = CellMark(exercise.score if exercise else None, work.code_digest(name))
        return CellKey(self._id, CHECK_PREFIX + name), score


class _StockKind(AssignmentKind):
    report_style = BY_TEST_CELL

    def build(self) -> None:
        source = self.course.source_folder(self.id)
        if not any(source.glob("*.ipynb")):
            raise UserError(
                f"{source} holds no notebook. Put one there, or remove the folder and run "
                "`autograder new ID`, with an id such as week_1."
            )

    def audit(self, job: Job, jobs: int | None) -> Iterator[Proof]:
        from autograder.audit.stock import audit_stock

        return audit_stock(job, jobs)

    def files_to_release(self, require_audit: Callable[[], None]) -> list[Path]:
        """List the notebooks as nbgrader last generated them, and warn of any that is old."""
        command = f"`nbgrader generate_assignment {self.id} --force`"
        notebooks = sorted(self.course.release_folder(self.id).glob("*.ipynb"))
        if not notebooks:
            raise UserError(f"{self.id} has not been generated. Run {command} first.")
        for released in notebooks:
            source = self.course.source_folder(self.id) / released.name
            if source.exists() and source.stat().st_mtime > released.stat().st_mtime:
                log.warning(
                    "%s is newer than what is released. To send it, run %s.", source, command
                )
        return notebooks

    def check_cells(self, book: Gradebook, job: Job) -> list[str]:
        if not book.notebook_rows(self.id):
            record_stock_cells(self.course, self.id)
        require_same_cells(book, job.stock)
        return edited_tests(book, job.stock)

    def update_cells(self, book: Gradebook, pool: Pool, points: dict[str, float]) -> None:
        """Do nothing: only `nbgrader generate_assignment` changes them."""

    def automatic_points(self, book: Gradebook, job: Job) -> float:
        return round(sum(cell.points for cell in job.stock.test_cells), 6)

    def records(self, book: Gradebook, job: Job) -> Records:
        return _StockRecords(self.course, job.stock)

    def reader(self, book: Gradebook, job: Job) -> WorkReader:
        return StockWorkReader(self.course, job.stock)

    def handout(self) -> Handout:
        release = files_under(self.course.release_folder(self.id))
        return Handout.of_stock(load_stock(self.course, self.id), release)

    def page_blocks(self, work: StockWork, standing: Standing, result: Result) -> Blocks:
        return stock_blocks(work, standing, result)

    def questions(self, job: Job) -> list[Question]:
        return questions.stock_questions(job.stock)

    def answer_blocks(self, work: StockWork, question: Question, result: Result | None) -> Blocks:
        return questions.stock_answer(work, question, result)


class _StockRecords:
    """autograded/ gets the same files as under stock nbgrader."""

    def __init__(self, course: Course, assignment: StockAssignment) -> None:
        self._course, self._assignment = course, assignment
        self._reader = StockWorkReader(course, assignment)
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
    cells = [
        new_cell(cell.cell_type, cell.released, metadata=cell.metadata) for cell in notebook.cells
    ]
    return new_notebook([new_cell("markdown", notice), *cells], notebook.metadata, minor=4)
