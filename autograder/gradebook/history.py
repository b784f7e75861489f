"""Every total that a submission has had, and why it changed.

The formgrader writes to the gradebook without telling us. So changes are not logged as they are
made: the gradebook is compared with the last total on record, and the differences are the reasons.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, func, select

from autograder.engines.provenance import Provenance
from autograder.gradebook import decisions, marks
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import WITHDRAWN, Entry, Gradebook
from autograder.submission.students import Mark, Standing, State, by_label, state_with, total_of

BY_HAND = " by hand"


class Total(Struct, frozen=True):
    """A submission's total at one moment, with what it was made of."""

    score: float | None  # None if the grader could give none
    max_score: float
    marks: dict[str, tuple[float | None, bool]]  # each score, and whether a TA had a part in it
    penalty: float
    submitted: datetime | None
    provenance: Provenance | None = msgspec.field(name="origin")  # as it is stored
    due: datetime | None = None  # with any extension
    points: dict[str, float] = {}  # of each item with a manual score

    def __str__(self) -> str:
        return "no score" if self.score is None else f"{self.score:g} of {self.max_score:g}"


@dataclass(frozen=True)
class Change:
    """One line of a student's history. The first has no `before`."""

    assignment: str
    student: str
    recorded: datetime | None  # None for what has happened since the last command that wrote
    before: Total | None
    after: Total
    reasons: list[str]

    @property
    def is_news(self) -> bool:
        """Whether a total has changed other than by a TA's own grading."""
        moved = self.before is not None and str(self.before) != str(self.after)
        return moved and not all(reason.endswith(BY_HAND) for reason in self.reasons)


class MarkChange(NamedTuple):
    """What one person did to one of a student's marks, on the marking page."""

    assignment: str
    item: str
    marker: str
    change: str
    changed_at: datetime


def mark_changes(book: Gradebook, student: str) -> list[MarkChange]:
    """List the changes to a student's marks in all assignments, the oldest first."""
    query = select(*(t.mark_log.c[name] for name in MarkChange._fields)).filter_by(student=student)
    return [MarkChange(*row) for row in book.db.rows(query.order_by(t.mark_log.c.number))]


def remember_totals(
    book: Gradebook,
    assignment: str,
    students: Collection[str] | None = None,
    causes: Mapping[str, list[str]] = {},
) -> list[Change]:
    """Record each total in the gradebook that differs from the last on record, and return those.

    Call this before and after anything that may change a grade. Withdrawn results have no total.
    `causes` has, by student, the reasons that the gradebook does not show, such as a decision.
    """
    if students is not None and not students:
        return []
    entries, max_score = book.entries(assignment), book.max_score(assignment)
    chosen = list(entries if students is None else entries.keys() & set(students))
    scores, latest = marks.scores(book, assignment, chosen), _latest(book, assignment)
    due, now = book.due_date(assignment), datetime.now(UTC)
    changes, new_rows, updated_rows = [], [], []
    for student in sorted(chosen):
        entry = entries[student]
        if entry.fingerprint == WITHDRAWN:
            continue
        total = _total(entry, scores[student], max_score, due)
        number, before = latest.get(student, (0, None))
        if total == before:
            continue
        reasons = [*causes.get(student, ()), *_reasons(before, total)] if before else []
        row = {"submission_id": entry.id, "total": msgspec.json.encode(total).decode()}
        if before is None or _points(before) != _points(total):
            changes.append(Change(assignment, student, now, before, total, reasons))
            new_rows.append(
                row | {"number": number + 1, "recorded": now, "reasons": json.dumps(reasons)}
            )
        else:
            # No points have moved, so the last line is brought up to date. Otherwise a later change
            # would be blamed on what happened now.
            updated_rows.append({"id": entry.id, "last": number, "total": row["total"]})
    book.db.run_each(t.history.insert(), new_rows)
    update = t.history.update().filter_by(submission_id=bindparam("id"), number=bindparam("last"))
    book.db.run_each(update, updated_rows)
    return changes


def remember_submitters(book: Gradebook, assignment: str, standings: list[Standing]) -> list[str]:
    """Record for whom another member's work has come to count. Call `remember_totals` first.

    No submission's total changes by that, but the student's may. Return a sentence where it does.
    """
    made = decisions.read(book, assignment, topic=decisions.SUBMITTER)
    aliases = book.aliases() if made else {}
    last = {each.student: aliases.get(each.choice or "", each.choice or "") for each in made}
    moved = [
        each
        for each in standings
        if each.state != State.UNGRADED
        and each.submitter != last.get(each.student.id, each.student.id)
    ]
    if not moved:
        return []
    replaced = {last.get(each.student.id, each.student.id) for each in moved}
    remember_totals(book, assignment, replaced & students_on_record(book, assignment))
    latest, news = _latest(book, assignment), []
    for each in moved:
        student, new = each.student.id, each.submitter
        old = last.get(student, student)
        before, after = (str(latest[id][1]) if id in latest else "" for id in (old, new))
        words = f"the work of {new} ({after}) counts" if after else "no work counts"
        if before:
            words += f", in place of that of {old} ({before})"
        decision = decisions.Decision(student, decisions.SUBMITTER, "", new, reason=words)
        decisions.record(book, assignment, decision)
        if before not in ("", after):
            news.append(f"{assignment}: For {student}, {words}.")
    return news


def students_on_record(book: Gradebook, assignment: str) -> set[str]:
    """The students who have any history in an assignment."""
    return set(book.rows_by_student(assignment, t.history, t.history.c.number))


def history_of(book: Gradebook, assignment: str, student: str) -> list[Change]:
    """One student's totals in an assignment, from the oldest to the one in the gradebook now."""
    submission = select(t.submission.c.id).filter_by(
        assignment_id=book.assignment_row(assignment) or "", student_id=student
    )
    rows = _lines(book, submission.scalar_subquery())
    changes: list[Change] = []
    for recorded, total, reasons in rows:
        before = changes[-1].after if changes else None
        changes.append(
            Change(assignment, student, recorded, before, _decode(total), json.loads(reasons))
        )
    entry = book.entries(assignment).get(student)
    if entry and entry.fingerprint != WITHDRAWN:
        scores = marks.scores(book, assignment, [student])[student]
        now = _total(entry, scores, book.max_score(assignment), book.due_date(assignment))
        last = changes[-1].after if changes else None
        if last is None or _points(last) != _points(now):
            found = list(_reasons(last, now)) if last else []
            changes.append(Change(assignment, student, None, last, now, found))
    return changes


def join(book: Gradebook, earlier: str, later: str, reasons: list[str]) -> None:
    """Put one submission's history before another's, with `reasons` where the two meet."""
    first, second = _lines(book, earlier), _lines(book, later)
    if second:
        second[0] = (*second[0][:2], json.dumps(reasons))
    elif first:
        first.append((datetime.now(UTC), first[-1][1], json.dumps(reasons)))
    book.db.rows(t.history.delete().where(t.history.c.submission_id.in_([earlier, later])))
    book.db.run_each(
        t.history.insert().values(submission_id=later),
        (
            {"number": number, "recorded": time, "total": total, "reasons": why}
            for number, (time, total, why) in enumerate(first + second, 1)
        ),
    )


def _lines(book: Gradebook, submission: object) -> list[Any]:
    """Read when each of a submission's totals was recorded, the total, and its reasons."""
    query = select(*t.history.c["recorded", "total", "reasons"]).filter_by(submission_id=submission)
    return book.db.rows(query.order_by(t.history.c.number))


def _latest(book: Gradebook, assignment: str) -> dict[str, tuple[int, Total]]:
    line, other = t.history.c, t.history.alias().c
    last = select(func.max(other.number)).where(other.submission_id == t.submission.c.id)
    is_last = line.number == last.scalar_subquery()
    rows = book.rows_by_student(assignment, t.history, line.number, line.total, where=[is_last])
    return {student: (number, _decode(total)) for student, (number, total) in rows.items()}


def _total(entry: Entry, scores: list[Mark], max_score: float, due: datetime | None) -> Total:
    has_score = state_with(entry.status, scores) == State.GRADED
    return Total(
        total_of(scores, entry.penalty) if has_score else None,
        max_score,
        {name: (mark.score, mark.by_hand) for name, mark in by_label(scores).items()},
        entry.penalty,
        entry.timestamp,
        entry.provenance,
        due and due + (entry.extension or timedelta()),
        {name: mark.max_score for name, mark in by_label(scores).items() if mark.manual},
    )


def _points(total: Total) -> object:
    scores = {name: score for name, (score, _) in total.marks.items()}
    return total.score, total.max_score, total.penalty, scores


def _reasons(before: Total, after: Total) -> Iterator[str]:
    """Say what differs: first the causes, and then the points that moved."""
    old, new = before.provenance, after.provenance
    if old and new:
        yield from (*old.changes(new), *old.outdated_by(new), *old.confinement_changes(new))
    elif new:
        yield "graded again, after an earlier autograder or stock nbgrader"
    is_other_work = old and new and old.work != new.work
    if before.submitted != after.submitted and not is_other_work:
        yield "the time of submission changed"
    if before.due != after.due:
        yield "the due date changed"
    yield from (f"{name} is gone" for name in before.marks if name not in after.marks)
    for name, (score, by_hand) in after.marks.items():
        if name not in before.marks:
            yield f"{name} is new, with {_spelled(score)}"
            continue
        old_score, was_by_hand = before.marks[name]
        old_most, most = before.points.get(name), after.points.get(name)
        if score != old_score and old_most and most and old_most != most:
            yield (
                f"the manual mark of {name} was rescaled, and went from {_spelled(old_score)} of "
                f"{old_most:g} to {_spelled(score)} of {most:g}"
            )
        elif score != old_score:
            how = BY_HAND if by_hand or was_by_hand else ""
            yield f"{name} went from {_spelled(old_score)} to {_spelled(score)}{how}"
    if before.penalty != after.penalty:
        yield f"the late penalty went from {before.penalty:g} to {after.penalty:g}"


def _spelled(score: float | None) -> str:
    return "no score" if score is None else f"{score:g}"


_decode = msgspec.json.Decoder(Total).decode
