"""What people give by hand: scores, extra credit and comments. Only this module stores them.

A mark is a row of `autograder_mark`. nbgrader's `grade` and `comment` tables mirror it, and we only
ever change the two together, in one transaction. So wherever they differ, somebody has since edited
the mirror, in the formgrader or through nbgrader's API, and the mirror is right. `read` lays such
edits over our rows in memory, and `take_in` stores them, which must happen before an answer or its
points change. Neither writes to the mirror, so neither can undo an edit. Whatever does write to it
locks the tables, reads the marks again, and then writes. That needs no lock on the work folder.

A mark keeps a digest of the answer that it was given to. While another answer counts, it is flagged
for another look. A mark whose item has left the assignment has no mirror, and waits for its return.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Boolean, ColumnElement, Table, bindparam, func

from autograder.assignment.model import CHECK_PREFIX
from autograder.errors import UserError
from autograder.gradebook import tables as t
from autograder.gradebook.autograded import is_written_by_stock
from autograder.gradebook.gradebook import CellKey, CellRow, Gradebook, is_of_cell
from autograder.submission.students import Mark
from autograder.submission.written import same_answer

_MIRROR = t.grade.c["manual_score", "extra_credit", "needs_manual_grade"]
_COMMENT = func.coalesce(func.nullif(t.comment.c.manual_comment, ""), t.comment.c.auto_comment)


class ManualMark(NamedTuple):
    """What a person gave one answer. The default is no mark."""

    score: float | None = None  # in place of the automatic score
    extra_credit: float = 0.0
    comment: str = ""
    flagged: bool = False  # the score waits for another look
    answer: str = ""  # a digest of the answer that the score is for; empty if that is not known
    points: float | None = None  # what the item was worth when the score was given, if known
    given_by: str = ""  # empty for an edit through nbgrader, which keeps no name and no time
    given_at: datetime | None = None

    @property
    def has_score(self) -> bool:
        return self.score is not None or bool(self.extra_credit)

    @property
    def content(self) -> tuple[float | None, float, str]:
        """What the person typed."""
        return self.score, self.extra_credit, self.comment


NO_MARK = ManualMark()

# An item is named by the cell that holds its points, or else by the cell of its comment.
Marks = dict[tuple[str, CellKey], ManualMark]  # by student and item


class MarkConflict(UserError):
    """Somebody else has changed a mark since it was shown."""

    def __init__(self, theirs: ManualMark) -> None:
        super().__init__(f"{theirs.given_by or 'Somebody'} has changed this mark meanwhile.")
        self.theirs = theirs


# Reading


def read(book: Gradebook, assignment: str, students: list[str] | None = None) -> Marks:
    """Return the marks of these students, or of all, with every edit made through nbgrader."""
    stored = _stored(book, assignment, students)
    marks = stored | _edits(book, assignment, students, stored)
    items = set(_items(book, assignment).values())
    return {place: mark for place, mark in marks.items() if mark != NO_MARK and place[1] in items}


def scores(
    book: Gradebook, assignment: str, students: list[str] | None = None
) -> dict[str, list[Mark]]:
    """Return each student's score for each item with points: a person's, or else the grader's."""
    items, prefix = _items(book, assignment), book.course.conventions(assignment).points_prefix
    comments = {
        (student, items[cell]): text
        for student, cell, text in book.rows_by_cell(assignment, students, t.comment, _COMMENT)
    }
    found = defaultdict(list)
    rows = book.rows_by_cell(assignment, students, t.grade, t.grade.c.auto_score, *_MIRROR)
    for student, cell, automatic, manual, extra, pending in rows:
        score = automatic if manual is None else manual
        mark = Mark(
            cell.key.name.removeprefix(prefix),
            None if score is None else round(score + (extra or 0), 6),
            cell.points or 0.0,
            manual=manual is not None,
            pending=bool(pending) or score is None,
            comment=comments.get((student, cell.key)) or "",
            notebook=cell.key.notebook,
            extra_credit=extra or 0.0,
        )
        found[student].append(mark)
    return found


def remarks(
    book: Gradebook, assignment: str, students: list[str] | None = None
) -> dict[str, list[Mark]]:
    """Return each student's comments on answers that have no points, as marks without a score."""
    with_points = book.points(assignment)
    found = defaultdict(list)
    for student, cell, text in book.rows_by_cell(assignment, students, t.comment, _COMMENT):
        key = cell.key
        if text and key not in with_points:
            found[student].append(Mark(key.name, None, 0.0, comment=text, notebook=key.notebook))
    return found


# Writing


def save(
    book: Gradebook,
    assignment: str,
    student: str,
    item: CellKey,
    mark: ManualMark,
    *,
    replaces: ManualMark,
) -> ManualMark:
    """Store a person's mark, commit, and return it as stored. A mark with no content clears it.

    The caller gives its content, `given_by`, and the `answer` that the person saw. `replaces` is
    the mark that they saw. If that is no longer the one in force, this raises MarkConflict.
    """
    if not math.isfinite((mark.score or 0.0) + mark.extra_credit):
        raise UserError("A mark must be a finite number.")
    with book.db.transaction():
        _lock(book)
        cells = [cell for cell, key in _items(book, assignment).items() if key == item]
        rows = book.rows_by_cell(assignment, [student], t.grade)
        rows += book.rows_by_cell(assignment, [student], t.comment)
        if not any(cell in cells for _, cell in rows):
            raise UserError(f"{student} has no graded {item.name} in {assignment}.")
        points = book.points(assignment).get(item)
        if mark.has_score and points is None:
            raise UserError(f"{item.name} has no points, and takes only a comment.")
        if mark.comment and not any(cell.takes_comment for cell in cells):
            raise UserError(f"{item.name} is a test cell, which takes no comment.")

        place = (student, item)
        theirs = read(book, assignment, [student]).get(place, NO_MARK)
        if theirs.content not in (replaces.content, mark.content):
            raise MarkConflict(theirs)
        answer = book.answers(assignment, [student]).get(place, "")
        can_be_stocks = book.course.conventions(assignment).allows_stock_grading
        if can_be_stocks and is_written_by_stock(book.course, student, assignment):
            answer, mark = "", mark._replace(answer="")  # our digest may be of other work
        mark = mark._replace(
            flagged=mark.has_score and bool(answer) and not _is_for(mark, answer),
            points=points,
            given_at=datetime.now(UTC),
        )
        if mark.content == NO_MARK.content:
            mark = NO_MARK
        _write(book, assignment, {place: mark})
    return mark


def take_in(book: Gradebook, assignment: str) -> None:
    """Store the edits that were made through nbgrader, with today's answers and points."""
    if _edits(book, assignment, None, _stored(book, assignment, None)):
        _lock(book)
        _store(book, assignment, _edits(book, assignment, None, _stored(book, assignment, None)))


def compare_with_answers(
    book: Gradebook,
    assignment: str,
    answers: Mapping[str, Mapping[CellKey, str]],
    *,
    same_work: Collection[str],
    graded_by_stock: Collection[str],
) -> None:
    """Flag each score that is for another answer than these new ones, and lift the other flags.

    Call this before the answers on record are replaced. `same_work` are the students whose files
    were graded before, and `graded_by_stock` those whom stock nbgrader was the last to grade.
    """
    _lock(book)
    students = list(answers)
    stored = _stored(book, assignment, students)
    edits = _edits(book, assignment, students, stored, graded_by_stock)
    changed = dict(edits)
    for (student, item), mark in (stored | edits).items():
        if not mark.has_score or (answer := answers[student].get(item)) is None:
            continue
        # The digest of the very same work may differ, after an edit of the lesson or an upgrade.
        holds = _is_for(mark, answer) or (student in same_work and not mark.flagged)
        new = mark._replace(flagged=False, answer=answer) if holds else mark._replace(flagged=True)
        if new != mark:
            changed[student, item] = new
    _write(book, assignment, changed)


def merge(book: Gradebook, assignment: str, kept: str, other: str) -> list[str]:
    """Give one student another's scores and comments, wherever they have none of their own.

    Return a sentence on each that had no room.
    """
    _lock(book)
    take_in(book, assignment)
    marks, answers = _stored(book, assignment, [kept, other]), book.answers(assignment, [kept])
    merged, notes = {}, []
    for (student, item), theirs in marks.items():
        if student != other:
            continue
        ours, name = marks.get((kept, item), NO_MARK), item.name.removeprefix(CHECK_PREFIX)
        if theirs.has_score and not ours.has_score:
            flagged = theirs.flagged or not _is_for(theirs, answers.get((kept, item), ""))
            ours = theirs._replace(comment=ours.comment, flagged=flagged)
        elif theirs.has_score and ours.content[:2] != theirs.content[:2]:
            given = (theirs.score or 0) + theirs.extra_credit
            notes.append(f"the {given:g} that a TA gave {other} for {name} no longer counts")
        if ours.comment and theirs.comment not in ("", ours.comment):
            notes.append(f"the comment to {other} on {name} is no longer shown: {theirs.comment!r}")
        merged[kept, item] = ours._replace(comment=ours.comment or theirs.comment)
        merged[other, item] = NO_MARK
    _write(book, assignment, merged)
    return notes


def before_cells_change(book: Gradebook, assignment: str) -> None:
    """Take in all edits, and keep new ones out until the next commit."""
    _lock(book)
    take_in(book, assignment)


def rename(book: Gradebook, assignment: str, former: CellKey, item: CellKey) -> None:
    """Move the marks of an item whose cells were renamed. They replace any of an absent item."""
    moved: Marks = {}
    for (student, key), mark in _stored(book, assignment, None).items():
        if key == former:
            moved |= {(student, former): NO_MARK, (student, item): mark}
    _store(book, assignment, moved)


def after_cells_change(book: Gradebook, assignment: str, new: Collection[CellKey]) -> None:
    """Mirror the marks of the items that have these new cells.

    Other work may have been graded while an item was away. So its scores are flagged until
    `compare_with_answers` has found their answers again.
    """
    item_of = {cell.key: item for cell, item in _items(book, assignment).items() if cell.key in new}
    stored, returned = _stored(book, assignment, None), {}
    for (student, key), mark in stored.items():
        if key in item_of.values():
            flagged = mark.flagged or (mark.has_score and bool(mark.answer))
            returned[student, key] = mark._replace(flagged=flagged)
    for (student, key), mark in stored.items():
        if mark.comment and item_of.get(key, key) != key:  # an exercise's goes with its check
            place = (student, item_of[key])
            returned[place] = returned.get(place, NO_MARK)._replace(comment=mark.comment)
            returned[student, key] = mark._replace(comment="") if mark.has_score else NO_MARK
    _write(book, assignment, returned)


# The two copies


def _lock(book: Gradebook) -> None:
    book.db.lock(t.grade, t.comment)


def _is_for(mark: ManualMark, answer: str) -> bool:
    return bool(mark.answer) and same_answer(mark.answer, answer)


def _items(book: Gradebook, assignment: str) -> dict[CellRow, CellKey]:
    """Name the item of each cell. An exercise has two cells: its answer, and its check."""
    cells, prefix = book.cells(assignment), book.course.conventions(assignment).points_prefix
    with_points = {cell.key for cell in cells if cell.points is not None}
    items = {}
    for cell in cells:
        check = CellKey(cell.key.notebook, prefix + cell.key.name)
        items[cell] = check if check in with_points and cell.key not in with_points else cell.key
    return items


def _stored(book: Gradebook, assignment: str, students: list[str] | None) -> Marks:
    columns = (t.mark.c[name] for name in ManualMark._fields)
    rows = book.rows_by_item(assignment, students, t.mark, *columns)
    return {place: ManualMark(*values) for place, values in rows.items()}


def _mirrored(book: Gradebook, assignment: str, students: list[str] | None) -> Marks:
    """Read what nbgrader's tables have of the marks: their content and their flags."""

    def rows(table: Table, where: ColumnElement[bool], *columns: ColumnElement[Any]) -> list[Any]:
        return book.rows_by_cell(assignment, students, table, *columns, where=[where])

    items, comment = _items(book, assignment), t.comment.c.manual_comment
    marks = {
        (student, items[cell]): ManualMark(score, extra or 0.0, flagged=bool(flagged))
        for student, cell, score, extra, flagged in rows(t.grade, t.IS_MANUAL, *_MIRROR)
    }
    for student, cell, text in rows(t.comment, comment != "", comment):
        place = (student, items[cell])
        marks[place] = marks.get(place, NO_MARK)._replace(comment=text)
    return marks


def _edits(
    book: Gradebook,
    assignment: str,
    students: list[str] | None,
    stored: Marks,
    graded_by_stock: Collection[str] | None = None,
) -> Marks:
    """Find the marks whose mirror differs, and return them as they now are."""
    items = set(_items(book, assignment).values())
    mirrored = {place: NO_MARK for place in stored if place[1] in items}
    mirrored |= _mirrored(book, assignment, students)
    edited = {
        place: new
        for place, new in mirrored.items()
        if (old := stored.get(place, NO_MARK)).content != new.content or old.flagged != new.flagged
    }
    if not edited:
        return {}
    if graded_by_stock is None:
        entries = book.entries(assignment)
        graded_by_stock = {student for student in entries if entries[student].by_stock}
    answers, points = book.answers(assignment, students), book.points(assignment)
    return {
        place: _after_edit(
            stored.get(place, NO_MARK),
            new._replace(answer=answers.get(place, ""), points=points.get(place[1])),
            by_stock=place[0] in graded_by_stock,
        )
        for place, new in edited.items()
    }


def _after_edit(old: ManualMark, new: ManualMark, *, by_stock: bool) -> ManualMark:
    """Work out what an edit means. `new` has today's points, and the answer that we last graded.

    `by_stock` says that stock nbgrader has graded since. It keeps no digest of what it graded, and
    flags every score whatever the answer.
    """
    if new.content == NO_MARK.content:
        return NO_MARK
    is_same_score = old.content[:2] == new.content[:2]
    if is_same_score and old.flagged == new.flagged:
        return old._replace(comment=new.comment)
    if not new.flagged:
        return new._replace(answer="") if by_stock else new
    # A flag that a person has raised or left is for a person to lift, so it fits no answer.
    if is_same_score:
        answer = old.answer if by_stock else ""
        return old._replace(comment=new.comment, flagged=True, answer=answer)
    return new if by_stock and not old.flagged else new._replace(answer="")


def _store(book: Gradebook, assignment: str, marks: Marks) -> None:
    """Write our rows alone."""
    if not marks:
        return
    ids = book.submission_ids(assignment)
    rows, cleared = [], []
    for (student, item), mark in marks.items():
        key = {"submission_id": ids[student], "notebook": item.notebook, "cell": item.name}
        if mark == NO_MARK:
            cleared.append(key)
        else:
            rows.append(key | mark._asdict())
    book.db.save(t.mark, rows)
    book.db.delete(t.mark, cleared)


def _write(book: Gradebook, assignment: str, marks: Marks) -> None:
    """Write our rows and their mirror. The caller has locked the tables, and read them since."""
    if not marks:
        return
    _store(book, assignment, marks)
    ids, cells = book.submission_ids(assignment), defaultdict(list)
    for cell, item in _items(book, assignment).items():
        cells[item].append(cell)
    grades, comments = [], []
    for (student, item), mark in marks.items():
        for cell in cells[item]:
            row = {"cell": cell.id, "notebook": cell.notebook_id, "submission": ids[student]}
            if cell.points is not None:
                score = {"manual_score": mark.score, "extra_credit": mark.extra_credit or None}
                grades.append(row | score | {"flag": mark.flagged, "unmarked": not mark.has_score})
            if cell.takes_comment:
                comments.append(row | {"manual_comment": mark.comment or None})
    waits = bindparam("flag", type_=Boolean) | (
        bindparam("unmarked", type_=Boolean) & t.grade.c.auto_score.is_(None)
    )
    update = t.grade.update().values(needs_manual_grade=waits)
    book.db.run_each(update.where(is_of_cell(t.grade)), grades)
    book.db.run_each(t.comment.update().where(is_of_cell(t.comment)), comments)
