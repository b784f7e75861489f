"""nbgrader's gradebook.db, with one table of ours for the verdicts.

nbgrader creates the file. We use plain SQL on it, since its API commits once for each grade.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from autograder.course.assignment import CHECK_PREFIX
from autograder.course.result import FORMAT_VERSION, Result
from autograder.course.settings import Course
from autograder.course.students import Mark, Standing, State, Student
from autograder.errors import UserError
from autograder.store.workspace import put_scripts_on_path

_OUR_TABLE = """
    CREATE TABLE IF NOT EXISTS autograder_result (
        submission_id TEXT PRIMARY KEY, format_version INTEGER NOT NULL, fingerprint TEXT NOT NULL,
        status TEXT NOT NULL, result TEXT NOT NULL, answers TEXT NOT NULL, returned TEXT)"""
# CROSS JOIN fixes the order, to one in which nbgrader's indexes apply.
_SUBMISSIONS = """assignment a
    CROSS JOIN notebook book ON book.assignment_id = a.id AND a.name = :assignment
    CROSS JOIN submitted_assignment s ON s.assignment_id = a.id
    CROSS JOIN submitted_notebook n ON n.assignment_id = s.id AND n.notebook_id = book.id"""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)  # SQLAlchemy stores an interval as a time after this one


class Entry(NamedTuple):
    """A submission as the gradebook has it. One graded by stock nbgrader has no fingerprint."""

    id: str
    notebook_id: str
    timestamp: datetime | None
    penalty: float
    fingerprint: str | None
    status: State | None
    returned: str | None


class CellScore(NamedTuple):
    """What is recorded for one cell with points."""

    score: float | None  # None: for a human
    answer: str  # a digest, to tell whether a manual grade is about this very answer
    comment: str | None = None


@contextmanager
def open_gradebook(course: Course) -> Iterator["Gradebook"]:
    """The caller holds the lock of the work folder."""
    path = course.work_dir / "gradebook.db"
    if not path.exists():
        from nbgrader.api import Gradebook as Stock

        put_scripts_on_path()
        (draft := path.with_suffix(".part")).unlink(missing_ok=True)
        Stock(f"sqlite:///{draft}", course.id).close()
        draft.chmod(0o600)
        draft.rename(path)
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE")) as connection:
            connection.execute(_OUR_TABLE)
            newest = connection.execute("SELECT max(format_version) FROM autograder_result")
            if (newest.fetchone()[0] or 0) > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer autograder. Please upgrade.")
            with connection:
                yield Gradebook(connection)
    except sqlite3.DatabaseError as error:
        raise UserError(f"{path} cannot be used: {error}.") from None


class Gradebook:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._layouts: dict[str, list[Any]] = {}
        self.commit = connection.commit

    def _rows(self, query: str, **values: Any) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def students(self) -> dict[str, Student]:
        rows = self._rows("SELECT id, first_name, last_name, email, lms_user_id FROM student")
        return {row[0]: Student(*(each or "" for each in row)) for row in sorted(rows)}

    def save_students(self, students: Iterable[Student]) -> None:
        self._db.executemany(
            """REPLACE INTO student (id, first_name, last_name, email, lms_user_id)
            VALUES (?, ?, ?, ?, ?)""",
            [[value or None for value in astuple(each)] for each in students],
        )

    def points(self, assignment: str) -> dict[str, float]:
        """The most that each cell can earn, by nbgrader's id of the cell's row."""
        return {row[0]: row[2] for row in self._cells(assignment) if row[2] is not None}

    def graded_cells(self, assignment: str) -> dict[str, float]:
        """The same, by the cell's name."""
        return {row[1]: row[2] for row in self._cells(assignment) if row[2] is not None}

    def _cells(self, assignment: str) -> list[Any]:
        return self._rows(
            """SELECT c.id, c.name, coalesce(g.max_score, t.max_score), c.notebook_id, a.id
            FROM base_cell c JOIN notebook n ON n.id = c.notebook_id
            JOIN assignment a ON a.id = n.assignment_id AND a.name = :assignment
            LEFT JOIN grade_cells g ON g.id = c.id LEFT JOIN task_cells t ON t.id = c.id""",
            assignment=assignment,
        )

    def set_points(self, assignment: str, points: dict[str, float]) -> None:
        rows = [
            (points[name], id) for id, name, most, *_ in self._cells(assignment) if most is not None
        ]
        self._db.executemany("UPDATE grade_cells SET max_score = ? WHERE id = ?", rows)

    def entries(self, assignment: str) -> dict[str, Entry]:
        rows = self._rows(
            f"""SELECT s.student_id, s.id, n.id, s.timestamp, total(n.late_submission_penalty),
            r.fingerprint, r.status, r.returned FROM {_SUBMISSIONS}
            LEFT JOIN autograder_result r ON r.submission_id = s.id GROUP BY s.id""",
            assignment=assignment,
        )
        return {
            student: Entry(id, notebook, time and _read_time(time), *rest)
            for student, id, notebook, time, *rest in rows
        }

    def results(self, assignment: str) -> dict[str, Result]:
        rows = self._rows(
            f"""SELECT s.student_id, r.result FROM {_SUBMISSIONS}
            JOIN autograder_result r ON r.submission_id = s.id ORDER BY s.student_id""",
            assignment=assignment,
        )
        return {student: _decode_result(text) for student, text in rows}

    def marks(self, assignment: str, students: list[str] | None = None) -> dict[str, list[Mark]]:
        """The entries for each cell with points, by student."""
        chosen = (
            "" if students is None else "WHERE s.student_id IN (SELECT value FROM json_each(:ids))"
        )
        values = {"assignment": assignment, "ids": json.dumps(students)}
        cells = f"{_SUBMISSIONS} CROSS JOIN base_cell c ON c.notebook_id = book.id"
        comments = {
            (notebook, name): text
            for notebook, name, text in self._rows(
                f"""SELECT n.id, c.name, coalesce(nullif(m.manual_comment, ''), m.auto_comment)
                FROM {cells}
                CROSS JOIN comment m ON m.cell_id = c.id AND m.notebook_id = n.id {chosen}""",
                **values,
            )
        }
        points = self.points(assignment)
        marks = defaultdict(list)
        for student, notebook, cell, label, auto, manual, extra, pending in self._rows(
            f"""SELECT s.student_id, n.id, c.id, c.name, g.auto_score, g.manual_score,
            g.extra_credit, g.needs_manual_grade FROM {cells}
            CROSS JOIN grade g ON g.cell_id = c.id AND g.notebook_id = n.id {chosen}""",
            **values,
        ):
            name, score = label.removeprefix(CHECK_PREFIX), auto if manual is None else manual
            mark = Mark(
                name,
                None if score is None else round(score + (extra or 0), 6),
                points[cell],
                manual=manual is not None,
                pending=bool(pending) or score is None,
                comment=comments.get((notebook, name)) or "",
            )
            marks[student].append(mark)
        return marks

    def record(
        self,
        assignment: str,
        result: Result,
        fingerprint: str,
        timestamp: datetime | None,
        verdicts: dict[str, CellScore],
    ) -> None:
        """Manual grades and comments stay. One given to an answer that has changed is flagged."""
        if assignment not in self._layouts:
            self._layouts[assignment] = self._cells(assignment)
        cells, db = self._layouts[assignment], self._db
        db.execute("INSERT OR IGNORE INTO student (id) VALUES (?)", [result.student])
        (submission,) = db.execute(
            """INSERT INTO submitted_assignment (id, assignment_id, student_id, timestamp)
            VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET timestamp = excluded.timestamp
            RETURNING id""",
            (_new_id(), cells[0][4], result.student, _written_time(timestamp)),
        ).fetchone()
        (notebook,) = db.execute(
            """INSERT INTO submitted_notebook (id, assignment_id, notebook_id, flagged)
            VALUES (?, ?, ?, 0) ON CONFLICT DO UPDATE SET id = id RETURNING id""",
            (_new_id(), submission, cells[0][3]),
        ).fetchone()
        known = self._rows(
            "SELECT answers FROM autograder_result WHERE submission_id = :id", id=submission
        )
        before = json.loads(known[0][0]) if known else {}
        grades, comments = [], []
        for cell, name, most, *_ in cells:
            verdict = verdicts.get(name)
            if most is None:
                comments.append((_new_id(), notebook, cell, verdict and verdict.comment))
            elif verdict:
                changed = before.get(name, verdict.answer) != verdict.answer
                grades.append(
                    (_new_id(), notebook, cell, verdict.score, verdict.score is None, changed)
                )
        db.executemany(
            """INSERT INTO grade (id, notebook_id, cell_id, auto_score, needs_manual_grade)
            VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET auto_score = excluded.auto_score,
            needs_manual_grade = CASE WHEN manual_score IS NULL THEN excluded.needs_manual_grade
            ELSE needs_manual_grade OR ? END""",
            grades,
        )
        db.executemany(
            """INSERT INTO comment (id, notebook_id, cell_id, auto_comment) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET auto_comment = excluded.auto_comment""",
            comments,
        )
        answers = json.dumps({name: verdict.answer for name, verdict in verdicts.items()})
        stored = msgspec.json.encode(result).decode()
        db.execute(
            """INSERT INTO autograder_result VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE
            SET format_version = excluded.format_version, fingerprint = excluded.fingerprint,
            status = excluded.status, result = excluded.result, answers = excluded.answers""",
            (submission, FORMAT_VERSION, fingerprint, result.status, stored, answers),
        )

    def withdraw(self, assignment: str, entries: list[Entry]) -> None:
        """Take out automatic scores that no longer hold, so that nothing shows them as current."""
        cells = self.points(assignment)
        self._db.executemany(
            """UPDATE grade SET auto_score = NULL,
            needs_manual_grade = needs_manual_grade OR manual_score IS NULL
            WHERE cell_id = ? AND notebook_id = ?""",
            [(cell, entry.notebook_id) for entry in entries for cell in cells],
        )
        self._db.executemany(
            "UPDATE autograder_result SET fingerprint = '' WHERE submission_id = ?",
            [(entry.id,) for entry in entries],
        )

    def due_date(self, assignment: str) -> datetime | None:
        rows = self._rows("SELECT duedate FROM assignment WHERE name = :name", name=assignment)
        return _read_time(rows[0][0]) if rows and rows[0][0] else None

    def save_lateness(
        self, assignment: str, due: datetime | None, standings: list[Standing]
    ) -> None:
        """So that the formgrader, and programs that read the gradebook, agree with us."""
        self._db.execute(
            "UPDATE assignment SET duedate = ? WHERE name = ?", (_written_time(due), assignment)
        )
        entries = self.entries(assignment)
        known = [
            (each, entries[each.student.id]) for each in standings if each.student.id in entries
        ]

        def extension(own: datetime | None) -> str | None:
            return (
                _written_time(_EPOCH + (own.astimezone(UTC) - due))
                if due and own and own != due
                else None
            )

        self._db.executemany(
            "UPDATE submitted_assignment SET extension = ? WHERE id = ?",
            [(extension(each.due), entry.id) for each, entry in known],
        )
        # nbgrader keeps a penalty for each notebook, and adds them up.
        self._db.executemany(
            """UPDATE submitted_notebook SET late_submission_penalty = (id = ?) * ?
            WHERE assignment_id = ?""",
            [
                (entry.notebook_id, each.penalty, entry.id)
                for each, entry in known
                if each.penalty != entry.penalty
            ],
        )

    def mark_returned(self, assignment: str, states: dict[str, str]) -> None:
        entries = self.entries(assignment)
        self._db.executemany(
            "UPDATE autograder_result SET returned = ? WHERE submission_id = ?",
            [(state, entries[student].id) for student, state in states.items()],
        )


_decode_result = msgspec.json.Decoder(Result).decode


def _new_id() -> str:
    return os.urandom(16).hex()


def _written_time(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f") if moment else None


def _read_time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
