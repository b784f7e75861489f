"""Fills final scores into one column of the LMS's own sheet."""

from collections.abc import Callable, Mapping
from pathlib import Path

from autograder.course.students import Standing
from autograder.errors import UserError
from autograder.lms.columns import decimal_mark, find_column, points_possible, read_number
from autograder.lms.export import ExportSummary, write_whole
from autograder.lms.pairing import pair
from autograder.lms.senders import LOAD_WORKSHEET
from autograder.lms.sheet import Sheet
from autograder.lms.systems import read_sheet
from autograder.lms.table import Row

EXCUSED = {"ex", "excused", "exempt"}
DECIMALS = 4


def fill_sheet(
    source: Path,
    column: str,
    output: Path,
    standings: list[Standing],
    aliases: Mapping[str, str] | None = None,
    misses_penalty: Callable[[Standing, str], bool] = lambda standing, time: False,
) -> ExportSummary:
    """Write a copy of the sheet `source`, in which only the cells of final scores differ.

    `aliases` gives a student's id for each other login that they have had. `misses_penalty` tells
    whether a score lacks the late penalty that a time in the sheet calls for.
    """
    if len({standing.assignment for standing in standings}) > 1:
        raise UserError("One column takes the grades of one assignment. Name the assignment.")
    sheet = read_sheet(source)
    index = find_column(sheet, column)
    people, notes = sheet.people()
    pairs = pair(people, [standing.student for standing in standings], aliases)
    rows_of = {student.id: people[person] for person, student in pairs.items()}
    export = ExportSummary(notes=notes)
    scores: list[tuple[Row, float]] = []
    for standing in standings:
        student, rows = standing.student.id, rows_of.get(standing.student.id, [])
        if any(row[index].casefold() in EXCUSED for row in rows):
            notes.append(f"{student} is excused, and was left alone.")
        elif standing.state == "missing":
            continue
        elif reason := standing.holdup or _obstacle(sheet, index, rows, standing):
            export.held_back.append((student, reason))
        elif (time := sheet.time_handed_in(rows[0])) and misses_penalty(standing, time):
            reason = f"handed in on {time}, which the score does not allow for: {LOAD_WORKSHEET}"
            export.held_back.append((student, reason))
        else:
            score = _scaled(standing, points_possible(sheet, index, rows[0]), notes)
            changed = [row for row in rows if read_number(row[index]) != score]
            notes += [f"{student}: replaced {row[index]}." for row in changed if row[index]]
            scores += [(row, score) for row in changed]
            export.filled.append(student)
    if strangers := [str(person) for person in people if person not in pairs]:
        notes.append(f"Left alone, as they match no one student: {', '.join(strangers)}.")
    write_whole(output, sheet.table.with_numbers(index, _spelled(sheet, index, scores, notes)))
    return export


def _obstacle(sheet: Sheet, column: int, rows: list[Row], standing: Standing) -> str:
    """Why a final score cannot go into this sheet, or "" if it can."""
    if not rows:
        return f"has no row in {sheet.table.name} that is clearly theirs"
    if refusal := sheet.refusal(rows[0], standing):
        return refusal
    if points_possible(sheet, column, rows[0]) and not standing.max_score:
        return "has a score out of 0 points, which cannot be scaled"
    return ""


def _scaled(standing: Standing, points: float | None, notes: list[str]) -> float:
    """A score out of the sheet's `points`. Any scaling is noted, once."""
    ours = f"{standing.max_score:g}"
    if not points:
        note = f"The sheet gives no points for this column, so scores are out of {ours}."
    else:
        note = f"Scores were scaled from {ours} points to the sheet's {points:g}."
    if points != standing.max_score and note not in notes:
        notes.append(note)
    return round(standing.score * (points / standing.max_score if points else 1), DECIMALS)


def _spelled(
    sheet: Sheet, column: int, scores: list[tuple[Row, float]], notes: list[str]
) -> list[tuple[Row, str]]:
    """Scores as text, with the sheet's decimal mark and no trailing zeros."""
    mark = decimal_mark(sheet, column)
    if mark is None and sheet.table.separator == ";" and any(score % 1 for _, score in scores):
        notes.append("The sheet has semicolons and no decimals, so decimal commas were written.")
        mark = ","
    return [
        (row, f"{score:.{DECIMALS}f}".rstrip("0").rstrip(".").replace(".", mark or "."))
        for row, score in scores
    ]
