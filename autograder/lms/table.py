"""An LMS's CSV file, read so that single cells can be changed and no other byte."""

import codecs
import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from autograder.errors import UserError

MAX_TABLE_MB = 20
MAX_TITLE_LINES = 50
UTF_16 = ["utf_16", "utf_16_le"]
# What Excel on Windows saves as plain "CSV" in western Europe, in central Europe and in Turkey.
CODE_PAGES = ["cp1252", "cp1250", "cp1254"]
BOM = "\ufeff"


@dataclass(frozen=True)
class Row:
    """One record of a CSV file. A cell past its end reads as empty."""

    line: int
    cells: list[str]
    spans: list[tuple[int, int]]  # where each cell stands in the file's text, quotes included

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class CsvTable:
    """A CSV file's header and rows, with all that is needed to write it back as it came."""

    name: str
    headers: list[str]
    rows: list[Row]
    text: str
    encoding: str
    separator: str

    def cell(self, row: Row, header: str) -> str:
        """A row's cell in the column with this `header_key`, or "" if there is none."""
        keys = [header_key(each) for each in self.headers]
        return row[keys.index(header)] if header in keys else ""

    def error(self, row: Row, problem: str) -> UserError:
        """An error that names the file and the row's line."""
        return UserError(f"{self.name}, line {row.line}: {problem}")

    def with_numbers(self, column: int, numbers: list[tuple[Row, str]]) -> bytes:
        """The file, with these numbers in one column."""
        text = self.text
        # From the last row up, so that no change moves a span that is still to be used.
        for row, number in sorted(numbers, key=lambda pair: -pair[0].line):
            absent = max(0, column + 1 - len(row.spans))  # cells that a short row lacks
            end_of_row = row.spans[-1][1]
            start, end = (end_of_row, end_of_row) if absent else row.spans[column]
            if text[start:end].startswith('"') or self.separator in number:
                number = f'"{number}"'
            text = text[:start] + self.separator * absent + number + text[end:]
        return text.encode(self.encoding)


def header_key(header: str) -> str:
    """A header in lower case and without punctuation, so that its spellings compare equal."""
    return " ".join(re.findall(r"[^\W_]+", header.casefold()))


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> CsvTable | None:
    """Read a CSV file from the first line that `is_header` accepts. None if it accepts none."""
    text, encoding = _read_text(path)
    lines = io.StringIO(text.removeprefix(BOM), newline="").readlines()
    found = _find_header(lines, is_header)
    if found is None:
        return None
    skipped, separator = found
    header, *rows = _rows(text, lines[skipped:], skipped + 1, separator, path.name)
    rows = [row for row in rows if any(row.cells) and row.cells != header.cells]
    table = CsvTable(path.name, header.cells, rows, text, encoding, separator)
    for row in rows:
        if any(row.cells[len(header.cells) :]):
            raise table.error(
                row, f"more cells than the header has. Quote any cell that holds {separator!r}."
            )
    return table


def _read_text(path: Path) -> tuple[str, str]:
    """A file's text, and the encoding that gives back the same bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TABLE_MB * 2**20 + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_TABLE_MB * 2**20:
        raise UserError(f"{path.name} is larger than the limit of {MAX_TABLE_MB} MB.")
    candidates = UTF_16 if b"\0" in data else ["utf_8", *CODE_PAGES]
    readings = from_bytes(data, cp_isolation=candidates, threshold=math.inf)
    # Valid UTF-8 is UTF-8, however odd a list of names and numbers looks as prose.
    found = min(readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if found is None or "\0" in str(found):
        raise UserError(f"{path.name} is not a text file. Save it as CSV (UTF-8).")
    fitting = set(found.could_be_from_charset)
    if fitting < set(CODE_PAGES):  # names are too short to tell one code page from another
        raise UserError(
            f"The encoding of {path.name} is not clear, so its names could be misread. Use the "
            'LMS\'s own download, or open it in Excel and save it as "CSV UTF-8".'
        )
    # Python's "utf_16" would write the file back in this machine's byte order.
    orders = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
    encoding = orders.get(data[:2], "utf_8" if "utf_8" in fitting else found.encoding)
    return data.decode(encoding), encoding


def _find_header(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str] | None:
    """The number of title lines above the header, and the separator that makes it a header."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        start = line[: csv.field_size_limit()]
        for separator in ",;\t|":
            if is_header(next(csv.reader([start], delimiter=separator, skipinitialspace=True))):
                return index, separator
    return None


def _rows(text: str, lines: list[str], first: int, separator: str, name: str) -> Iterator[Row]:
    """The rows in `lines`, which are the end of `text` and begin at its line `first`."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    offset, done = len(text) - sum(map(len, lines)), 0
    try:
        for cells in reader:
            tidy = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in cells]
            yield Row(first + done, tidy, list(_spans(text, offset, cells)))
            offset += sum(map(len, lines[done : reader.line_num]))
            done = reader.line_num
    except csv.Error as error:
        raise UserError(f"{name}, line {first + done}: check the quotes ({error}).") from None


def _spans(text: str, start: int, cells: list[str]) -> Iterator[tuple[int, int]]:
    """Where each cell of the row at `start` stands in `text`. The csv module does not say."""
    for cell in cells:
        while text.startswith(" ", start):
            start += 1
        quotes = 2 + cell.count('"') if text.startswith('"', start) else 0
        end = start + len(cell) + quotes
        yield start, end
        start = end + 1
