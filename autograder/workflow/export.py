"""Writes the grades out, as CSV or into an LMS's sheet."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from autograder import lms
from autograder.errors import UserError
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.exchange import is_released
from autograder.gradebook.gradebook import Gradebook, is_writable, open_gradebook, read_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.policy import place_in_term
from autograder.gradebook.term import Term
from autograder.gradebook.totals import term_totals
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
            ledgers[0].sync()
            ledgers[0].mark_returned([each for each in standings if each.student.id in filled])
            return summary
    with read_gradebook(course) as book:
        ledgers = _ledgers(course, book, [assignment_id] if assignment_id else [])
        return _write(ledgers, output, sheet, pending_as_zero)[0]


def export_by_question(
    course: Course, assignment_id: str, output: Path, *, pending_as_zero: bool = False
) -> lms.ExportSummary:
    """Write one assignment's grades with a column for each exercise and question."""
    with read_gradebook(course) as book:
        (ledger,) = _ledgers(course, book, [assignment_id])
        standings, notes = _standings([ledger], pending_as_zero)
        summary = lms.write_by_question(output, standings, ledger.labels())
    summary.notes.extend(notes)
    return summary


def export_totals(
    course: Course, output: Path, *, pending_as_zero: bool = False
) -> lms.ExportSummary:
    """Write each student's points in every assignment, and their total for the term."""
    syllabus = course.syllabus
    with read_gradebook(course) as book:
        term, notes, ids = Term(book), [], []
        for id in _all_ids(course, book):
            has_due_date = bool(term.of(id).dates.deadline.due)
            if syllabus.has_weights and id not in syllabus.assignments:
                if course.folders("submitted", id) and id in course.all_ids():
                    problem = f"{id} has no `weight`. Give it one, or 0 to leave it out"
                    raise course.settings_file.error(problem, "assignments")
                notes.append(f"{id} has no weight, and is left out.")
            elif id in syllabus.assignments or has_due_date or _has_begun(book, id):
                ids.append(id)
        ids.sort(key=lambda id: place_in_term(id, term.of(id).dates.deadline.due)[0])
        ledgers = [Ledger(course, book, id, term=term).ask_exchange() for id in ids]
        # With no roster, a student may be known to one assignment alone, and has missed the rest.
        everyone = {id for each in ledgers for id in (*each.work, *each.groups.by_student)}
        standings, more_notes = _standings(ledgers, pending_as_zero, everyone)
    now = datetime.now(UTC)
    if not pending_as_zero:
        standings = _awaiting_downloads(course, standings, now)
    totals = term_totals(syllabus, standings, now)
    summary = lms.write_totals(output, totals, ids)
    for ledger in ledgers:
        id = ledger.id
        if not ledger.deadline.due and any(id in each.open for each in totals):
            notes.append(f"{id} has no due date, so missing work is left out, and not taken for 0.")
        elif not ledger.work and {each.scores.get(id) for each in totals} - {None} == {0}:
            notes.append(f"{id} is past its deadline, and nothing has been collected for it.")
    summary.notes.extend(notes + more_notes)
    return summary


def _awaiting_downloads(course: Course, standings: list[Standing], now: datetime) -> list[Standing]:
    """Hold the zeros of an assignment with no work at all, unless it is in the exchange.

    The whole class's work may still lie in an LMS.
    """
    ids = {each.assignment for each in standings}
    ids -= {each.assignment for each in standings if each.state != State.MISSING}
    ids = {id for id in ids if not is_released(course, id)}
    reason = "its work to be collected. If none came, add --pending-as-zero"
    return [
        replace(each, waits_for=reason)
        if each.assignment in ids and each.is_absent and each.last_moment and each.last_moment < now
        else each
        for each in standings
    ]


def _all_ids(course: Course, book: Gradebook) -> list[str]:
    known = course.all_ids()
    if course.adopted:  # its gradebook may reach back further than its sources
        known += [id for id in book.assignment_ids() if id not in known]
    return known


def _has_begun(book: Gradebook, assignment_id: str) -> bool:
    return bool(book.points(assignment_id) or book.course.folders("submitted", assignment_id))


def _ledgers(course: Course, book: Gradebook, assignment_ids: list[str]) -> list[Ledger]:
    for id in assignment_ids:
        course.require(id)
    term, begun = Term(book), (id for id in _all_ids(course, book) if _has_begun(book, id))
    return [Ledger(course, book, id, term=term).ask_exchange() for id in assignment_ids or begun]


def _standings(
    ledgers: list[Ledger], pending_as_zero: bool, also: Collection[str] = ()
) -> tuple[list[Standing], list[str]]:
    """Return the standings to export, and what the TA should know of them."""
    standings, notes = [], ledgers[0].term.check_students(is_final=True) if ledgers else []
    for ledger in ledgers:
        own = ledger.standings(also)
        standings += own
        notes += notices(ledger, own)
    if all(each.state == State.MISSING for each in standings):
        raise UserError("There is nothing to export. Collect and grade first.")
    if pending_as_zero:
        standings = [_with_pending_as_zero(each) for each in standings]
    return standings, notes


def _write(
    ledgers: list[Ledger], output: Path, sheet: tuple[Path, str] | None, pending_as_zero: bool
) -> tuple[lms.ExportSummary, list[Standing]]:
    standings, notes = _standings(ledgers, pending_as_zero)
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

    def misses_penalty(standing: Standing, written: str) -> bool:
        attempts = Attempts.of(ledger.book, standing.submitter, ledger.id)
        by_a_person = (each for each in standing.settled if each.settlement and each.settlement.at)
        is_decided = any(choice.time for each in by_a_person for choice in each.choices)
        if not standing.due or is_decided or attempts.time_may_be_a_persons():
            return False
        try:
            time = course.read_time(written)
        except UnclearTime:
            return standing.submitted is None
        as_listed = ledger.term.apply(
            replace(standing, submitted=time), entries[standing.submitter]
        )
        uses_more = as_listed.slip_days_used > standing.slip_days_used
        return uses_more or as_listed.penalty > standing.penalty

    return misses_penalty


def _with_pending_as_zero(standing: Standing) -> Standing:
    """Stop waiting for answers that no TA has graded. A doubt still holds its grade."""
    marks = tuple(replace(mark, pending=mark.second_look) for mark in standing.marks)
    return replace(standing, marks=marks)
