"""Reads the cells of an author's source.ipynb or source.md, with their tags and solution markers.

A cell that nothing marks goes to the students. So whatever looks like an attempt to mark a cell,
and is not exactly right, is refused here. Saved outputs and execution counts are never read.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from autograder.assignment.lesson_cells import MarkdownCell
from autograder.errors import UserError
from autograder.source.notebooks import clean_text

TAGS = ("setup", "hidden", "visible")
SETTINGS = ("question", "points", "figure", "options")
BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"

_MARKER = re.compile(rf"\s*(?:{END}|(?P<begin>{BEGIN})(?P<settings>(?: +\w+=.*)?))\s*")
_SETTING = re.compile(r'(\w+)=("[^"]*"|\[.*\]|\S+)')
_MARKER_WORDS = [
    first + second
    for first in ("begin", "end", "start", "stop", "endof")
    for second in ("solution", "answer", "hidden", "hiddentests", "markscheme")
]
# What only a check or a listed answer holds.
_CHECK_CODE = re.compile(
    r"mark\.(points|visible)\b|pytest\.fixture\b|@[\w.]*\b(mistake|alternative|given)\(|\bautograder\.checks\b"
    r"|\bdef \w+\([^)]*\bstudent\b[^)]*\breference\b|\bdef test_\w*\(\s*(student|reference)\b"
)
_TESTING_IMPORT = re.compile(r"^(import|from) (pytest|hypothesis)\b", re.MULTILINE)
_FENCE_WITH_TAG = re.compile(r"(```|~~~|<!--).*\b(tags?\s*=|region\b.*hidden)", re.IGNORECASE)


class Region(NamedTuple):
    """A solution: the numbers of its two marker lines, and the settings on the first."""

    begin: int
    end: int
    settings: dict[str, Any]


@dataclass(frozen=True, eq=False)
class AuthorCell:
    """One cell, as the author wrote it."""

    is_code: bool
    source: str
    metadata: dict[str, Any]
    file: str  # from the course's root
    number: int
    first_line: int = 0  # in a Markdown file

    @cached_property
    def lines(self) -> list[str]:
        return self.source.split("\n")

    def place(self, line: int = 1) -> str:
        """Name one of the cell's lines, so that the author can find it."""
        if self.first_line:
            return f"{self.file}:{self.first_line + line - 1}"
        return f"{self.file}, cell {self.number}, line {line}"

    def error(self, problem: str, line: int = 1) -> UserError:
        return UserError(f"{self.place(line)}: {problem}")

    def line_of(self, index: int) -> int:
        """Return the line that holds this character of the source."""
        return self.source.count("\n", 0, index) + 1

    @cached_property
    def tag(self) -> str:
        """The cell's tag, or "" if it has none."""
        for key, value in self.metadata.items():
            is_near = get_close_matches(key.lower(), ("tags", *TAGS, *SETTINGS), cutoff=0.8)
            is_unreadable = key == "incorrectly_encoded_metadata" or (
                self.first_line and value is None
            )
            if key not in ("tags", *SETTINGS) and (is_near or is_unreadable):
                raise self.error(
                    f'{key!r} is no setting of a cell. A tag is as in tags=["hidden"].'
                )
        tags = self.metadata.get("tags", [])
        if not isinstance(tags, list) or len(tags) > 1 or any(tag not in TAGS for tag in tags):
            raise self.error(
                f"this cell is tagged {json.dumps(tags)}. It may have one tag: "
                '["setup"], ["hidden"] or ["visible"].'
            )
        if tags and tags != ["hidden"] and not self.is_code:
            raise self.error(f"only a code cell can be tagged {tags[0]}.")
        return tags[0] if tags else ""

    @cached_property
    def regions(self) -> list[Region]:
        """The solutions in this cell."""
        regions, begin, settings = [], 0, {}
        for number, line in enumerate(self.lines, 1):
            if not (marker := _MARKER.fullmatch(line)):
                if _resembles_marker(line, self.is_code):
                    raise self.error(
                        f"`{line.strip()}` is no marker. Write `{BEGIN}` and `{END}`, each on a "
                        "line of its own. Hidden checks go in a cell that is tagged hidden.",
                        number,
                    )
            elif marker["begin"] and not begin:
                begin, settings = number, self._settings(marker["settings"], number)
            elif marker["begin"]:
                break
            elif not begin:
                raise self.error(f"no `{BEGIN}` comes before this, in its cell.", number)
            else:
                regions.append(Region(begin, number, settings))
                begin = 0
        if begin:
            raise self.error(f"this solution has no `{END}` in its cell.", begin)
        return regions

    def _settings(self, text: str, line: int) -> dict[str, Any]:
        """Read settings such as `points=2`. They may also be in the cell's metadata."""
        usage = self.error(
            'settings are written as in question="why" points=2, or options=["a", "b"].', line
        )
        try:
            found = {name: json.loads(value) for name, value in _SETTING.findall(text)}
        except ValueError:
            raise usage from None
        if _SETTING.sub("", text).strip() or found.keys() - {*SETTINGS}:
            raise usage
        return self.settings | found

    @property
    def settings(self) -> dict[str, Any]:
        return {name: self.metadata[name] for name in SETTINGS if name in self.metadata}

    def text_of(self, region: Region) -> str:
        return "\n".join(self.lines[region.begin : region.end - 1]).strip("\n")

    def validate(self) -> None:
        """Refuse a cell that would give students what its author meant to keep from them."""
        if self.tag == "hidden" and not self.is_code:
            return
        if self.regions and self.tag:
            problem = f"a solution cannot be in a cell that is tagged {self.tag}."
            raise self.error(problem, self.regions[0].begin)
        if self.tag in ("hidden", "visible"):
            return
        found = _CHECK_CODE.search(self.source) or _FENCE_WITH_TAG.search(self.source)
        if self.is_code and not self.tag:
            found = found or _TESTING_IMPORT.search(self.source)
        if found:
            raise self.error(
                f"students would get this cell, which holds `{found[0]}`. Checks, mistakes and "
                'alternatives go in a Python cell with tags=["hidden"], or with tags=["visible"].',
                self.line_of(found.start()),
            )
        marks = self.metadata.get("nbgrader")
        is_marked = isinstance(marks, dict) and (marks.get("solution") or marks.get("grade"))
        if is_marked and not self.regions:
            raise self.error(
                "nbgrader's cell types do not count here, so students would get all of this cell. "
                "Put markers around its solution, or tag it hidden."
            )


def _resembles_marker(line: str, is_code: bool) -> bool:
    """Tell whether a line looks like a marker of ours, of nbgrader's or of Otter's."""
    if re.search(r"(BEGIN|END)[\W_]*SOLUTION|^\s*#+ *(BEGIN|END) +[A-Z]", line):
        return True
    if is_code and "#" not in line:
        return False
    comment = re.sub(r"\w+=.*", "", line.rpartition("#")[2])  # less any settings
    if is_code and comment.lstrip().startswith("SOLUTION"):
        return True
    words = re.findall("[a-z]+", comment.lower())
    spellings = ("".join(words), "".join(reversed(words))) if len(words) <= 3 else ()
    return any(get_close_matches(each, _MARKER_WORDS, cutoff=0.87) for each in spellings)


class _SavedCell(Struct):
    cell_type: str
    source: str | list[str]
    metadata: dict[str, Any] = {}
    attachments: dict[str, dict[str, str | list[str]]] | None = None


class _SavedNotebook(Struct):
    cells: list[_SavedCell]


def cells_in_notebook(text: str, file: str) -> Iterator[AuthorCell]:
    """Read an .ipynb file. A pasted picture is put into its cell's text."""
    try:
        saved = msgspec.json.decode(text, type=_SavedNotebook)
    except ValueError as error:
        raise UserError(f"{file} is damaged, or is no notebook: {error}.") from None
    for number, cell in enumerate(saved.cells, 1):
        source = clean_text("".join(cell.source))
        for name, pictures in (cell.attachments or {}).items():
            for kind, data in pictures.items():
                address = f"data:{kind};base64,{''.join(''.join(data).split())}"
                source = source.replace(f"(attachment:{name}", f"({address}")
        yield AuthorCell(cell.cell_type == "code", source.rstrip(), cell.metadata, file, number)


def cells_in_markdown(cells: list[MarkdownCell], text: str, file: str) -> Iterator[AuthorCell]:
    """Find where in a Markdown file each of its cells starts."""
    position = 0
    for number, cell in enumerate(cells, 1):
        position = max(position, text.find(cell.source, position))
        line = text.count("\n", 0, position) + 1
        is_code = cell.cell_type == "code"
        yield AuthorCell(is_code, cell.source.rstrip(), cell.metadata, file, number, line)
        position += len(cell.source) if text.startswith(cell.source, position) else 0
