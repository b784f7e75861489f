"""Reads the cells out of a notebook file that may be damaged, huge or hostile.

nbformat is not used for this: it refuses notebooks that Jupyter opens, and has no limits.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw, Struct

from autograder.source.cells import outline

_MAX_CHECK_CALLS = 500  # each name costs a search through the whole notebook
_FENCE = re.compile(r"^```.*$", re.MULTILINE)
_STARTS_AS_CODE = re.compile(r"\s*(?:def |class |import |from \S+ import |@|#)")


@dataclass(frozen=True)
class Cell:
    """One cell of a submission. A Python file counts as a single cell."""

    kind: str  # "code" or "markdown"
    source: str
    number: int  # its place in the notebook, from 1; 0 for a Python file
    label: str = ""  # the id that the release gave it, if that has survived
    attachments: dict[str, Any] = field(default_factory=dict)  # and pictures among its outputs
    saved_as: str = ""  # its type in the file, where that differs from `kind`
    tags: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """How messages to the student name this cell."""
        return f"cell {self.number}" if self.number else "your file"

    @property
    def was_text(self) -> bool:
        """Whether this is an exercise's code that the student saved as Markdown or raw text."""
        return self.kind == "code" and bool(self.saved_as)

    def defines(self, name: str) -> bool:
        """Whether the cell binds `name` other than by an import, even if it is not valid Python."""
        return name in self.source and name in outline(self.source, ()).defines

    def imports(self, name: str) -> bool:
        """Whether the cell takes `name` from a module."""
        return name in self.source and name in outline(self.source, ()).imports

    def answers(self, name: str, stubs: tuple[str, ...] = ()) -> bool:
        """Whether the cell defines `name` with more than a stub. `stubs` are the lesson's."""
        return name in self.source and name in outline(self.source, stubs).answers


def with_answers_as_code(cells: list[Cell]) -> list[Cell]:
    """Turn a text cell back into code if it holds the only answer to an exercise.

    One key press in Jupyter changes a cell's type. Its function stays alive in the kernel, so the
    student's checks go on passing, and nothing warns them.
    """
    code = [cell for cell in cells if cell.kind == "code"]
    calls = (
        name for cell in code if "check" in cell.source for name in outline(cell.source, ()).checks
    )
    checked = set(islice(calls, _MAX_CHECK_CALLS))

    @cache
    def is_answered(name: str) -> bool:
        return any(cell.answers(name) or cell.imports(name) for cell in code)

    restored = []
    for cell in cells:
        if cell.kind != "code":
            names = _exercises_in(cell, checked)
            if names and not all(map(is_answered, names)):
                source = _FENCE.sub("", cell.source)
                cell = replace(
                    cell, kind="code", source=source, saved_as=cell.saved_as or "markdown"
                )
        restored.append(cell)
    return restored


def _exercises_in(text: Cell, checked: set[str]) -> list[str]:
    """The exercises that a text cell answers, known by its label or by the notebook's checks."""
    has_definition = "def " in text.source or "class " in text.source
    if not (has_definition or text.label in checked):
        return []
    found = outline(_FENCE.sub("", text.source))
    known = {text.label, *(checked if _STARTS_AS_CODE.match(text.source) else ())}
    return sorted((found.defines | found.imports) & known)


# Reading the file.


MAX_FILE_MB = 50  # not counting saved outputs
MAX_SAVED_MB = 200  # with them
MAX_PICTURES_MB = 20  # of saved outputs that are kept; the rest are left out
MAX_CELLS = 2_000
MAX_JSON_ITEMS = 3_000_000
MAX_JSON_DEPTH = 100

_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif")
_NULL = Raw(b"null")


class Unreadable(Exception):
    """Not a notebook or a Python file, or past a limit. The text says which."""


class _SavedCell(Struct):
    """A cell whose parts are located in the file, and not yet decoded."""

    cell_type: Raw = _NULL
    source: Raw = _NULL
    id: Raw = _NULL
    metadata: Raw = _NULL
    attachments: Raw = _NULL
    outputs: Raw = _NULL


class _SavedNotebook(Struct):
    cells: list[_SavedCell]


class _SavedOutput(Struct):
    data: dict[str, Raw] = {}


def notebook_cells(text: str, filename: str) -> list[Cell]:
    """The cells of a notebook. Saved outputs count toward no limit, since they are never run."""
    text, outputs = _split_off_outputs(text)
    limit_size(len(text), MAX_FILE_MB, filename)
    saved = _as_dict(_decode(text, filename)).get("cells")
    if not isinstance(saved, list):
        raise Unreadable(f"{filename} has no list of cells, as notebooks of format 4 do.")
    if len(saved) > MAX_CELLS:
        raise Unreadable(f"{filename} is past the limit of {MAX_CELLS:,} cells.")
    cells = [_cell(cell, number, filename) for number, cell in enumerate(saved, 1)]
    room = MAX_PICTURES_MB * 2**20
    for index, output in enumerate(outputs):
        if len(output) <= room and (pictures := _pictures_in(output)):
            room -= len(output)
            cells[index] = replace(cells[index], attachments=cells[index].attachments | pictures)
    return cells


def limit_size(size: int, megabytes: int, filename: str) -> None:
    """Refuse a file of `size` bytes if it is too large."""
    if size > megabytes * 2**20:
        raise Unreadable(f"{filename} is larger than the limit of {megabytes} MB.")


def clean_text(text: str) -> str:
    """Unix line ends, and none of the lone surrogates that JSON and file names can hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


def _split_off_outputs(text: str) -> tuple[str, list[Raw]]:
    """The notebook without its outputs, and each cell's outputs, still as JSON.

    msgspec steps over a value without building it. It is stricter than `json`, so whatever it
    refuses is returned whole, for `json` to read or to explain.
    """
    is_huge = len(text) > MAX_JSON_ITEMS and text.count("{") > MAX_JSON_ITEMS
    if is_huge or '"output_type"' not in text:
        return text, []
    try:
        notebook = msgspec.json.decode(text, type=_SavedNotebook)
    except (msgspec.DecodeError, RecursionError):
        return text, []
    outputs = [cell.outputs for cell in notebook.cells]
    for cell in notebook.cells:
        cell.outputs = _NULL
    return msgspec.json.encode(notebook).decode(), outputs


def _pictures_in(outputs: Raw) -> dict[str, Any]:
    """The pictures among a cell's outputs, as attachments: one may be a written answer."""
    pictures: dict[str, Any] = {}
    if len(outputs) <= len(_NULL):  # as in most cells
        return pictures
    with suppress(msgspec.DecodeError, RecursionError):
        for number, output in enumerate(msgspec.json.decode(outputs, type=list[_SavedOutput])):
            for kind, data in output.data.items():
                is_embedded = kind == "text/html" and b"data:image/" in bytes(data)
                if kind in _PICTURE_TYPES or is_embedded:
                    content = msgspec.json.decode(data, type=str | list[str])
                    pictures.setdefault(f"output-{number}", {kind: content})
    return pictures


def _decode(text: str, filename: str) -> Any:
    if len(text) > MAX_JSON_ITEMS and sum(map(text.count, "[{,")) > MAX_JSON_ITEMS:
        raise Unreadable(f"{filename} is past the limit of {MAX_JSON_ITEMS:,} JSON items.")
    try:
        notebook = json.loads(text)
        _limit_depth(notebook)
    except RecursionError:
        raise Unreadable(f"{filename} is nested more than {MAX_JSON_DEPTH} deep.") from None
    except ValueError as error:
        raise Unreadable(f"{filename} is cut short, damaged or no notebook: {error}.") from None
    return notebook


def _limit_depth(value: Any) -> None:
    """Refuse deep nesting: what Python can just read may be too deep for it to pickle or write."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [each for each in level if type(each) in (dict, list)]
        if not containers:
            return
        level = []
        for container in containers:
            level += container.values() if type(container) is dict else container
    raise RecursionError


def _cell(cell: Any, number: int, filename: str) -> Cell:
    saved = _as_dict(cell)
    source, cell_type = saved.get("source") or "", saved.get("cell_type")
    try:
        text = "".join(source if isinstance(source, list) else [source])
    except TypeError:
        problem = f"Cell {number} of {filename} is damaged: its source is not text."
        raise Unreadable(problem) from None
    metadata = _as_dict(saved.get("metadata"))
    label = _as_dict(metadata.get("nbgrader")).get("grade_id") or saved.get("id")
    tags = metadata.get("tags")
    return Cell(
        kind="code" if cell_type == "code" else "markdown",
        source=clean_text(text),
        number=number,
        label=label if isinstance(label, str) else "",
        attachments=_as_dict(saved.get("attachments")),
        saved_as="raw" if cell_type == "raw" else "",
        tags=tuple(tag for tag in tags if isinstance(tag, str)) if isinstance(tags, list) else (),
    )


def _as_dict(value: Any) -> dict[str, Any]:
    """A JSON object, or an empty one where the JSON has another shape."""
    return value if isinstance(value, dict) else {}
