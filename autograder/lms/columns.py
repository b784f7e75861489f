"""A grade column of an LMS's sheet: which it is, what it is out of, and how it spells numbers.

Headers are read by the patterns of every LMS, since one with an added column can pass for another.
"""

import re

from autograder.errors import UserError
from autograder.lms.sheet import Sheet
from autograder.lms.systems import SHEETS
from autograder.lms.table import Row, header_key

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
