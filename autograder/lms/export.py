"""Writes grades: as a new CSV file, or into one column of an LMS's own sheet.

To fill a sheet, its grade column is found, with what it is out of and how it spells numbers. Only
the cells of that column change. Headers are read by the patterns of every LMS, since a sheet with
an added column can pass for another's.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autograder.errors import UserError
from autograder.gradebook.totals import TermTotal
from autograder.gradebook.workspace import write_output
from autograder.lms.pairing import pair
from autograder.lms.senders import LOAD_WORKSHEET
from autograder.lms.sheet import Sheet
from autograder.lms.systems import SHEETS, read_sheet
from autograder.lms.table import Row, header_key
from autograder.submission.students import Standing, by_label

COLUMNS = (
    "assignment",
    "duedate",
    "timestamp",
    "student_id",
    "last_name",
    "first_name",
    "email",
    "raw_score",
    "late_submission_penalty",
    "score",
    "max_score",
)
EXCUSED_HERE = "EX"  # in a file of our own columns
# Control characters, and the marks that turn the direction of the text around them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Where the list separator is a semicolon, a spreadsheet may start a cell there despite quotes.
_BEFORE_A_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+\-@])""")


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote, and what it left out."""

    filled: list[str] = field(default_factory=list)  # a student id for each score written
    held_back: list[tuple[str, str]] = field(default_factory=list)  # student id, and why
    notes: list[str] = field(default_factory=list)


def write_grades(output: Path, standings: list[Standing]) -> ExportSummary:
    """Write a row for each student and assignment. A score that is not final is left blank."""
    _write_table(output, COLUMNS, map(_row, standings))
    return _summary(standings)


def _summary(standings: list[Standing]) -> ExportSummary:
    export = ExportSummary()
    several = len({standing.assignment for standing in standings}) > 1
    missing, excused = 0, []
    for standing in standings:
        where = f" ({standing.assignment})" if several else ""
        if standing.excused:
            excused.append(standing.student.id + where)
        elif standing.final:
            export.filled.append(standing.student.id)
        elif standing.is_absent:
            missing += 1
        else:
            export.held_back.append((standing.student.id, standing.holdup + where))
    if missing:
        export.notes.append(f"Scores left blank because nothing was handed in: {missing}.")
    if excused:
        export.notes.append(f"Excused: {', '.join(excused)}.")
    return export


def write_by_question(output: Path, standings: list[Standing], labels: list[str]) -> ExportSummary:
    """Write a row for each student, with a column for each exercise and question in `labels`.

    The score of an answer that waits for a TA is blank, and so are all of a grade that is held.
    """
    after = ["adjustment", "late_submission_penalty", "score", "max_score", "reason"]
    rows = []
    for each in standings:
        is_shown = each.state == "graded" and not (each.is_held or each.excused)
        marks = by_label(each.marks) if is_shown else {}
        scores = {name: mark.score for name, mark in marks.items() if not mark.pending}
        sums = (
            [each.adjustment, each.penalty, each.score] if is_shown and each.final else [None] * 3
        )
        cells = [_number(value) for value in (*map(scores.get, labels), *sums, each.max_score)]
        if each.excused:
            cells[-2] = EXCUSED_HERE
        rows.append([_inert(each.student.id), *cells, "" if each.excused else _inert(each.holdup)])
    _write_table(output, _headers(labels, after), rows)
    return _summary(standings)


def write_totals(output: Path, totals: list[TermTotal], assignment_ids: list[str]) -> ExportSummary:
    """Write a row for each student, with their points in each assignment and their percentage."""
    export, rows = ExportSummary(), []
    for each in totals:
        cells = [
            EXCUSED_HERE if id in each.excused else _number(each.scores.get(id))
            for id in assignment_ids
        ]
        dropped, reason = " ".join(each.dropped), "; ".join(each.holdups)
        rows.append(
            [_inert(each.student), *cells, _number(each.percent), _inert(dropped), _inert(reason)]
        )
        if reason:
            export.held_back.append((each.student, reason))
        else:
            export.filled.append(each.student)
    _write_table(output, _headers(assignment_ids, ["total", "dropped", "reason"]), rows)
    return export


def _headers(names: list[str], after: list[str]) -> list[str]:
    """Put an author's names between our own, from which they must differ."""
    ours = {"student_id", *after}
    return ["student_id", *(_inert(f"{n} (points)" if n in ours else n) for n in names), *after]


def _number(value: float | None) -> str:
    return "" if value is None else str(float(value))


def _write_table(output: Path, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write a CSV file, in place of no other file than one that we wrote."""
    if output.is_file():
        with output.open("rb") as old:
            first = old.readline(2**20).strip()
        is_ours = b"duedate" in first[:100] or re.search(rb"student_id.*\Wreason$", first)
        if output.stat().st_size > 2 and not is_ours:
            raise UserError(f"{output} exists, and is no earlier export. Choose another name.")
    lines = (",".join(map(_quoted, row)) + "\n" for row in (headers, *rows))
    write_output(output, "".join(lines).encode(), private=True)


def _row(standing: Standing) -> list[str]:
    student = standing.student
    scores = (standing.raw_score, standing.penalty, standing.score)
    return [
        _inert(standing.assignment),
        _utc(standing.due),
        _utc(standing.submitted),
        *map(_inert, (student.id, student.last_name, student.first_name, student.email)),
        *(_number(score) if standing.final and not standing.excused else "" for score in scores),
        str(float(standing.max_score)),
    ]


def _inert(text: str) -> str:
    """Text as one line, of which no spreadsheet takes any part for a formula."""
    line = " ".join(_CONTROLS.sub(" ", text).split())
    return _BEFORE_A_FORMULA.sub(r"\1'", line)


def _quoted(cell: str) -> str:
    """Quote a cell that holds a separator. The csv module would not count the semicolon as one."""
    return '"{}"'.format(cell.replace('"', '""')) if re.search('[,;"]', cell) else cell


def _utc(moment: datetime | None) -> str:
    return str(moment.astimezone(UTC).replace(tzinfo=None)) if moment else ""


# The grade column of a sheet


_ADDITIONS = re.compile("|".join(p for kind in SHEETS for p in kind.header_additions), re.I)
_POINTS = re.compile("|".join(p for kind in SHEETS for p in kind.header_points), re.I)
_NOT_POINTS = re.compile("|".join(p for kind in SHEETS for p in kind.header_not_points), re.I)
_BOOKKEEPING = {"", *(header for kind in SHEETS for header in kind.bookkeeping)}

_ONE_OR_A_THOUSAND = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"(?P<whole>\d+|\d{1,3}(?:[ .,]\d{3})+)(?:[.,](?P<decimals>\d+))?")


def find_column(sheet: Sheet, wanted: str) -> int:
    """The column with this header, or else with this name inside the LMS's additions."""
    table = sheet.table
    headers = {i: header for i, header in enumerate(table.headers) if _takes_points(sheet, i)}
    name = " ".join(wanted.split()).casefold()
    by_header = [i for i, header in headers.items() if header.casefold() == name]
    by_name = [i for i, header in headers.items() if _ADDITIONS.sub("", header).casefold() == name]
    found = by_header or by_name
    if len(found) > 1:
        raise UserError(
            f"{table.name} has {len(found)} columns called {wanted!r}. Give one's full header: "
            f"{', '.join(repr(headers[i]) for i in found)}."
        )
    if not found:
        raise UserError(
            f"{table.name} has no column {wanted!r} that takes points. "
            f"Those that do: {', '.join(map(repr, headers.values())) or 'none'}."
        )
    return found[0]


def points_possible(sheet: Sheet, column: int, row: Row) -> float | None:
    """The most points that a cell of this column takes, or None where the sheet does not say."""
    written = _written_points(sheet, column, row)
    if written is None:
        return None
    points = read_number(written)
    if points is None:
        table = sheet.table
        raise UserError(
            f"{table.name} gives {written!r} as the maximum of {table.headers[column]!r}. "
            "Write it as a plain number with at most two decimals, such as 1000 or 12.5."
        )
    return points


def read_number(text: str) -> float | None:
    """A number with either decimal mark. None for words, and for "1,000", which is 1 or 1000."""
    found = _NUMBER.fullmatch(text)
    if not found or _ONE_OR_A_THOUSAND.fullmatch(text):
        return None
    digits = re.sub(r"\D", "", found["whole"])
    return float(f"{digits}.{found['decimals'] or 0}")


def decimal_mark(sheet: Sheet, column: int) -> str | None:
    """The mark in this column and its points, or else the one in the rest of the sheet."""
    table = sheet.table
    own = [row[column] for row in table.rows]
    own += [_written_points(sheet, column, row) or "" for row in table.rows[:1]]
    for cells in (own, [cell for row in table.rows for cell in row.cells]):
        numbers = [cell for cell in cells if read_number(cell) is not None]
        marks = {found[1] for cell in numbers if (found := re.search(r"([.,])\d+$", cell))}
        if len(marks) > 1:
            raise UserError(f"{table.name} has both decimal points and decimal commas. Use one.")
        if marks:
            return marks.pop()
    return None


def _takes_points(sheet: Sheet, column: int) -> bool:
    header = sheet.table.headers[column]
    is_other = header_key(header) in _BOOKKEEPING or _NOT_POINTS.search(header)
    return sheet.takes_grades(column) and not is_other


def _written_points(sheet: Sheet, column: int, row: Row) -> str | None:
    if found := _POINTS.search(sheet.table.headers[column]):
        return found[found.lastindex or 0]
    return sheet.written_points(column, row)


# Filling a sheet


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
    excuses: list[tuple[Row, str]] = []
    for standing in standings:
        student, rows = standing.student.id, rows_of.get(standing.student.id, [])
        if any(row[index].casefold() in EXCUSED for row in rows):
            notes.append(f"{student} is excused, and was left alone.")
        elif standing.excused and sheet.excused and rows:
            notes += [f"{student}: replaced {row[index]}." for row in rows if row[index]]
            notes.append(f"{student} is excused, and got {sheet.excused}.")
            excuses += [(row, sheet.excused) for row in rows]
        elif standing.excused:
            why = "this LMS imports no such mark" if rows else "has no row that is clearly theirs"
            export.held_back.append((student, f"is excused, but {why}: excuse them there by hand"))
        elif standing.is_absent:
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
    cells = excuses + _spelled(sheet, index, scores, notes)
    write_output(output, sheet.table.with_numbers(index, cells), private=True)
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
