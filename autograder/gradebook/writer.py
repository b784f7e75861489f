"""Writes a result into the gradebook: nbgrader's grades and comments, and our own rows."""

import json
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from autograder.engines.provenance import Provenance
from autograder.gradebook.gradebook import (
    MARKED_BY_HAND_SQL,
    CellKey,
    Entry,
    Gradebook,
    answer_key,
    new_id,
)
from autograder.submission.result import FORMAT_VERSION, Result
from autograder.submission.written import same_answer

# Among a submission's digests, this marks that of the answer which a flagged grade was given to.
_GRADED_BY_HAND = "graded by hand: "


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
        origin: Provenance,
        earlier: Entry | None,
        is_same_work: bool,
    ) -> str:
        """Store one result with its scores, and return the id of the submission.

        Manual grades and comments stay. A manual grade is flagged for another look if its answer
        may have changed since the `earlier` entry, which `is_same_work` rules out. The flag is
        lifted when the answer that was graded by hand counts again.
        """
        # Stock nbgrader keeps no digests, and flags manual grades whatever the answer.
        after_stock = earlier is not None and earlier.fingerprint is None
        submission, notebooks = self._make_rows(result.student, timestamp)
        answers = self._book.answers(submission)
        flags = self._manual_flags(notebooks) if earlier is not None else {}
        for key, found in scores.items():
            name = answer_key(self._assignment, key)
            last_answer, answers[name] = answers.get(name), found.answer
            graded_by_hand = answers.pop(_GRADED_BY_HAND + name, None)
            if key not in flags:
                continue
            if graded_by_hand is None and after_stock:
                graded_by_hand = last_answer
            if not flags[key]:
                graded_by_hand = None if after_stock else last_answer  # stock may have had another
                flags[key] = not is_same_work and (
                    graded_by_hand is None or not same_answer(graded_by_hand, found.answer)
                )
            elif graded_by_hand and same_answer(graded_by_hand, found.answer):
                flags[key] = False
            if flags[key]:
                answers[_GRADED_BY_HAND + name] = graded_by_hand or ""
        self._write_grades(notebooks, scores, flags)
        self._write_comments(notebooks, scores)
        self._book.db.rows(
            """INSERT INTO autograder_result
            VALUES (:id, :version, :fingerprint, :status, :result, :answers, NULL)
            ON CONFLICT (submission_id) DO UPDATE SET format_version = excluded.format_version,
            fingerprint = excluded.fingerprint, status = excluded.status,
            result = excluded.result, answers = excluded.answers""",
            id=submission,
            version=FORMAT_VERSION,
            fingerprint=origin.checks,
            status=str(result.status),
            result=msgspec.json.encode(replace(result, outputs={}, files_read={})).decode(),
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

    def _manual_flags(self, notebooks: dict[str, str]) -> dict[CellKey, bool]:
        """For each cell with a manual grade, tell whether that is flagged for another look."""
        query = f"""SELECT needs_manual_grade FROM grade
            WHERE cell_id = :cell AND notebook_id = :notebook AND {MARKED_BY_HAND_SQL}"""
        flags = {}
        for cell in self._cells:
            if cell.points is not None:
                notebook = notebooks[cell.notebook_id]
                for (flag,) in self._book.db.rows(query, cell=cell.id, notebook=notebook):
                    flags[cell.key] = bool(flag)
        return flags

    def _write_grades(
        self, notebooks: dict[str, str], scores: dict[CellKey, CellMark], flags: dict[CellKey, bool]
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
                        "is_read": cell.key in flags,
                        "flagged": flags.get(cell.key, False),
                    }
                )
        self._book.db.run_each(
            f"""INSERT INTO grade (id, notebook_id, cell_id, auto_score, needs_manual_grade)
            VALUES (:id, :notebook, :cell, :score, :pending) ON CONFLICT (cell_id, notebook_id)
            DO UPDATE SET auto_score = excluded.auto_score, needs_manual_grade = CASE
            WHEN :is_read THEN :flagged WHEN {MARKED_BY_HAND_SQL} THEN grade.needs_manual_grade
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
