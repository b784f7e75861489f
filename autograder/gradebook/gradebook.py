"""nbgrader's gradebook: students, cells and submissions, with our results beside them.

We use its tables directly, because its own API commits once for each grade and takes seconds to
import. `writer`, `marks`, `attempts`, `decisions`, `dates`, `history`, `lesson` and `people` each
look after one part.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    ColumnElement,
    Double,
    Select,
    Table,
    Text,
    Update,
    and_,
    bindparam,
    case,
    func,
    select,
)

from autograder.engines.provenance import Provenance
from autograder.errors import UserError
from autograder.gradebook import migration
from autograder.gradebook import tables as t
from autograder.gradebook.autograded import is_written_by_stock
from autograder.gradebook.database import Database, connect
from autograder.gradebook.workspace import (
    exclusively,
    gradebook_url,
    put_scripts_on_path,
    sqlite_file,
    sqlite_url,
)
from autograder.settings.course import Course
from autograder.submission.doubts import Doubt
from autograder.submission.result import Result
from autograder.submission.students import Mark, Student

WITHDRAWN = ""  # the fingerprint of a result that no longer holds

_MAX_PARAMETERS = 500  # of one query, which is well within every database's limit
# These run for every student or every batch of results, so they are built once.
_BY_LOGIN = (
    select(t.alias.c.student).filter_by(alias=bindparam("login")),
    select(t.student.c.id).filter_by(id=bindparam("login")),
)
_ASSIGNMENT_ID = select(t.assignment.c.id).filter_by(name=bindparam("assignment"))
_OF_ASSIGNMENT = t.submission.c.assignment_id == _ASSIGNMENT_ID.scalar_subquery()
_SUBMISSIONS = select(t.submission.c.student_id, t.submission.c.id).where(_OF_ASSIGNMENT)
_NOTEBOOKS = select(t.notebook.c.name, t.notebook.c.id).filter_by(
    assignment_id=_ASSIGNMENT_ID.scalar_subquery()
)
_CELLS = (
    select(
        t.base_cell.c.id,
        t.notebook.c.name,
        t.base_cell.c.name,
        t.notebook.c.id,
        func.coalesce(t.grade_cell.c.max_score, t.task_cell.c.max_score),
        t.grade_cell.c.id.is_(None),
    )
    .join_from(t.base_cell, t.notebook, t.notebook.c.id == t.base_cell.c.notebook_id)
    .outerjoin(t.grade_cell, t.grade_cell.c.id == t.base_cell.c.id)
    .outerjoin(t.task_cell, t.task_cell.c.id == t.base_cell.c.id)
    .where(t.notebook.c.assignment_id == _ASSIGNMENT_ID.scalar_subquery())
)
# Each submission with its notebooks. nbgrader's indexes begin with the notebook or the cell, so the
# queries name those. An outer join keeps SQLite to the order of tables in which the indexes apply.
_SUBMITTED = t.submission.outerjoin(
    t.submitted_notebook,
    (t.submitted_notebook.c.assignment_id == t.submission.c.id)
    & t.submitted_notebook.c.notebook_id.in_(bindparam("notebooks")),
)


class Entry(NamedTuple):
    """A submission as the gradebook has it. One graded by stock nbgrader has no fingerprint."""

    id: str
    timestamp: datetime | None
    extension: timedelta | None
    penalty: float
    fingerprint: str | None = None  # or WITHDRAWN; its value matters only with no provenance
    status: str = "graded"
    digest: str = ""  # of the stored result, if we made one
    provenance: Provenance | None = None  # None where none was stored
    doubts: tuple[Doubt, ...] = ()  # those that grading found

    @property
    def by_stock(self) -> bool:
        """Whether stock nbgrader, and not we, made its scores."""
        return self.fingerprint is None

    @property
    def predates_doubts(self) -> bool:
        """Whether its scores are those of an autograder that held no grade for a doubt."""
        return not self.by_stock and (not self.provenance or self.provenance.format_version == 1)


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
    _create_file(course)
    with connect(course, writable=True) as db:
        is_up_to_date = migration.is_up_to_date(db)
        if t.assignment.name not in db.tables():
            db.commit()
            _create_nbgrader_tables(gradebook_url(course), course)
        if not is_up_to_date:
            migration.migrate(db, course)
            migration.remove_marker_files(course)
        yield Gradebook(db, course)
        db.commit()


@contextmanager
def open_unlocked(course: Course) -> Iterator["Gradebook"]:
    """Open the gradebook to save marks and decisions, even while another command is running.

    Only a gradebook that has yet to be made or migrated waits for the course's lock.
    """
    with connect(course, writable=False) as db:
        if migration.is_up_to_date(db):
            db.writable = True
            yield Gradebook(db, course)
            db.commit()
            return
    with exclusively(course), open_gradebook(course):
        pass
    with open_gradebook(course) as book:
        yield book


@contextmanager
def read_gradebook(course: Course) -> Iterator["Gradebook"]:
    """Open the gradebook for queries. This needs no lock, and creates and changes nothing.

    It also works on an earlier format, and in a course that has no gradebook yet.
    """
    with connect(course, writable=False) as db:
        if migration.is_up_to_date(db):
            yield Gradebook(db, course)
            return
        with db.copy_in_memory(migration.stored_tables(db)) as copy:
            db.commit()  # a server holds locks on the tables until then
            t.NBGRADERS.create_all(copy.connection)
            migration.migrate(copy, course)
            copy.writable = False
            yield Gradebook(copy, course)


def _create_file(course: Course) -> None:
    """Have nbgrader create gradebook.db, if the course uses one and it is missing."""
    path = sqlite_file(course)
    if path is None or path.exists():
        return
    if not path.parent.is_dir():
        raise UserError(f"The gradebook cannot be made, because there is no folder {path.parent}.")
    draft = path.with_suffix(".part")
    draft.unlink(missing_ok=True)
    _create_nbgrader_tables(sqlite_url(draft), course)
    draft.chmod(0o600)
    draft.rename(path)


def _create_nbgrader_tables(url: str, course: Course) -> None:
    from nbgrader.api import Gradebook as NbgraderGradebook

    put_scripts_on_path()
    NbgraderGradebook(url, course.id or "default_course").close()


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
        self.conventions = cache(course.conventions)  # which searches the course's folders

    def commit(self) -> None:
        self.db.commit()

    def upgraded_at(self) -> datetime:
        """When the gradebook was made, or brought to the present format."""
        return cast(datetime, self.db.rows(select(func.min(t.upgrade.c.time)))[0][0])

    # Students

    def students(self) -> dict[str, Student]:
        """Everyone whom the gradebook knows, by id, with those who were dropped."""
        rows = self.db.rows(t.student.select())
        return {row[0]: Student(*(value or "" for value in row)) for row in sorted(rows)}

    def save_students(self, students: Iterable[Student]) -> None:
        """Add students, or replace the details of known ones."""
        self.db.save(
            t.student,
            ({name: value or None for name, value in asdict(each).items()} for each in students),
        )

    def dropped(self) -> set[str]:
        """The students who have left the course. Their work and grades are kept."""
        return {student for (student,) in self.db.rows(t.dropped.select())}

    def aliases(self) -> dict[str, str]:
        """For each id that was merged away, the student who has its work now."""
        return dict(self.db.rows(t.alias.select()))

    def student_id_for(self, login: str) -> str | None:
        """Find whose login this is, through merges and in any letter case. None if nobody's."""
        for query in _BY_LOGIN:
            if found := self.db.rows(query, login=login):
                return str(found[0][0])
        known = {id: id for (id,) in self.db.rows(select(t.student.c.id))} | self.aliases()
        alike = {id for name, id in known.items() if name.casefold() == login.casefold()}
        return alike.pop() if len(alike) == 1 else None

    # An assignment's cells

    def assignment_ids(self) -> list[str]:
        """The assignments that have ever been generated."""
        return sorted(name for (name,) in self.db.rows(select(t.assignment.c.name)))

    def assignment_row(self, assignment: str) -> str | None:
        """The id of an assignment's row, or None if it has never been generated."""
        rows = self.db.rows(_ASSIGNMENT_ID, assignment=assignment)
        return rows[0][0] if rows else None

    def due_date(self, assignment: str) -> datetime | None:
        """The due date as stored. `dates.deadline_of` gives the one that is in force."""
        rows = self.db.rows(select(t.assignment.c.duedate).filter_by(name=assignment))
        return rows[0][0] if rows else None

    def notebook_rows(self, assignment: str) -> dict[str, str]:
        """The id of the row of each of an assignment's notebooks, by name."""
        return dict(sorted(self.db.rows(_NOTEBOOKS, assignment=assignment)))

    def cells(self, assignment: str) -> list[CellRow]:
        rows = self.db.rows(_CELLS, assignment=assignment)
        return [
            CellRow(id, CellKey(notebook, name), notebook_id, points, bool(takes_comment))
            for id, notebook, name, notebook_id, points, takes_comment in rows
        ]

    def points(self, assignment: str) -> dict[CellKey, float]:
        """The most that each cell with a grade can earn."""
        return {cell.key: cell.points for cell in self.cells(assignment) if cell.points is not None}

    def key_of(self, assignment: str, mark: Mark) -> CellKey:
        """Name the cell that holds a mark's points."""
        prefix = self.conventions(assignment).points_prefix
        check = CellKey(mark.notebook, prefix + mark.name)
        return check if check in self.points(assignment) else CellKey(mark.notebook, mark.name)

    def max_score(self, assignment: str) -> float:
        return round(sum(self.points(assignment).values(), 0.0), 6)

    def graded_cells(self, assignment: str) -> dict[str, float]:
        """The same as `points`, by the cell's name alone, for an assignment of one notebook."""
        return {key.name: points for key, points in self.points(assignment).items()}

    # Submissions

    def submission_ids(self, assignment: str, students: list[str] | None = None) -> dict[str, str]:
        """The id of the submission of each of these students, or of all."""
        return dict(self._rows_of(students, _SUBMISSIONS, assignment=assignment))

    def submitters(self, assignment: str, submissions: list[str]) -> dict[str, str]:
        """The student of each of these submissions that the assignment has."""
        query = _SUBMISSIONS.where(t.submission.c.id.in_(submissions))
        return {id: student for student, id in self.db.rows(query, assignment=assignment)}

    def entries(self, assignment: str) -> dict[str, Entry]:
        """Each student's submission."""
        own = t.submission.c["student_id", "id", "timestamp", "extension"]
        query = (
            select(*own, func.sum(t.submitted_notebook.c.late_submission_penalty))
            .select_from(_SUBMITTED)
            .where(_OF_ASSIGNMENT)
            .group_by(*own)
            .having(func.count(t.submitted_notebook.c.id) > 0)
        )
        notebooks = list(self.notebook_rows(assignment).values())
        submissions = self.db.rows(query, assignment=assignment, notebooks=notebooks)
        results = self._results(
            assignment, *t.result.c["doubts", "fingerprint", "status", "digest"]
        )
        entries = {}
        for student, id, time, extension, penalty in submissions:
            ours: tuple[Any, ...] = ()
            if student in results:
                provenance, doubts, *columns = results[student]
                provenance = provenance and _decode_provenance(provenance)
                ours = (*columns, provenance, _decode_doubts(doubts) if doubts else ())
            entries[student] = Entry(id, time, extension, penalty or 0.0, *ours)
        return entries

    def results(self, assignment: str, students: list[str] | None = None) -> dict[str, Result]:
        """The stored result of these students or of all, whether or not it still holds."""
        stored = sorted(self._results(assignment, t.result.c.result, students=students).items())
        # After a merge, a result still names the id under which it was graded.
        return {id: replace(_decode_result(text), student=id) for id, (_, text) in stored}

    def _results(
        self, assignment: str, *columns: ColumnElement[Any], students: list[str] | None = None
    ) -> dict[str, list[Any]]:
        """Read each student's provenance, and then these columns of their result.

        A result is left out if stock nbgrader has graded the work since we did.
        """
        rows = self.rows_by_student(
            assignment, t.result, t.result.c.provenance, *columns, students=students
        )
        if not self.conventions(assignment).allows_stock_grading:
            return rows
        return {
            student: row
            for student, row in rows.items()
            if not (row[0] and is_written_by_stock(self.course, student, assignment))
        }

    def rows_by_student(
        self,
        assignment: str,
        table: Table,
        *columns: ColumnElement[Any],
        where: Iterable[ColumnElement[bool]] = (),
        students: list[str] | None = None,
    ) -> dict[str, list[Any]]:
        """Read columns of one of our tables that has a row for a submission, keyed by student."""
        query = select(t.submission.c.student_id, *columns)
        query = query.where(_OF_ASSIGNMENT, table.c.submission_id == t.submission.c.id, *where)
        rows = self._rows_of(students, query, assignment=assignment)
        return {student: values for student, *values in rows}

    def rows_by_item(
        self,
        assignment: str,
        students: list[str] | None,
        table: Table,
        *columns: ColumnElement[Any],
    ) -> dict[tuple[str, CellKey], list[Any]]:
        """Read columns of `answer` or `mark`, keyed by student and cell."""
        query = _query_by_item(table, columns)
        rows = self._rows_of(students, query, assignment=assignment)
        return {(id, CellKey(notebook, cell)): values for id, notebook, cell, *values in rows}

    def rows_by_cell(
        self,
        assignment: str,
        students: list[str] | None,
        table: Table,
        *columns: ColumnElement[Any],
        where: Iterable[ColumnElement[bool]] = (),
    ) -> list[Any]:
        """Read columns of `grade` or `comment`, each row after its student and its CellRow."""
        cells = {cell.id: cell for cell in self.cells(assignment)}
        query = _query_by_cell(table, columns, tuple(where))
        notebooks = list({cell.notebook_id for cell in cells.values()})
        rows = self._rows_of(
            students, query, assignment=assignment, notebooks=notebooks, cells=list(cells)
        )
        return [(student, cells[id], *values) for student, id, *values in rows if id]

    def _rows_of(self, students: list[str] | None, query: Select[Any], **values: Any) -> list[Any]:
        """Run a query whose first column is the student, for these students or else for all."""
        if students is None:
            return self.db.rows(query, **values)
        if len(students) <= _MAX_PARAMETERS:
            return self.db.rows(_for_some_students(query), students=students, **values)
        chosen = set(students)
        return [row for row in self.db.rows(query, **values) if row[0] in chosen]

    def withdraw(self, assignment: str, entries: list[Entry]) -> None:
        """Take out automatic scores that no longer hold, so that nothing shows them as current."""
        needs_a_look = t.grade.c.needs_manual_grade | ~t.IS_MANUAL
        statement = t.grade.update().values(auto_score=None, needs_manual_grade=needs_a_look)
        self.db.run_each(
            statement.where(is_of_cell(t.grade)),
            (
                {"cell": cell.id, "notebook": cell.notebook_id, "submission": entry.id}
                for cell in self.cells(assignment)
                for entry in entries
            ),
        )
        self.mark_withdrawn(entries)

    def mark_withdrawn(self, entries: Iterable[Entry]) -> None:
        """Note that results no longer hold, so that `grade` makes them again."""
        self.db.update(t.result.c.fingerprint, {entry.id: WITHDRAWN for entry in entries})

    def save_automatic(self, assignment: str, scores: dict[tuple[str, CellKey], Any]) -> None:
        """Store the automatic scores that a decision gives, by the submission's id and the cell."""
        cells = {cell.key: cell for cell in self.cells(assignment) if cell.points is not None}
        score = bindparam("score", type_=Double)
        waits = case((t.IS_MANUAL, t.grade.c.needs_manual_grade), else_=score.is_(None))
        statement = t.grade.update().values(auto_score=score, needs_manual_grade=waits)
        rows = (
            {"cell": cell.id, "notebook": cell.notebook_id, "submission": id, "score": each}
            for (id, key), each in scores.items()
            for cell in [cells[key]]
        )
        self.db.run_each(statement.where(is_of_cell(t.grade)), rows)

    def save_penalties(self, penalties: dict[str, float]) -> None:
        """Store late penalties, by the id of the submission."""
        self.db.run_each(
            _SAVE_PENALTY, ({"submission": id, "penalty": each} for id, each in penalties.items())
        )

    def save_times(self, times: dict[str, datetime | None]) -> None:
        """Store when work was handed in, by the id of the submission."""
        self.db.update(t.submission.c.timestamp, times)

    def mark_returned(self, assignment: str, digests: dict[str, str]) -> None:
        """Store a digest of the grade that each student has just been given back."""
        rows = ({"student": id, "digest": each} for id, each in digests.items())
        self.db.save(t.returned, (row | {"assignment": assignment} for row in rows))

    def returned(self, assignment: str) -> dict[str, str]:
        """The digest of the grade that each student was last given back."""
        query = select(*t.returned.c["student", "digest"]).filter_by(assignment=assignment)
        return dict(self.db.rows(query))

    def answers(
        self, assignment: str, students: list[str] | None = None
    ) -> dict[tuple[str, CellKey], str]:
        """The digest of each answer that we last graded, by student and cell."""
        rows = self.rows_by_item(assignment, students, t.answer, t.answer.c.digest)
        return {place: digest for place, (digest,) in rows.items()}


# To build a query takes longer than to run it for one student, so the latest ones are kept.
_Expressions = tuple[ColumnElement[Any], ...]


@lru_cache
def _query_by_item(table: Table, columns: _Expressions) -> Select[Any]:
    query = select(t.submission.c.student_id, table.c.notebook, table.c.cell, *columns)
    return query.where(_OF_ASSIGNMENT, table.c.submission_id == t.submission.c.id)


@lru_cache
def _query_by_cell(table: Table, columns: _Expressions, where: _Expressions) -> Select[Any]:
    is_own = table.c.notebook_id == t.submitted_notebook.c.id
    is_wanted = and_(is_own, table.c.cell_id.in_(bindparam("cells")), *where)
    query = select(t.submission.c.student_id, table.c.cell_id, *columns)
    return query.select_from(_SUBMITTED.outerjoin(table, is_wanted)).where(_OF_ASSIGNMENT)


@lru_cache
def _for_some_students(query: Select[Any]) -> Select[Any]:
    return query.where(t.submission.c.student_id.in_(bindparam("students")))


def is_of_cell(table: Table) -> ColumnElement[bool]:
    """Match the row of `grade` or `comment` for the parameters cell, notebook and submission."""
    copy = select(t.submitted_notebook.c.id).filter_by(
        notebook_id=bindparam("notebook"), assignment_id=bindparam("submission")
    )
    return (table.c.cell_id == bindparam("cell")) & (table.c.notebook_id == copy.scalar_subquery())


def _penalty_statement() -> Update:
    """nbgrader keeps a penalty for each notebook and adds them up, so one notebook gets it all."""
    copy, sibling = t.submitted_notebook, t.submitted_notebook.alias()
    submission = bindparam("submission", type_=Text)
    # Naming the notebooks lets the table's index serve, or every row would be searched.
    notebooks = select(t.notebook.c.id).where(
        t.notebook.c.assignment_id == t.submission.c.assignment_id, t.submission.c.id == submission
    )
    first = select(func.min(sibling.c.id)).where(
        sibling.c.assignment_id == submission, sibling.c.notebook_id.in_(notebooks)
    )
    share = case(
        (copy.c.id == first.scalar_subquery(), bindparam("penalty", type_=Double)), else_=0
    )
    is_own = (copy.c.assignment_id == submission) & copy.c.notebook_id.in_(notebooks)
    return copy.update().where(is_own).values(late_submission_penalty=share)


_SAVE_PENALTY = _penalty_statement()
_decode_result = msgspec.json.Decoder(Result).decode
_decode_provenance = msgspec.json.Decoder(Provenance).decode
_decode_doubts = msgspec.json.Decoder(tuple[Doubt, ...]).decode
