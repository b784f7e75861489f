"""Writes the grades out, as CSV or into an LMS's sheet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from autograder import lms
from autograder.errors import UserError
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.gradebook import Gradebook, is_writable, open_gradebook, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.penalties import Penalties
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime
from autograder.submission.students import Standing, State
from autograder.workflow.doubts import notices


def term_standings(course: Course, assignment_ids: list[str]) -> list[Standing]:
    """Return the standings in the named assignments, or else in all that have begun."""
    with read_gradebook(course) as book:
        ledgers = _ledgers(course, book, assignment_ids)
        return [each for ledger in ledgers for each in ledger.standings()]


def export(
    course: Course,
    assignment_id: str | None,
    output: Path,
    sheet: tuple[Path, str] | None = None,
    *,
    pending_as_zero: bool = False,
) -> lms.ExportSummary:
    """Write one assignment's grades, or the term's. `sheet` is an LMS's file and its column.

    Filling a sheet counts as handing grades back, which is noted unless the course is read-only.
    """
    if sheet and is_writable(course):
        with exclusively(course), open_gradebook(course) as book:
            ledgers = _ledgers(course, book, [assignment_id] if assignment_id else [])
            summary, standings = _write(ledgers, output, sheet, pending_as_zero)
            filled = set(summary.filled)
            ledgers[0].settle()
            ledgers[0].mark_returned([each for each in standings if each.student.id in filled])
            return summary
    with read_gradebook(course) as book:
        ledgers = _ledgers(course, book, [assignment_id] if assignment_id else [])
        return _write(ledgers, output, sheet, pending_as_zero)[0]


def _ledgers(course: Course, book: Gradebook, assignment_ids: list[str]) -> list[Ledger]:
    for id in assignment_ids:
        course.require(id)
    known = course.all_ids()
    if course.adopted:  # its gradebook may reach back further than its sources
        known += [id for id in book.assignment_ids() if id not in known]
    begun = (id for id in known if book.points(id) or course.folders("submitted", id))
    return [Ledger(course, book, id).ask_exchange() for id in assignment_ids or begun]


def _write(
    ledgers: list[Ledger], output: Path, sheet: tuple[Path, str] | None, pending_as_zero: bool
) -> tuple[lms.ExportSummary, list[Standing]]:
    standings, notes = [], []
    for ledger in ledgers:
        own = ledger.standings()
        standings += own
        notes += notices(ledger, own)
    if all(each.state == State.MISSING for each in standings):
        raise UserError("There is nothing to export. Collect and grade first.")
    if pending_as_zero:
        standings = [_with_pending_as_zero(each) for each in standings]
    if sheet:
        aliases, misses_penalty = ledgers[0].book.aliases(), _penalty_check(ledgers[0])
        summary = lms.fill_sheet(*sheet, output, standings, aliases, misses_penalty)
    else:
        summary = lms.write_grades(output, standings)
    summary.notes.extend(notes)
    return summary, standings


def _penalty_check(ledger: Ledger) -> Callable[[Standing, str], bool]:
    """Make the test of whether a time in an LMS's sheet calls for more of a late penalty."""
    course, entries = ledger.course, ledger.book.entries(ledger.id)
    penalties = Penalties(course, ledger.id)

    def misses_penalty(standing: Standing, written: str) -> bool:
        attempts = Attempts.of(ledger.book, standing.student.id, ledger.id)
        is_decided = any(choice.time for each in standing.settled for choice in each.choices)
        if not standing.due or is_decided or attempts.time_may_be_a_persons():
            return False
        try:
            time = course.read_time(written)
        except UnclearTime:
            return standing.submitted is None
        days_late = course.late.days_late(time, standing.due)
        as_listed = replace(standing, submitted=time, days_late=days_late)
        return penalties.of(as_listed, entries[standing.student.id]) > standing.penalty

    return misses_penalty


def _with_pending_as_zero(standing: Standing) -> Standing:
    """Stop waiting for answers that no TA has graded. A doubt still holds its grade."""
    marks = tuple(replace(mark, pending=mark.second_look) for mark in standing.marks)
    return replace(standing, marks=marks)
