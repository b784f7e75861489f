"""Which answers to one question are left to mark, and which TA has each of them open.

An answer that is handed out is reserved for a while, and the TA's page renews that. So two TAs
never get the same one, and an answer that was left open at night goes back to the others.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import WITHDRAWN, CellKey, Gradebook

RESERVED_FOR = timedelta(minutes=10)

_SCORES = t.grade.c["auto_score", "manual_score"]
_IS_PENDING = t.grade.c.needs_manual_grade.is_(True) | func.coalesce(*_SCORES).is_(None)
_ANSWER_ROWS = select(t.submission.c.id, t.submission.c.student_id, *_SCORES, _IS_PENDING).where(
    t.grade.c.cell_id == bindparam("cell"),
    t.grade.c.notebook_id == t.submitted_notebook.c.id,
    t.submitted_notebook.c.assignment_id == t.submission.c.id,
)


class AnswerRow(NamedTuple):
    """The scores of one student's answer."""

    submission: str  # an id that gives no name away, and by which answers are ordered
    student: str
    automatic: float | None
    manual: float | None
    pending: bool  # the grade waits for a person


def answer_rows(book: Gradebook, assignment: str, item: CellKey) -> list[AnswerRow]:
    """List everyone's answer to one item."""
    cells = (cell for cell in book.cells(assignment) if cell.points is not None)
    cell = next((each.id for each in cells if each.key == item), "")
    return sorted(map(AnswerRow._make, book.db.rows(_ANSWER_ROWS, cell=cell)), key=itemgetter(0))


def withdrawn(book: Gradebook, assignment: str) -> set[str]:
    """Find whose automatic scores a running or stopped `grade` has taken out."""
    where = [t.result.c.fingerprint == WITHDRAWN]
    return set(book.rows_by_student(assignment, t.result, where=where))


def holders(book: Gradebook, item: CellKey) -> dict[str, str]:
    """Find who has this item of each submission open now."""
    query = select(t.handout.c.submission_id, t.handout.c.marker)
    query = query.filter_by(notebook=item.notebook, cell=item.name)
    return dict(book.db.rows(query.where(t.handout.c.until > datetime.now(UTC))))


def lock(book: Gradebook) -> None:
    """Keep other TAs from being handed an answer until the next commit."""
    book.db.lock(t.handout)


def reserve_first(
    book: Gradebook, item: CellKey, submissions: Iterable[str], marker: str
) -> str | None:
    """Reserve the first of these that nobody else has open, and return it. The caller commits."""
    lock(book)
    book.db.rows(t.handout.delete().where(t.handout.c.until <= datetime.now(UTC)))
    held = holders(book, item)
    free = next((id for id in submissions if held.get(id, marker) == marker), None)
    if free:
        until = datetime.now(UTC) + RESERVED_FOR
        book.db.save(t.handout, [_key(item, free) | {"marker": marker, "until": until}])
    return free


def give_back(book: Gradebook, item: CellKey, submission: str, marker: str) -> None:
    """End a reservation, if it is this marker's."""
    book.db.rows(t.handout.delete().filter_by(**_key(item, submission), marker=marker))


def _key(item: CellKey, submission: str) -> dict[str, str]:
    return {"submission_id": submission, "notebook": item.notebook, "cell": item.name}
