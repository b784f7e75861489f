"""nbgrader's gradebook: students, cells, submissions and their marks, with our results beside them.

We use plain SQL on nbgrader's schema, because its own API commits once for each grade and takes
seconds to import. `writer`, `dates`, `history`, `lesson` and `people` each look after one part.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from autograder.assignment.model import CHECK_PREFIX
from autograder.engines.provenance import Provenance
from autograder.gradebook import schema
from autograder.gradebook.autograded import is_written_by_stock
from autograder.gradebook.database import Database, connect, read_interval, read_time, sqlite_file
from autograder.settings.course import Course
from autograder.submission.result import Result
from autograder.submission.students import Mark, Student

WITHDRAWN = ""  # the fingerprint of a result that no longer holds

# In SQLite, CROSS JOIN fixes the order of the tables, to one in which nbgrader's indexes apply.
_SUBMISSIONS = "assignment a CROSS JOIN submitted_assignment s"
_OF_ASSIGNMENT = "a.name = :assignment AND s.assignment_id = a.id"
_NOTEBOOKS = f"{_SUBMISSIONS} CROSS JOIN notebook book CROSS JOIN submitted_notebook n"
_OF_SUBMISSIONS = f"""{_OF_ASSIGNMENT} AND book.assignment_id = a.id
    AND n.assignment_id = s.id AND n.notebook_id = book.id"""
MARKED_BY_HAND_SQL = "(grade.manual_score IS NOT NULL OR coalesce(grade.extra_credit, 0) <> 0)"
_TEXT = "coalesce(nullif(r.manual_comment, ''), r.auto_comment)"
_MAX_PARAMETERS = 500  # of one query, which is well within every database's limit


class Entry(NamedTuple):
    """A submission as the gradebook has it. One graded by stock nbgrader has no fingerprint."""

    id: str
    timestamp: datetime | None
    extension: timedelta | None
    penalty: float
    fingerprint: str | None = None  # or WITHDRAWN; its value matters only where `origin` is None
    status: str = "graded"
    returned: str | None = None  # a digest of the grade that was last handed back
    origin: Provenance | None = None  # the first version of autograder kept none


class CellKey(NamedTuple):
    """Names a cell within an assignment."""

    notebook: str
    name: str  # nbgrader's grade_id


class CellRow(NamedTuple):
    """One of nbgrader's rows for a cell. A written answer has two: for its grade and comment."""

    id: str
    key: CellKey
    notebook_id: str
    points: float | None  # None if the row takes no grade
    takes_comment: bool


@contextmanager
def open_gradebook(course: Course) -> Iterator["Gradebook"]:
    """Open the gradebook to write, creating it if need be. The caller holds the course's lock.

    What was written is committed at the end, unless the block raises.
    """
    schema.create_file(course)
    with connect(course, writable=True) as db:
        schema.prepare_to_write(db, course)
        yield Gradebook(db, course)
        db.commit()


@contextmanager
def read_gradebook(course: Course) -> Iterator["Gradebook"]:
    """Open the gradebook for queries. This needs no lock, and creates and changes nothing."""
    with connect(course, writable=False) as db:
        yield Gradebook(schema.ReadOnly(db), course)


def is_writable(course: Course) -> bool:
    """Tell a course that is in use from a read-only archive of one."""
    paths = (course.work_dir, course.private_dir, sqlite_file(course))
    return all(os.access(path, os.W_OK) for path in paths if path and path.exists())


def new_id() -> str:
    """Make an id for a row, of the kind that nbgrader uses."""
    return os.urandom(16).hex()


class Gradebook:
    """An open gradebook. Assignments and students are named as in the course's folders."""

    def __init__(self, db: Database, course: Course) -> None:
        self.db = db
        self.course = course

    def commit(self) -> None:
        self.db.commit()

    # Students

    def students(self) -> dict[str, Student]:
        """Everyone whom the gradebook knows, by id, with those who were dropped."""
        rows = self.db.rows("SELECT id, first_name, last_name, email, lms_user_id FROM student")
        return {row[0]: Student(*(value or "" for value in row)) for row in sorted(rows)}

    def save_students(self, students: Iterable[Student]) -> None:
        """Add students, or replace the details of known ones."""
        self.db.run_each(
            """INSERT INTO student (id, first_name, last_name, email, lms_user_id)
            VALUES (:id, :first_name, :last_name, :email, :lms_user_id)
            ON CONFLICT (id) DO UPDATE SET first_name = excluded.first_name,
            last_name = excluded.last_name, email = excluded.email,
            lms_user_id = excluded.lms_user_id""",
            ({name: value or None for name, value in asdict(each).items()} for each in students),
        )

    def dropped(self) -> set[str]:
        """The students who have left the course. Their work and grades are kept."""
        return {student for (student,) in self.db.rows("SELECT student FROM autograder_dropped")}

    def aliases(self) -> dict[str, str]:
        """For each id that was merged away, the student who has its work now."""
        return dict(self.db.rows("SELECT alias, student FROM autograder_alias"))

    def student_id_for(self, login: str) -> str | None:
        """Find whose login this is, through merges and in any letter case. None if nobody's."""
        for query in (
            "SELECT student FROM autograder_alias WHERE alias = :login",
            "SELECT id FROM student WHERE id = :login",
        ):
            if found := self.db.rows(query, login=login):
                return str(found[0][0])
        known = {id: id for (id,) in self.db.rows("SELECT id FROM student")} | self.aliases()
        alike = {id for name, id in known.items() if name.casefold() == login.casefold()}
        return alike.pop() if len(alike) == 1 else None

    # An assignment's cells

    def assignment_ids(self) -> list[str]:
        """The assignments that have ever been generated."""
        return sorted(name for (name,) in self.db.rows("SELECT name FROM assignment"))

    def assignment_row(self, assignment: str) -> str | None:
        """The id of an assignment's row, or None if it has never been generated."""
        rows = self.db.rows("SELECT id FROM assignment WHERE name = :name", name=assignment)
        return rows[0][0] if rows else None

    def due_date(self, assignment: str) -> datetime | None:
        """The due date as stored. `dates.deadline_of` gives the one that is in force."""
        rows = self.db.rows("SELECT duedate FROM assignment WHERE name = :name", name=assignment)
        return read_time(rows[0][0]) if rows else None

    def notebook_rows(self, assignment: str) -> dict[str, str]:
        """The id of the row of each of an assignment's notebooks, by name."""
        rows = self.db.rows(
            """SELECT n.name, n.id FROM notebook n
            JOIN assignment a ON a.id = n.assignment_id AND a.name = :assignment""",
            assignment=assignment,
        )
        return dict(sorted(rows))

    def cells(self, assignment: str) -> list[CellRow]:
        rows = self.db.rows(
            """SELECT c.id, n.name, c.name, n.id, coalesce(g.max_score, t.max_score), g.id IS NULL
            FROM base_cell c JOIN notebook n ON n.id = c.notebook_id
            JOIN assignment a ON a.id = n.assignment_id AND a.name = :assignment
            LEFT JOIN grade_cells g ON g.id = c.id LEFT JOIN task_cells t ON t.id = c.id""",
            assignment=assignment,
        )
        return [
            CellRow(id, CellKey(notebook, name), notebook_id, points, bool(takes_comment))
            for id, notebook, name, notebook_id, points, takes_comment in rows
        ]

    def points(self, assignment: str) -> dict[CellKey, float]:
        """The most that each cell with a grade can earn."""
        return {cell.key: cell.points for cell in self.cells(assignment) if cell.points is not None}

    def max_score(self, assignment: str) -> float:
        return round(sum(self.points(assignment).values(), 0.0), 6)

    def graded_cells(self, assignment: str) -> dict[str, float]:
        """The same as `points`, by the cell's name alone, for an assignment of one notebook."""
        return {key.name: points for key, points in self.points(assignment).items()}

    # Submissions

    def entries(self, assignment: str) -> dict[str, Entry]:
        """Each student's submission."""
        submissions = self.db.rows(
            f"""SELECT s.student_id, s.id, s.timestamp, s.extension, sum(n.late_submission_penalty)
            FROM {_NOTEBOOKS} WHERE {_OF_SUBMISSIONS}
            GROUP BY s.student_id, s.id, s.timestamp, s.extension""",
            assignment=assignment,
        )
        results = self.beside(
            assignment, "autograder_result", "r.fingerprint, r.status, r.returned"
        )
        origins = self.beside(assignment, "autograder_origin", "r.origin")
        superseded = self._superseded(assignment, origins)
        entries = {}
        for student, id, time, extension, penalty in submissions:
            entry = Entry(id, read_time(time), read_interval(extension), penalty or 0.0)
            if student in results and student not in superseded:
                fingerprint, status, returned = results[student]
                entry = entry._replace(fingerprint=fingerprint, status=status, returned=returned)
            if student in origins and student not in superseded:
                entry = entry._replace(origin=_decode_origin(origins[student][0]))
            entries[student] = entry
        return entries

    def results(self, assignment: str) -> dict[str, Result]:
        """The stored result of each student, whether or not it still holds."""
        stored = sorted(self.beside(assignment, "autograder_result", "r.result").items())
        origins = self.beside(assignment, "autograder_origin", "r.submission_id")
        superseded = self._superseded(assignment, origins)
        # After a merge, a result still names the id under which it was graded.
        return {
            id: replace(_decode_result(text), student=id)
            for id, (text,) in stored
            if id not in superseded
        }

    def _superseded(self, assignment: str, students: Iterable[str]) -> set[str]:
        """Pick those whom stock nbgrader has graded since we did. Our result is then ignored."""
        if assignment in self.course.assignment_ids():
            return set()
        return {each for each in students if is_written_by_stock(self.course, each, assignment)}

    def beside(self, assignment: str, table: str, columns: str) -> dict[str, list[str]]:
        """Read one of our tables, as `r`, that has a row for a submission. Keyed by student."""
        rows = self.db.rows(
            f"""SELECT s.student_id, {columns} FROM {_SUBMISSIONS} CROSS JOIN {table} r
            WHERE {_OF_ASSIGNMENT} AND r.submission_id = s.id""",
            assignment=assignment,
        )
        return {student: values for student, *values in rows}

    def marks(self, assignment: str, students: list[str] | None = None) -> dict[str, list[Mark]]:
        """Each student's mark for each cell with points. `students` may spare reading others'."""
        cells = {cell.id: cell for cell in self.cells(assignment)}
        comments = {
            (student, cells[cell_id].key): text
            for student, cell_id, text in self._by_cell("comment", _TEXT, assignment, students)
        }
        # An exercise's points are in the cell of its check, and its comment in the answer's.
        prefix = CHECK_PREFIX if assignment in self.course.assignment_ids() else ""
        columns = "r.auto_score, r.manual_score, r.extra_credit, r.needs_manual_grade"
        answers = {
            id: CellKey(cell.key.notebook, cell.key.name.removeprefix(prefix))
            for id, cell in cells.items()
        }
        marks = defaultdict(list)
        for student, cell_id, *grade in self._by_cell("grade", columns, assignment, students):
            automatic, manual, extra, pending = grade
            cell, answer = cells[cell_id], answers[cell_id]
            score = automatic if manual is None else manual
            mark = Mark(
                answer.name,
                None if score is None else round(score + (extra or 0), 6),
                cell.points or 0.0,
                manual=manual is not None,
                pending=bool(pending) or score is None,
                comment=comments.get((student, answer)) or "",
                notebook=answer.notebook,
                extra_credit=extra or 0.0,
            )
            marks[student].append(mark)
        return marks

    def remarks(self, assignment: str, students: list[str] | None = None) -> dict[str, list[Mark]]:
        """Each student's comments on answers that have no points, as marks without a score."""
        keys = {cell.id: cell.key for cell in self.cells(assignment)}
        with_points = self.points(assignment)
        remarks = defaultdict(list)
        for student, cell_id, text in self._by_cell("comment", _TEXT, assignment, students):
            key = keys[cell_id]
            if text and key not in with_points:
                remarks[student].append(
                    Mark(key.name, None, 0.0, comment=text, notebook=key.notebook)
                )
        return remarks

    def _by_cell(
        self, table: str, columns: str, assignment: str, students: list[str] | None
    ) -> list[Any]:
        """Read `grade` or `comment` as `r`. Each row starts with its student and its cell's id."""
        named, condition = {}, ""
        if students and len(students) <= _MAX_PARAMETERS:
            named = {f"student{index}": student for index, student in enumerate(students)}
            condition = f"AND s.student_id IN ({', '.join(f':{name}' for name in named)})"
        return self.db.rows(
            f"""SELECT s.student_id, c.id, {columns}
            FROM {_NOTEBOOKS} CROSS JOIN base_cell c CROSS JOIN {table} r
            WHERE {_OF_SUBMISSIONS} AND c.notebook_id = book.id
            AND r.cell_id = c.id AND r.notebook_id = n.id {condition}""",
            assignment=assignment,
            **named,
        )

    def withdraw(self, assignment: str, entries: list[Entry]) -> None:
        """Take out automatic scores that no longer hold, so that nothing shows them as current."""
        self.db.run_each(
            f"""UPDATE grade SET auto_score = NULL,
            needs_manual_grade = needs_manual_grade OR NOT {MARKED_BY_HAND_SQL}
            WHERE cell_id = :cell AND notebook_id = (SELECT id FROM submitted_notebook
                WHERE notebook_id = :notebook AND assignment_id = :submission)""",
            (
                {"cell": cell.id, "notebook": cell.notebook_id, "submission": entry.id}
                for cell in self.cells(assignment)
                for entry in entries
            ),
        )
        self.mark_withdrawn(entries)

    def mark_withdrawn(self, entries: Iterable[Entry]) -> None:
        """Note that results no longer hold, so that `grade` makes them again."""
        self.db.run_each(
            "UPDATE autograder_result SET fingerprint = :withdrawn WHERE submission_id = :id",
            ({"withdrawn": WITHDRAWN, "id": entry.id} for entry in entries),
        )

    def save_penalties(self, penalties: dict[str, float]) -> None:
        """Store late penalties, by the id of the submission."""
        # Naming the notebooks lets the table's index serve, or every row would be searched.
        is_own = """assignment_id = :id AND notebook_id IN (SELECT n.id FROM notebook n
            JOIN submitted_assignment s ON s.assignment_id = n.assignment_id WHERE s.id = :id)"""
        # nbgrader keeps a penalty for each notebook and adds them up, so one notebook gets it all.
        self.db.run_each(
            f"""UPDATE submitted_notebook SET late_submission_penalty = CASE
            WHEN id = (SELECT min(id) FROM submitted_notebook WHERE {is_own})
            THEN :penalty ELSE 0.0 END WHERE {is_own}""",
            ({"id": id, "penalty": penalty} for id, penalty in penalties.items()),
        )

    def save_times(self, times: dict[str, datetime]) -> None:
        """Store when work was handed in, by the id of the submission."""
        self.db.run_each(
            "UPDATE submitted_assignment SET timestamp = :time WHERE id = :id",
            ({"id": id, "time": time} for id, time in times.items()),
        )

    def mark_returned(self, assignment: str, digests: dict[str, str]) -> None:
        """Store a digest of the grade that each student has just been given back."""
        entries = self.entries(assignment)
        self.db.run_each(
            "UPDATE autograder_result SET returned = :digest WHERE submission_id = :id",
            ({"digest": digest, "id": entries[student].id} for student, digest in digests.items()),
        )

    def answers(self, submission_id: str) -> dict[str, str]:
        """The digest of each answer that was last graded, by `answer_key`."""
        rows = self.db.rows(
            "SELECT answers FROM autograder_result WHERE submission_id = :id", id=submission_id
        )
        return json.loads(rows[0][0]) if rows else {}

    def save_answers(self, submission_id: str, answers: dict[str, str]) -> None:
        self.db.rows(
            "UPDATE autograder_result SET answers = :answers WHERE submission_id = :id",
            answers=json.dumps(answers),
            id=submission_id,
        )


def answer_key(assignment: str, cell: CellKey) -> str:
    """Name a cell among a submission's digests of answers."""
    return cell.name if cell.notebook == assignment else f"{cell.notebook}/{cell.name}"


_decode_result = msgspec.json.Decoder(Result).decode
_decode_origin = msgspec.json.Decoder(Provenance).decode
