"""Splits a lesson's Markdown into cells, with jupytext or from the last time that it did.

Importing jupytext takes as long as grading twenty notebooks. So `build` and `grade` keep the cells
in a file, which serves every later command until the lesson changes.
"""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from autograder.course.settings import Course

FORMAT_VERSION = 1


class MarkdownCell(Struct):
    """A cell as jupytext reads it."""

    cell_type: str
    source: str
    metadata: dict[str, Any]


class _Kept(Struct):
    digest: str  # of the lesson's text
    cells: list[MarkdownCell]


def cells_of(course: Course, assignment_id: str, text: str) -> list[MarkdownCell]:
    """Return the cells of a lesson with this text."""
    return _kept_cells(_cache_file(course, assignment_id), text) or _split(text)


def keep_cells(course: Course, assignment_id: str, text: str) -> None:
    """Store the cells of a lesson with this text, for later commands."""
    path = _cache_file(course, assignment_id)
    if not _kept_cells(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(_Kept(_digest(text), _split(text))))


def _kept_cells(path: Path, text: str) -> list[MarkdownCell]:
    """Return the stored cells, or none if they are missing, damaged or of another text."""
    with suppress(OSError, ValueError):
        kept = msgspec.json.decode(path.read_bytes(), type=_Kept)
        if kept.digest == _digest(text):
            return kept.cells
    return []


@cache
def _split(text: str) -> list[MarkdownCell]:
    import jupytext

    cells = jupytext.reads(text, fmt="md").cells
    return [MarkdownCell(cell.cell_type, cell.source, dict(cell.metadata)) for cell in cells]


def _digest(text: str) -> str:
    return hashlib.sha256(f"{FORMAT_VERSION} {text}".encode()).hexdigest()


def _cache_file(course: Course, assignment_id: str) -> Path:
    return course.private_dir / "lessons" / f"{assignment_id}.cells"
