"""Writes results into the gradebook: nbgrader's grades and comments, and our own rows.

It never touches what a person gave. `marks` flags a mark whose answer has changed, and adds
rubric items to a new automatic score.

A batch of results takes the same few statements as a single one.
"""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import case, select

from autograder.engines.provenance import Provenance
from autograder.gradebook import marks
from autograder.gradebook import tables as t
from autograder.gradebook.database import insert_for
from autograder.gradebook.gradebook import CellKey, Entry, Gradebook, new_id
from autograder.submission.result import FORMAT_VERSION, Result, digest_of_stored

_MAX_BATCH = 500  # each result is a parameter of a query, and databases limit those


class CellMark(NamedTuple):
    """What the grader found in one cell."""

    score: float | None  # None: for a human
    answer: str  # a digest, to tell whether a manual grade is about this very answer
    comment: str | None = None


class Graded(NamedTuple):
    """A result, with all that is stored beside it."""

    result: Result
    scores: dict[CellKey, CellMark]
    timestamp: datetime | None
    provenance: Provenance
    earlier: Entry | None  # what the gradebook held before
    is_same_work: bool  # whether that is known to be of the same files

    @property
    def text(self) -> str:
        """The result as it is stored."""
        return msgspec.json.encode(replace(self.result, outputs={}, files_read={})).decode()


class ResultWriter:
    """Writes one assignment's results. Its cells must not change while this is in use."""

    def __init__(self, book: Gradebook, assignment: str) -> None:
        self._book, self._db = book, book.db
        self._assignment = assignment
        self._assignment_row = book.assignment_row(assignment)
        self._notebook_rows = list(book.notebook_rows(assignment).values())
        self._cells = book.cells(assignment)
        insert = insert_for(book.db.dialect, t.grade)
        flag = case(
            (t.IS_MANUAL, t.grade.c.needs_manual_grade), else_=insert.excluded.needs_manual_grade
        )
        self._save_grade = insert.on_conflict_do_update(
            index_elements=["cell_id", "notebook_id"],
            set_={"auto_score": insert.excluded.auto_score, "needs_manual_grade": flag},
        )

    def write(self, batch: list[Graded]) -> dict[str, str]:
        """Store results with their scores, and return the id of each student's submission."""
        ids: dict[str, str] = {}
        for start in range(0, len(batch), _MAX_BATCH):
            by_student = {each.result.student: each for each in batch[start : start + _MAX_BATCH]}
            ids |= self._make_submissions(by_student)
            submissions = {ids[student]: each for student, each in by_student.items()}
            self._compare_marks(by_student)
            self._write_cells(submissions)
            if again := {id: each.result.doubts for id, each in by_student.items() if each.earlier}:
                marks.follow_checks(self._book, self._assignment, again)
            self._db.save(t.result, (_result_row(id, each) for id, each in submissions.items()))
        return ids

    def _make_submissions(self, by_student: dict[str, Graded]) -> dict[str, str]:
        self._db.add_missing(t.student, ({"id": student} for student in by_student))
        rows = (
            {
                "id": new_id(),
                "assignment_id": self._assignment_row,
                "student_id": student,
                "timestamp": each.timestamp,
            }
            for student, each in by_student.items()
        )
        self._db.save(t.submission, rows, key=["assignment_id", "student_id"])
        query = select(t.submission.c.student_id, t.submission.c.id)
        query = query.filter_by(assignment_id=self._assignment_row)
        return dict(self._db.rows(query.where(t.submission.c.student_id.in_(by_student))))

    def _make_notebooks(self, submissions: list[str]) -> dict[tuple[str, str], str]:
        """Return the id of each submission's copy of each notebook."""
        rows = (
            {"id": new_id(), "assignment_id": id, "notebook_id": notebook, "flagged": False}
            for id in submissions
            for notebook in self._notebook_rows
        )
        self._db.add_missing(t.submitted_notebook, rows)
        copy = t.submitted_notebook.c
        query = select(copy.assignment_id, copy.notebook_id, copy.id).where(
            copy.notebook_id.in_(self._notebook_rows), copy.assignment_id.in_(submissions)
        )
        return {(submission, notebook): id for submission, notebook, id in self._db.rows(query)}

    def _write_cells(self, submissions: dict[str, Graded]) -> None:
        copies = self._make_notebooks(list(submissions))
        grades, comments, answers = [], [], []
        for id, graded in submissions.items():
            for cell in self._cells:
                score, _, comment = graded.scores.get(cell.key, (None, "", None))
                row = {
                    "id": new_id(),
                    "notebook_id": copies[id, cell.notebook_id],
                    "cell_id": cell.id,
                }
                if cell.points is not None:
                    grades.append(row | {"auto_score": score, "needs_manual_grade": score is None})
                if cell.takes_comment:
                    comments.append(row | {"auto_comment": comment})
            for key, found in graded.scores.items():
                place = {"submission_id": id, "notebook": key.notebook, "cell": key.name}
                answers.append(place | {"digest": found.answer})
        self._db.run_each(self._save_grade, grades)
        self._db.save(t.comment, comments, key=["cell_id", "notebook_id"])
        self._db.save(t.answer, answers)

    def _compare_marks(self, by_student: dict[str, Graded]) -> None:
        answers, same_work, by_stock = {}, set(), set()
        for student, each in by_student.items():
            if each.earlier:
                answers[student] = {key: found.answer for key, found in each.scores.items()}
                if each.is_same_work:
                    same_work.add(student)
                if each.earlier.by_stock:
                    by_stock.add(student)
        if answers:
            marks.compare_with_answers(
                self._book, self._assignment, answers, same_work=same_work, graded_by_stock=by_stock
            )


def _result_row(submission: str, graded: Graded) -> dict[str, Any]:
    doubts, text = graded.result.doubts, graded.text
    return {
        "submission_id": submission,
        "format_version": FORMAT_VERSION,
        "fingerprint": graded.provenance.checks,
        "status": str(graded.result.status),
        "result": text,
        "digest": digest_of_stored(text),
        "doubts": msgspec.json.encode(doubts).decode() if doubts else None,
        "provenance": msgspec.json.encode(graded.provenance).decode(),
    }
