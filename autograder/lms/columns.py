"""A grade column of an LMS's sheet: which it is, what it is out of, how it spells numbers."""

import re

from autograder.errors import UserError
from autograder.lms.layouts import MOODLE_WORKSHEET, header_key
from autograder.lms.people import is_points_row
from autograder.lms.table import CsvTable, Row

_DECORATION = re.compile(
    r"^Assignment: | \((\d+|Real)\)$| ?\[Total Pts:.*| ?\|\d+$| Points Grade( <.*>)?$", re.I
)
_POINTS_IN_HEADER = re.compile(r"(?:\[Total Pts:|Max ?Points:) ?([^\s\]>]+)", re.I)
_NOT_IN_POINTS = re.compile(
    r"\[Total Pts: (up to|\S+ (?!Score\]))|\((Percentage|Letter)\)$| (Scheme Symbol|Text Grade)",
    re.I,
)
_BOOKKEEPING = {
    "",
    "availability",
    "end of line indicator",
    "integration id",
    "last access",
    "root account",
    "section",
}


def find_column(table: CsvTable, wanted: str) -> int:
    """The column with this header, or else with this name inside the LMS's additions."""
    headers = {i: header for i, header in enumerate(table.headers) if _takes_points(table, i)}
    name = " ".join(wanted.split()).casefold()
    found = [i for i, header in headers.items() if header.casefold() == name] or [
        i for i, header in headers.items() if _DECORATION.sub("", header).casefold() == name
    ]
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


def points_possible(table: CsvTable, column: int, row: Row) -> float | None:
    written = _written_points(table, column, row)
    if not written and table.layout is not MOODLE_WORKSHEET:
        return None
    points = read_number(written)
    if points is None:
        raise UserError(
            f"{table.name} gives {written!r} as the maximum of {table.headers[column]!r}. "
            "Write it as a plain number with at most two decimals, such as 1000 or 12.5."
        )
    return points


def read_number(text: str) -> float | None:
    """None for words, and for "1,000" and "1.000", which are 1 or 1000."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    found = re.fullmatch(r"(\d+|\d{1,3}(?:[ .,]\d{3})+)(?:[.,](\d+))?", text)
    return float(re.sub(r"\D", "", found[1]) + f".{found[2] or 0}") if found else None


def decimal_mark(table: CsvTable, column: int) -> str | None:
    """The mark in this column and its points, or else the one in the rest of the sheet."""
    own = [row[column] for row in table.rows]
    own += [_written_points(table, column, row) for row in table.rows[:1]]
    for cells in (own, [cell for row in table.rows for cell in row.cells]):
        numbers = [cell for cell in cells if read_number(cell) is not None]
        marks = {found[1] for cell in numbers if (found := re.search(r"([.,])\d+$", cell))}
        if len(marks) > 1:
            raise UserError(f"{table.name} has both decimal points and decimal commas. Use one.")
        if marks:
            return marks.pop()
    return None


def _takes_points(table: CsvTable, column: int) -> bool:
    key = header_key(table.headers[column])
    if table.layout is MOODLE_WORKSHEET:
        return key == "grade" and "scale" not in map(header_key, table.headers)
    return not (
        key in _BOOKKEEPING
        or key in table.layout.columns
        or _NOT_IN_POINTS.search(table.headers[column])
        or any(row[column].casefold() == "(read only)" for row in table.rows)
    )


def _written_points(table: CsvTable, column: int, row: Row) -> str:
    if found := _POINTS_IN_HEADER.search(table.headers[column]):
        return found[1]
    if table.layout is MOODLE_WORKSHEET:
        return table.cell(row, "maximum grade")
    return next((each[column] for each in table.rows if is_points_row(each)), "")
