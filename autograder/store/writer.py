"""Writes a result into the gradebook: nbgrader's grades and comments, and our own rows."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from autograder.course.result import FORMAT_VERSION, Result
from autograder.store.gradebook import (
    MARKED_BY_HAND_SQL,
    CellKey,
    Gradebook,
    Provenance,
    answer_key,
    new_id,
)


class CellMark(NamedTuple):
    """What the grader found in one cell."""

    score: float | None  # None: for a human
    answer: str  # a digest, to tell whether a manual grade is about this very answer
    comment: str | None = None


class ResultWriter:
    """Writes one assignment's results. Its cells must not change while this is in use."""

    def __init__(self, book: Gradebook, assignment: str) -> None:
        self._book = book
        self._assignment = assignment
        self._assignment_row = book.assignment_row(assignment)
        self._notebook_rows = list(book.notebook_rows(assignment).values())
        self._cells = book.cells(assignment)

    def write(
        self,
        result: Result,
        scores: dict[CellKey, CellMark],
        *,
        timestamp: datetime | None,
        fingerprint: str,
        origin: Provenance,
        has_changed: Callable[[str | None, str], bool],
    ) -> str:
        """Store one result with its scores, and return the id of the submission.

        Manual grades and comments stay. A manual grade is flagged for another look if
        `has_changed`, which gets the digests of the earlier answer (if known) and of this one.
        """
        submission, notebooks = self._make_rows(result.student, timestamp)
        answers = self._book.answers(submission)
        changed = set()
        for key, found in scores.items():
            name = answer_key(self._assignment, key)
            if has_changed(answers.get(name), found.answer):
                changed.add(key)
            answers[name] = found.answer
        self._write_grades(notebooks, scores, changed)
        self._write_comments(notebooks, scores)
        self._book.db.rows(
            """INSERT INTO autograder_result
            VALUES (:id, :version, :fingerprint, :status, :result, :answers, NULL)
            ON CONFLICT (submission_id) DO UPDATE SET format_version = excluded.format_version,
            fingerprint = excluded.fingerprint, status = excluded.status,
            result = excluded.result, answers = excluded.answers""",
            id=submission,
            version=FORMAT_VERSION,
            fingerprint=fingerprint,
            status=str(result.status),
            result=msgspec.json.encode(replace(result, outputs={})).decode(),
            answers=json.dumps(answers),
        )
        self._book.db.rows(
            """INSERT INTO autograder_origin VALUES (:id, :origin)
            ON CONFLICT (submission_id) DO UPDATE SET origin = excluded.origin""",
            id=submission,
            origin=msgspec.json.encode(origin).decode(),
        )
        return submission

    def _make_rows(self, student: str, timestamp: datetime | None) -> tuple[str, dict[str, str]]:
        """Return the submission's id, and the id of its copy of each notebook."""
        db = self._book.db
        db.rows("INSERT INTO student (id) VALUES (:id) ON CONFLICT DO NOTHING", id=student)
        [(submission,)] = db.rows(
            """INSERT INTO submitted_assignment (id, assignment_id, student_id, timestamp)
            VALUES (:id, :assignment, :student, :time) ON CONFLICT (assignment_id, student_id)
            DO UPDATE SET timestamp = excluded.timestamp RETURNING id""",
            id=new_id(),
            assignment=self._assignment_row,
            student=student,
            time=timestamp,
        )
        notebooks = {}
        for notebook in self._notebook_rows:
            # The update changes nothing. It is there so that an existing row's id is returned.
            [(notebooks[notebook],)] = db.rows(
                """INSERT INTO submitted_notebook (id, assignment_id, notebook_id, flagged)
                VALUES (:id, :submission, :notebook, FALSE) ON CONFLICT (notebook_id, assignment_id)
                DO UPDATE SET flagged = submitted_notebook.flagged RETURNING id""",
                id=new_id(),
                submission=submission,
                notebook=notebook,
            )
        return submission, notebooks

    def _write_grades(
        self, notebooks: dict[str, str], scores: dict[CellKey, CellMark], changed: set[CellKey]
    ) -> None:
        rows = []
        for cell in self._cells:
            if cell.points is not None:
                score = scores[cell.key].score if cell.key in scores else None
                rows.append(
                    {
                        "id": new_id(),
                        "notebook": notebooks[cell.notebook_id],
                        "cell": cell.id,
                        "score": score,
                        "pending": score is None,
                        "changed": cell.key in changed,
                    }
                )
        self._book.db.run_each(
            f"""INSERT INTO grade (id, notebook_id, cell_id, auto_score, needs_manual_grade)
            VALUES (:id, :notebook, :cell, :score, :pending) ON CONFLICT (cell_id, notebook_id)
            DO UPDATE SET auto_score = excluded.auto_score, needs_manual_grade = CASE
            WHEN {MARKED_BY_HAND_SQL} THEN grade.needs_manual_grade OR :changed
            ELSE excluded.needs_manual_grade END""",
            rows,
        )

    def _write_comments(self, notebooks: dict[str, str], scores: dict[CellKey, CellMark]) -> None:
        self._book.db.run_each(
            """INSERT INTO comment (id, notebook_id, cell_id, auto_comment)
            VALUES (:id, :notebook, :cell, :text) ON CONFLICT (cell_id, notebook_id)
            DO UPDATE SET auto_comment = excluded.auto_comment""",
            (
                {
                    "id": new_id(),
                    "notebook": notebooks[cell.notebook_id],
                    "cell": cell.id,
                    "text": scores[cell.key].comment if cell.key in scores else None,
                }
                for cell in self._cells
                if cell.takes_comment
            ),
        )
