"""What people give by hand: scores, extra credit and comments. Only this module stores them.

A mark is a row of `autograder_mark`. nbgrader's `grade` and `comment` tables mirror it, and we only
ever change the two together, in one transaction. So wherever they differ, somebody has since edited
the mirror, in the formgrader or through nbgrader's API, and the mirror is right. `read` lays such
edits over our rows in memory, and `take_in` stores them, which must happen before an answer or its
points change. Neither writes to the mirror, so neither can undo an edit. Whatever does write to it
locks the tables, reads the marks again, and then writes. That needs no lock on the work folder.

A mark keeps a digest of the answer that it was given to. While another answer counts, it is flagged
for another look. A mark whose item has left the assignment has no mirror, and waits for its return.

The score of a mark with rubric items is their sum, and follows every change to the rubric.
For an exercise they add to the automatic score, and follow that too.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import Boolean, ColumnElement, Table, bindparam, func, select

from autograder.assignment.model import CHECK_PREFIX
from autograder.errors import UserError
from autograder.gradebook import rubrics
from autograder.gradebook import tables as t
from autograder.gradebook.autograded import is_written_by_stock
from autograder.gradebook.edits import inputs_of, pages_in, remove_pages
from autograder.gradebook.gradebook import CellKey, CellRow, Gradebook, is_of_cell
from autograder.gradebook.rubrics import Rubric
from autograder.submission.doubts import Doubt, ManualScore, MarkDetails
from autograder.submission.students import Mark, by_label
from autograder.submission.written import same_answer

LOG_AS_ONE = timedelta(minutes=5)  # one person's edits of one mark, such as a comment's letters

_RUBRIC_CHANGED = "changed the rubric, and so "
_SCALED = ("score", "adjustment", "base", "former_points")  # a rubric scales its own items
_MIRROR = t.grade.c["manual_score", "extra_credit", "needs_manual_grade"]
_HAS_COMMENT = t.comment.c.manual_comment != ""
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
    rubric: tuple[str, ...] = ()  # the ids of the items that apply, sorted
    adjustment: float = 0.0  # added to those items
    base: float | None = None  # the automatic score that they add to; None: the rubric's start
    second_look: bool = False  # a TA has flagged it, and the grade waits until one lifts that
    former_points: float | None = None  # what the item may have been worth, in place of `points`
    superseded: bool = False  # it was there when another member's work came to count in its place

    @property
    def has_score(self) -> bool:
        return self.score is not None or bool(self.extra_credit)

    @property
    def content(self) -> tuple[float | None, float, str]:
        """What nbgrader's tables mirror."""
        return self.score, self.extra_credit, self.comment

    @property
    def entered(self) -> tuple[object, ...]:
        """What the person entered. It stays the same when a rubric item's points change."""
        score = None if self.rubric or self.score is None else round(self.score, 6)
        numbers = (score, round(self.adjustment, 6), round(self.extra_credit, 6))
        return *numbers, self.rubric, self.comment, self.second_look


NO_MARK = ManualMark()

# An item is named by the cell that holds its points, or else by the cell of its comment.
Marks = dict[tuple[str, CellKey], ManualMark]  # by student and item


class Edit(NamedTuple):
    """A person's new mark, with its `given_by` and the `answer` that they saw."""

    student: str
    item: CellKey
    mark: ManualMark
    replaces: ManualMark  # the mark that they saw


class Saved(NamedTuple):
    """The outcome of some edits."""

    stored: Marks
    conflicts: Marks  # in force, and not what the person saw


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
    items, prefix = _items(book, assignment), book.conventions(assignment).points_prefix
    comments = {
        (student, items[cell]): text
        for student, cell, text in book.rows_by_cell(assignment, students, t.comment, _COMMENT)
    }
    stored = _stored(book, assignment, students)
    rubric = rubrics.read(book, assignment) if stored else {}
    found = defaultdict(list)
    rows = book.rows_by_cell(assignment, students, t.grade, t.grade.c.auto_score, *_MIRROR)
    with_new_points = _with_new_points(book, assignment, students)
    for student, cell, automatic, manual, extra, waits in rows:
        own = stored.get((student, cell.key), NO_MARK)
        if own.score != manual:  # since changed through nbgrader
            own = NO_MARK
        if (student, cell.key) in with_new_points:
            own = with_new_points[student, cell.key]
            manual = own.score
        score = automatic if manual is None else manual
        flagged = bool(waits) and score is not None and (manual is not None or bool(extra))
        mark = Mark(
            cell.key.name.removeprefix(prefix),
            None if score is None else round(score + (extra or 0), 6),
            cell.points or 0.0,
            manual=manual is not None,
            pending=(bool(waits) and not flagged) or score is None or own.second_look,
            comment=comments.get((student, cell.key)) or "",
            notebook=cell.key.notebook,
            extra_credit=extra or 0.0,
            automatic=automatic,
            flagged=flagged,
            former_points=own.former_points,
            rubric=_lines_of(own, rubric[cell.key]) if own.rubric else (),
            second_look=own.second_look,
        )
        found[student].append(mark)
    return found


def second_looks(book: Gradebook, assignment: str, item: CellKey) -> set[str]:
    """Find whose answer to an item a TA has flagged for a second look."""
    where = [t.mark.c.second_look, t.mark.c.notebook == item.notebook, t.mark.c.cell == item.name]
    students = list(book.rows_by_student(assignment, t.mark, where=where))
    now = read(book, assignment, students) if students else {}
    return {student for student in students if now.get((student, item), NO_MARK).second_look}


def _lines_of(mark: ManualMark, rubric: Rubric) -> tuple[tuple[float, str], ...]:
    lines = [(item.points, item.text) for item in rubric.ticked(mark.rubric)]
    return (*lines, (mark.adjustment, "Adjustment")) if mark.adjustment else tuple(lines)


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


def save_all(book: Gradebook, assignment: str, edits: Sequence[Edit]) -> Saved:
    """Store marks and commit. A mark with no content clears the one before it.

    An edit is in conflict if the mark that it replaces is no longer the one in force. Then none of
    that student's edits is stored.
    """
    students = list({edit.student for edit in edits})
    with book.db.transaction():
        _lock(book)
        rubric = rubrics.read(book, assignment)
        _require_places(book, assignment, edits, rubric)
        now, answers = read(book, assignment, students), book.answers(assignment, students)
        conflicts = {}
        for student, item, mark, replaces in edits:
            theirs = now.get((student, item), NO_MARK)
            if theirs.entered not in (replaces.entered, mark.entered):
                conflicts[student, item] = theirs
        refused = {student for student, _ in conflicts}
        can_be_stocks = book.conventions(assignment).allows_stock_grading
        stored = {}
        for student, item, mark, _ in (edit for edit in edits if edit.student not in refused):
            answer = answers.get((student, item), "")
            if can_be_stocks and is_written_by_stock(book.course, student, assignment):
                answer, mark = "", mark._replace(answer="")  # our digest may be of other work
            stored[student, item] = new = _completed(mark, answer, rubric.get(item))
            old = now.get((student, item), NO_MARK)
            if (old.entered, old.flagged) != (new.entered, new.flagged):
                words = _in_words(new, rubric.get(item))
                _log(book, assignment, (student, item), mark.given_by, words, replacing=True)
        stored |= _on_new_bases(book, assignment, stored)  # `grade` may have run since they looked
        _write(book, assignment, stored)
    _remove_pages(book, assignment, stored)
    return Saved(stored, conflicts)


def _remove_pages(book: Gradebook, assignment: str, changed: Marks) -> None:
    """Take away our pages that show the old marks, until `refresh_pages` writes them again."""
    for student in {student for student, _ in changed}:
        if any(map(inputs_of, pages_in(book.course.folder("feedback", student, assignment)))):
            remove_pages(book.course, student, assignment)


def _require_places(
    book: Gradebook, assignment: str, edits: Sequence[Edit], rubric: dict[CellKey, Rubric]
) -> None:
    """Stop at a mark that its item cannot take."""
    items, students = _items(book, assignment), list({edit.student for edit in edits})
    rows = book.rows_by_cell(assignment, students, t.grade)
    rows += book.rows_by_cell(assignment, students, t.comment)
    graded = {(student, items[cell]) for student, cell in rows}
    with_comment = {item for cell, item in items.items() if cell.takes_comment}
    for student, item, mark, _ in edits:
        if not math.isfinite((mark.score or 0.0) + mark.extra_credit + mark.adjustment):
            raise UserError("A mark must be a finite number.")
        if (student, item) not in graded:
            raise UserError(f"{student} has no graded {item.name} in {assignment}.")
        if (mark.has_score or mark.rubric) and item not in rubric:
            raise UserError(f"{item.name} has no points, and takes only a comment.")
        if mark.comment and item not in with_comment:
            raise UserError(f"{item.name} is a test cell, which takes no comment.")
        if mark.rubric and len(rubric[item].ticked(mark.rubric)) != len(mark.rubric):
            raise UserError("One of its rubric items has been removed.")


def _completed(mark: ManualMark, answer: str, rubric: Rubric | None) -> ManualMark:
    """Add to what a person entered all that follows from it."""
    if mark.entered == NO_MARK.entered:
        return NO_MARK
    if mark.rubric and rubric:
        mark = mark._replace(score=rubric.score(mark.rubric, mark.adjustment, mark.base))
    return mark._replace(
        flagged=mark.has_score and bool(answer) and not _is_for(mark, answer),
        points=rubric.out_of if rubric else None,
        given_at=datetime.now(UTC),
    )


def change_rubric(
    book: Gradebook,
    assignment: str,
    item: CellKey,
    change: Callable[[Rubric, set[str]], Rubric],
    *,
    by: str,
) -> None:
    """Change a rubric, rescore each mark that has items of it, and commit.

    `change` gets the rubric as it is now, and the ids of the items that some mark has.
    """
    with book.db.transaction():
        _lock(book)
        take_in(book, assignment)
        stored = _stored(book, assignment, None)
        using = {place: mark for place, mark in stored.items() if place[1] == item and mark.rubric}
        in_use = {id for mark in using.values() for id in mark.rubric}
        old = rubrics.read(book, assignment)[item]
        new = change(old, in_use)
        if len(new.ticked(in_use)) != len(old.ticked(in_use)):
            raise UserError("Some answers have this item. Take it off them first, or give it 0.")
        rubrics.store(book, assignment, item, new)
        rescored = {}
        for place, mark in using.items():
            score = new.score(mark.rubric, mark.adjustment, mark.base)
            if score != mark.score or new.ticked(mark.rubric) != old.ticked(mark.rubric):
                rescored[place] = mark._replace(score=score, points=new.out_of)
                words = _in_words(rescored[place], new)
                _log(book, assignment, place, by, f"{_RUBRIC_CHANGED}{words}")
        _write(book, assignment, rescored)
    _remove_pages(book, assignment, rescored)


def follow_checks(book: Gradebook, assignment: str, doubts: Mapping[str, Sequence[Doubt]]) -> None:
    """Add rubric items to the automatic scores that were just written. The tables are locked.

    `doubts` are those of each student's new result. A score in doubt is written as if nobody had
    decided. So a mark that adds to what one of the choices gives stays, and any other is flagged.
    """
    stored = _stored(book, assignment, list(doubts))
    rescored = _on_new_bases(book, assignment, stored)
    for student in {student for student, _ in rescored if doubts[student]}:
        choices = [choice.scores for doubt in doubts[student] for choice in doubt.choices]
        for name, mark in by_label(scores(book, assignment, [student])[student]).items():
            place = (student, book.key_of(assignment, mark))
            possible = [each[name] or 0.0 for each in choices if name in each]
            if place not in rescored or not possible:
                continue
            base = stored[place].base or 0.0
            if any(math.isclose(base, each, abs_tol=1e-5) for each in possible):
                del rescored[place]
            else:
                rescored[place] = rescored[place]._replace(flagged=True, answer="")
    _write(book, assignment, rescored)


def _on_new_bases(book: Gradebook, assignment: str, marks: Marks) -> Marks:
    """Rescore the marks whose items add to an automatic score, where that has changed."""
    students = list({student for (student, _), mark in marks.items() if mark.base is not None})
    if not students:
        return {}
    rubric, rescored = rubrics.read(book, assignment), {}
    for student, cell, base in book.rows_by_cell(
        assignment, students, t.grade, t.grade.c.auto_score
    ):
        mark = marks.get((student, cell.key), NO_MARK)
        if None not in (base, mark.base) and base != mark.base:
            score = rubric[cell.key].score(mark.rubric, mark.adjustment, base)
            rescored[student, cell.key] = mark._replace(score=score, base=base, points=cell.points)
    return rescored


def take_in(book: Gradebook, assignment: str) -> None:
    """Store the edits that were made through nbgrader, with today's answers and points."""
    if _edits(book, assignment, None, _stored(book, assignment, None)):
        _lock(book)
        _store(book, assignment, _edits(book, assignment, None, _stored(book, assignment, None)))


def amend(
    book: Gradebook,
    assignment: str,
    changes: Mapping[tuple[str, CellKey], tuple[ManualScore, MarkDetails | None]],
) -> dict[tuple[str, CellKey], MarkDetails]:
    """Change the numbers of marks as decisions say, and keep their comments.

    Return the details that each had. An undo gives those back with the old numbers.
    """
    _lock(book)
    students = list({student for student, _ in changes})
    now, answers = read(book, assignment, students), book.answers(assignment, students)
    points, rubric = book.points(assignment), rubrics.read(book, assignment)
    entries, amended, before = book.entries(assignment), {}, {}
    for place, (new, details) in changes.items():
        (student, item), old = place, now.get(place, NO_MARK)
        before[place] = MarkDetails(points[item], old.answer, old.rubric, old.adjustment, old.base)
        mark = old._replace(**asdict(new), points=points[item])
        if details:
            mark = mark._replace(**asdict(details))
            mark = _on_rubric(_rescaled_marks({place: mark}, points).get(place, mark), rubric[item])
        elif old.rubric and new.score is not None and old.score is not None:
            mark = mark._replace(adjustment=round(old.adjustment + new.score - old.score, 6))
        elif new.score != old.score:
            mark = mark._replace(rubric=(), adjustment=0.0, base=None)
        if old.flagged and not new.flagged:
            mark = mark._replace(answer="" if entries[student].by_stock else answers.get(place, ""))
        amended[place] = NO_MARK if mark.entered == NO_MARK.entered else mark
    _write(book, assignment, amended | _on_new_bases(book, assignment, amended))
    return before


def _on_rubric(mark: ManualMark, rubric: Rubric) -> ManualMark:
    """Score a mark that comes back by today's rubric. If an item is gone, its number stands."""
    if mark.rubric and len(rubric.ticked(mark.rubric)) == len(mark.rubric):
        return mark._replace(score=rubric.score(mark.rubric, mark.adjustment, mark.base))
    return mark._replace(rubric=(), adjustment=0.0, base=None)


def rescale(book: Gradebook, assignment: str) -> None:
    """Give each score the share of its item's points that it had. Extra credit stays as it is."""
    points = book.points(assignment)
    if points == _known_points(book, assignment):
        return
    _lock(book)
    take_in(book, assignment)
    _write(book, assignment, _rescaled_marks(_stored(book, assignment, None), points))
    book.db.rows(t.known_points.delete().filter_by(assignment=assignment))
    rows = ({"notebook": key.notebook, "cell": key.name, "points": points[key]} for key in points)
    book.db.run_each(t.known_points.insert().values(assignment=assignment), rows)


def rescaled(score: float, before: float, after: float) -> float:
    """Keep more digits than a total has, so that going back to the old points loses nothing."""
    return round(score * after / before, 12)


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


def copy(
    book: Gradebook,
    assignment: str,
    source: str,
    target: str,
    *,
    overrides: bool,
    to_other_answers: bool,
) -> None:
    """Give one student's submission the marks of another's, which keeps them.

    Where the answers are the same, a mark is copied if the target has none, or if it `overrides`.
    With `to_other_answers` the rest go wherever the target has no sound mark, and are flagged.
    A mark that another takes the place of is kept in the target's log.
    """
    _lock(book)
    take_in(book, assignment)
    both, copied = [source, target], {}
    marks, answers = _stored(book, assignment, both), book.answers(assignment, both)
    for item in {item for _, item in marks}:
        theirs, ours = (marks.get((student, item), NO_MARK) for student in both)
        earlier, answer = (answers.get((student, item), "") for student in both)
        is_same = bool(earlier) and not theirs.flagged and same_answer(earlier, answer)
        if is_same or _is_for(theirs, answer):
            if ours == NO_MARK or (overrides and (theirs != NO_MARK or not ours.flagged)):
                copied[target, item] = theirs._replace(flagged=False)
        elif to_other_answers and theirs != NO_MARK and (ours == NO_MARK or ours.flagged):
            copied[target, item] = theirs._replace(flagged=theirs.has_score)
        if ours != NO_MARK and copied.get((target, item), ours).entered != ours.entered:
            words = _in_words(ours, rubrics.read(book, assignment).get(item))
            change = f"took the group's mark from the work of {source}. Before that, "
            change += f"{ours.given_by or 'a TA'} {words}"
            _log(book, assignment, (target, item), "autograder", change)
    _write(book, assignment, copied)


def supersede(book: Gradebook, assignment: str, student: str) -> None:
    """Note the marks that a student's work has as it stops counting, to tell later ones apart."""
    _lock(book)
    take_in(book, assignment)
    own = _stored(book, assignment, [student])
    _store(book, assignment, {place: mark._replace(superseded=True) for place, mark in own.items()})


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
    rubrics.rename(book, assignment, former, item)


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


# Who changed what


def _in_words(mark: ManualMark, rubric: Rubric | None) -> str:
    words = [] if mark.score is None else [f"gave {mark.score:g}"]
    if mark.rubric and rubric:
        lines = (f"{points:+g} {text}" for points, text in _lines_of(mark, rubric))
        words[0] += f" ({'; '.join(lines)})"
    words += [f"gave {mark.extra_credit:g} as extra credit"] if mark.extra_credit else []
    words += [f"wrote {mark.comment!r}"] if mark.comment else []
    words += ["asked for a second look"] if mark.second_look else []
    return ", and ".join(words) or "cleared the mark"


def _log(
    book: Gradebook,
    assignment: str,
    place: tuple[str, CellKey],
    marker: str,
    change: str,
    *,
    replacing: bool = False,
) -> None:
    """Note a change. With `replacing`, it takes the place of one that this marker has just made."""
    (student, item), now = place, datetime.now(UTC)
    name = item.name.removeprefix(CHECK_PREFIX)
    label = name if item.notebook == assignment else f"{item.notebook}/{name}"
    key = {"student": student, "assignment": assignment, "item": label}
    last = select(t.mark_log).filter_by(**key).order_by(t.mark_log.c.number.desc()).limit(1)
    for row in book.db.rows(last) if replacing else ():
        is_recent = row.marker == marker and now - row.changed_at < LOG_AS_ONE
        if is_recent and not row.change.startswith(_RUBRIC_CHANGED):
            book.db.delete(t.mark_log, [{"number": row.number}])
    book.db.rows(t.mark_log.insert(), marker=marker, change=change, changed_at=now, **key)


# Points that change


def _known_points(book: Gradebook, assignment: str) -> dict[CellKey, float]:
    rows = book.db.rows(t.known_points.select().filter_by(assignment=assignment))
    return {CellKey(row.notebook, row.cell): row.points for row in rows}


def _rescaled_marks(marks: Marks, points: Mapping[CellKey, float]) -> Marks:
    """Return those that change. A share of no points cannot be told, so such a mark stays."""
    changed = {}
    for place, mark in marks.items():
        old, new = mark.points, points.get(place[1])
        if mark.score is not None and old and new and old != new:
            numbers = ((name, getattr(mark, name)) for name in _SCALED)
            scaled: dict[str, Any] = {
                name: each and rescaled(each, old, new) for name, each in numbers
            }
            changed[place] = mark._replace(points=new, **scaled)
    return changed


def _with_new_points(book: Gradebook, assignment: str, students: list[str] | None) -> Marks:
    """Return the marks as `rescale` will leave them, if nbgrader has changed any points."""
    points = book.points(assignment)
    if _known_points(book, assignment) in (points, {}):
        return {}
    marks = read(book, assignment, students)
    return marks | _rescaled_marks(marks, points)


# The two copies


def _lock(book: Gradebook) -> None:
    book.db.lock(t.grade, t.comment)


def _is_for(mark: ManualMark, answer: str) -> bool:
    return bool(mark.answer) and same_answer(mark.answer, answer)


def _items(book: Gradebook, assignment: str) -> dict[CellRow, CellKey]:
    """Name the item of each cell. An exercise has two cells: its answer, and its check."""
    cells, prefix = book.cells(assignment), book.conventions(assignment).points_prefix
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
    for student, cell, text in rows(t.comment, _HAS_COMMENT, comment):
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
    # nbgrader keeps no time of an edit, so it may be from before the points changed, or after.
    former = dict(_known_points(book, assignment).items() - points.items())
    return {
        place: _after_edit(
            stored.get(place, NO_MARK),
            new._replace(
                answer=answers.get(place, ""),
                points=points.get(place[1]),
                former_points=former.get(place[1]),
            ),
            by_stock=place[0] in graded_by_stock,
        )
        for place, new in edited.items()
    }


def _after_edit(old: ManualMark, new: ManualMark, *, by_stock: bool) -> ManualMark:
    """Work out what an edit means. `new` has today's points, and the answer that we last graded.

    `by_stock` says that stock nbgrader has graded since. It keeps no digest of what it graded, and
    flags every score whatever the answer.
    """
    is_same_score = old.content[:2] == new.content[:2]
    if new.content == NO_MARK.content and not (is_same_score and old.second_look):
        return NO_MARK
    if is_same_score and old.flagged == new.flagged:
        return old._replace(comment=new.comment)
    if not new.flagged:
        if is_same_score:
            new = new._replace(rubric=old.rubric, adjustment=old.adjustment, base=old.base)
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
    ids = book.submission_ids(assignment, [student for student, _ in marks])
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
    ids = book.submission_ids(assignment, [student for student, _ in marks])
    cells = defaultdict(list)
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
