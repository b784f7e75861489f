"""Reasons why a score that is shown or exported may yet be the wrong one."""

from collections.abc import Iterator

from autograder.gradebook.ledger import Ledger
from autograder.submission.students import Standing, State, by_label

MAX_NAMED = 20


def cautions(ledger: Ledger, standings: list[Standing]) -> list[str]:
    """Return sentences for the TA about one assignment's dates, versions and manual grades."""
    notes = [
        *_lateness(ledger, standings),
        *_upgrades(ledger, standings),
        *_manual_grades(ledger, standings),
    ]
    return [*ledger.dates.notes, *(f"{ledger.id}: {note}" for note in notes)]


def _lateness(ledger: Ledger, standings: list[Standing]) -> Iterator[str]:
    """Say where a penalty cannot be worked out, or an extension goes to nobody."""
    handed_in = [each for each in standings if each.state != State.MISSING]
    yield from (f"{each.student.id} {each.hold}." for each in handed_in if each.hold)
    untimed = [each for each in handed_in if not each.submitted and not each.hold]
    if late := [each.student.id for each in untimed if each.marked_late]:
        yield f"Marked LATE with no time, so no penalty is applied: {', '.join(late)}."
    if unknown := [each.student.id for each in untimed if each.due and not each.marked_late]:
        yield f"These came with no time, and so get no penalty: {_named(unknown)}."
    known = {each.student.id for each in standings} | ledger.dropped
    if nobody := sorted(ledger.deadline.extensions.keys() - known):
        yield f"These have an extension, but are no known student's id: {', '.join(nobody)}."


def _upgrades(ledger: Ledger, standings: list[Standing]) -> Iterator[str]:
    for cause, students in ledger.outdated(standings).items():
        yield (
            f"Since these were graded, {cause}: {_named(students)}. Their scores count until "
            f"`autograder grade {ledger.id}` makes them again."
        )


def _manual_grades(ledger: Ledger, standings: list[Standing]) -> Iterator[str]:
    by_nbgrader = ledger.course.conventions(ledger.id).allows_stock_grading
    other_cause = ", or before `nbgrader autograde --force`" if by_nbgrader else ""
    for each in standings:
        for name, mark in by_label(each.marks).items():
            about = f"{each.student.id}'s manual grade of {name}"
            given = round((mark.score or 0.0) - mark.extra_credit, 6)
            if mark.stale:
                yield f"{about} was given to an earlier answer{other_cause}."
            elif mark.manual and given > mark.max_score:
                yield f"{about} is {given:g}, which is more than its {mark.max_score:g} points."


def _named(students: list[str]) -> str:
    return ", ".join(students) if len(students) <= MAX_NAMED else f"{len(students)} submissions"
