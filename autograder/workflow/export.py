"""Writes the grades out, as CSV or into an LMS's sheet."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from autograder import lms
from autograder.course.settings import Course
from autograder.course.students import Standing
from autograder.errors import UserError
from autograder.store.exchange import (
    uncollected,
    waiting_in_exchange,
)
from autograder.store.gradebook import Gradebook, open_gradebook
from autograder.store.ledger import Ledger, lateness_notes
from autograder.store.workspace import exclusively


def term_standings(course: Course, assignment_ids: list[str]) -> list[Standing]:
    """For the assignments named, or else for all that have been built or collected."""
    with exclusively(course), open_gradebook(course) as book:
        return [
            each for ledger in _ledgers(course, book, assignment_ids) for each in ledger.standings()
        ]


def _ledgers(course: Course, book: Gradebook, assignment_ids: list[str]) -> list[Ledger]:
    for id in assignment_ids:
        course.require(id)
    begun = (
        id
        for id in course.assignment_ids() + course.stock_ids()
        if book.points(id) or any(course.work_dir.glob(f"submitted/*/{id}"))
    )
    return [Ledger(course, book, id) for id in assignment_ids or begun]


def export(
    course: Course,
    assignment_id: str | None,
    output: Path,
    sheet: tuple[Path, str] | None = None,
    *,
    pending_as_zero: bool = False,
) -> lms.ExportSummary:
    """`sheet` is an LMS's file, and the column of it to fill."""
    with exclusively(course), open_gradebook(course) as book:
        ledgers = _ledgers(course, book, [assignment_id] if assignment_id else [])
        standings = [each for ledger in ledgers for each in ledger.standings()]
        if all(each.state == "missing" for each in standings):
            raise UserError("There is nothing to export. Collect and grade first.")
        notes = [note for ledger in ledgers for note in _cautions(ledger, standings)]
        if pending_as_zero:
            standings = [
                replace(s, marks=tuple(replace(m, pending=False) for m in s.marks))
                for s in standings
            ]
        if sheet:
            result = lms.fill_sheet(*sheet, output, standings)
            filled = set(result.filled)
            ledgers[0].mark_returned([each for each in standings if each.student.id in filled])
        else:
            result = lms.write_grades(output, standings)
    result.notes.extend(notes)
    return result


def _cautions(ledger: Ledger, standings: list[Standing]) -> Iterator[str]:
    """Why a score that is written may yet be the wrong one."""
    own = [each for each in standings if each.assignment == ledger.id]
    yield from lateness_notes(own, ledger.deadline)
    inbound = waiting_in_exchange(ledger.course, ledger.id)[0]
    if waiting := ", ".join(uncollected(ledger.course, ledger.id, inbound)):
        yield f"{ledger.id}: Newer work waits in the exchange, to be collected: {waiting}."
    results = ledger.book.results(ledger.id)
    for each in own:
        who = f"{ledger.id}, {each.student.id}"
        if each.state == "graded" and (result := results.get(each.student.id)):
            yield from (f"{who}: {doubt}" for doubt in result.doubts)
        if changed := ", ".join(mark.name for mark in each.marks if mark.manual and mark.pending):
            yield f"{who}: The manual grade of {changed} was given to an earlier answer."
