"""Reads students' work, to show it in pages and in the formgrader.

To tell a student's writing from the lesson's, it needs every wording of the lesson that was ever
handed out. Those are kept in lessons/<assignment>.json.
"""

import filecmp
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import keep_cells
from autograder.assignment.model import Assignment
from autograder.assignment.stock import StockAssignment
from autograder.gradebook.attempt_files import RESERVED
from autograder.gradebook.lesson import under_present_names
from autograder.gradebook.workspace import replace_file
from autograder.settings.course import Course
from autograder.source.notebooks import Unreadable
from autograder.submission.attachments import Attachment, attachments_in
from autograder.submission.loading import read_folder
from autograder.submission.model import Submission, is_work, parse, read_file
from autograder.submission.work import ExecutedCell, LessonWork, StockWork, Work
from autograder.submission.written import PLACEHOLDERS, wordings_of, written_answers


class _StoredWordings(Struct):
    wordings: dict[str, str]
    format_version: int = 1


class WorkReader(Protocol):
    """Reads the work that was handed in for one assignment. It writes nothing."""

    course: Course

    @property
    def assignment(self) -> Assignment: ...

    def read(self, student: str) -> Work: ...


class LessonWorkReader:
    """Reads work on a lesson from submitted/.

    `renamed` has the present name of each exercise or question, by its former names. `ignored` has
    the files in each student's folder that are not theirs. `graded` names the file that was graded,
    for each student who has several.
    """

    def __init__(
        self,
        course: Course,
        assignment: Lesson,
        renamed: dict[str, str] | None = None,
        ignored: dict[str, Sequence[str]] | None = None,
        graded: dict[str, str] | None = None,
    ) -> None:
        self._graded = graded or {}
        self._ignored = ignored or {}
        self._renamed = renamed or {}
        self.course = course
        self.assignment = assignment
        self._wordings = wordings_handed_out(course, assignment)
        self._shipped: dict[str, list[Path]] = {}  # by name, since students move them about
        for path in assignment.shipped_files():
            self._shipped.setdefault(path.name, []).append(path)

    def read(self, student: str, submission: Submission | None = None) -> LessonWork:
        """A student's work. Pass their `submission` if it has been read already.

        Of work that cannot be read as code, the pictures and documents are still found.
        """
        folder = self.course.folder("submitted", student, self.assignment.id)
        if submission is None:
            try:
                handed_in = read_folder(folder, student, self.assignment)
                handed_in = handed_in.preferring(self._graded.get(student, ""))
                submission = under_present_names(handed_in, self._renamed)
            except Unreadable:
                submission = Submission(student, "", {})
        has_questions = bool(self.assignment.having("question"))
        files = self._files(student, submission) if has_questions or not submission.cells else []
        own_modules = {
            name: source
            for name, source in submission.modules.items()
            if Path(name).name not in self._shipped
        }
        own = submission.with_modules(own_modules)
        writing = written_answers(own, self.assignment, files, self._wordings)
        for question in self.assignment.having("question"):
            if question.figure:
                writing.add_figures(question.name, self._figures(student, question.name))
        return LessonWork(self.assignment, submission, writing)

    def _figures(self, student: str, question: str) -> list[Attachment]:
        """What the student's code drew for a question when it was graded."""
        folder = self.course.folder("autograded", student, self.assignment.id)
        figure = re.compile(rf"{re.escape(question)}-\d+\.png")
        return attachments_in(folder, lambda path: not figure.fullmatch(path.name))

    def _files(self, student: str, submission: Submission) -> list[Attachment]:
        """The files in a student's folder, without ours and those that came with the release."""
        folder = self.course.folder("submitted", student, self.assignment.id)
        not_work = (*RESERVED, *self._ignored.get(student, ()))
        known = {folder / name for name in (*not_work, submission.filename)}
        return attachments_in(folder, lambda path: path in known or self._is_shipped(path))

    def _is_shipped(self, path: Path) -> bool:
        with suppress(OSError):
            return any(filecmp.cmp(path, each) for each in self._shipped.get(path.name, ()))
        return False


class StockWorkReader:
    """Reads work on a stock assignment from autograded/, which has the tests and the outputs."""

    def __init__(self, course: Course, assignment: StockAssignment) -> None:
        self.course = course
        self.assignment = assignment

    def read(self, student: str) -> StockWork:
        assignment = self.assignment
        folder = self.course.folder("autograded", student, assignment.id)
        notebooks = {
            each.name: _executed_cells(folder / each.filename) for each in assignment.notebooks
        }
        cells = [each.cell for notebook in notebooks.values() for each in notebook]
        texts = (cell.source for cell in cells if cell.kind != "code")
        shows_files = any("![" in text or "<img" in text for text in texts)
        files = attachments_in(folder, lambda path: is_work(path.name)) if shows_files else []
        return StockWork(assignment, notebooks, files)


def _executed_cells(path: Path) -> list[ExecutedCell]:
    """The cells of a notebook in autograded/. One that is missing or damaged has none."""
    try:
        content = path.read_bytes()
        cells = parse(content, path.name, "").cells
        saved = json.loads(content)["cells"]
    except (OSError, Unreadable, ValueError):
        return []
    outputs = [each.get("outputs") if isinstance(each, dict) else None for each in saved]
    return [
        ExecutedCell(cell, [each for each in own or () if isinstance(each, dict)])
        for cell, own in zip(cells, outputs, strict=True)
    ]


def remember_lesson(course: Course, assignment: Lesson) -> None:
    """Keep the wordings of the lesson and of its release, before an edit replaces either.

    Its cells are kept too, which spares later commands the parsing.
    """
    if assignment.markdown:
        keep_cells(course, assignment.id, assignment.markdown)
    path = _wordings_file(course, assignment)
    wordings = wordings_handed_out(course, assignment) | wordings_of(assignment)
    if wordings != _stored_wordings(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, msgspec.json.encode(_StoredWordings(wordings)))


def wordings_handed_out(course: Course, assignment: Lesson) -> dict[str, str]:
    """Return each text that a release has held, with the question that it asks, or else ""."""
    wordings = _stored_wordings(_wordings_file(course, assignment))
    release = course.release_folder(assignment.id) / f"{assignment.id}.ipynb"
    with suppress(Unreadable):  # a course that uses an LMS may never have built a release
        cells = read_file(release, "").cells
        wordings |= {cell.source.strip(): "" for cell in cells}
        for question, answer in pairwise(cells):
            if answer.source.strip() in PLACEHOLDERS:
                wordings[question.source.strip()] = answer.label
    return {text: question for text, question in wordings.items() if text not in PLACEHOLDERS}


def _stored_wordings(path: Path) -> dict[str, str]:
    """Without them, more answers wait for a TA, and no grade is wrong."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=_StoredWordings).wordings
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def _wordings_file(course: Course, assignment: Lesson) -> Path:
    return course.private_dir / "lessons" / f"{assignment.id}.json"
