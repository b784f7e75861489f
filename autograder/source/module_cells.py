"""Cells that stand for a module which students fill in, so that one file holds all their work.

Such a cell starts with `%%writefile layers.py`, as in a standalone notebook. It is read as if that
file had been handed in, so that set-up cells, rules on code and pages treat both alike.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from autograder.source.notebooks import Cell

_FIRST_LINE = re.compile(
    r"""\s*%%(?:write)?file +(-a +|--append +)?["']?(?:\./)?([^"'\n]+?)["']?[ \t\r]*(?:\n|\Z)"""
)


class Lifted(NamedTuple):
    """A submission's code, with the modules taken out of its cells."""

    cells: tuple[Cell, ...]
    modules: dict[str, str]
    unread: tuple[str, ...]  # a sentence on each file that a cell has replaced


def cell_for(filename: str, source: str) -> str:
    """Return the source of a cell that writes this module."""
    return f"%%writefile {filename}\n{source.rstrip()}"


def written_by(cells: Sequence[str], filename: str, original: str) -> list[str]:
    """Return what a file holds after each of these cells that writes to it."""
    versions = [original]
    for source in cells:
        if (magic := _FIRST_LINE.match(source)) and magic[2] == filename:
            before = versions[-1] if magic[1] else ""
            versions.append(f"{before}{source[magic.end() :].rstrip()}\n")
    return versions[1:]


def is_same(one: str, other: str) -> bool:
    """Compare two texts, less the line ends and the margins that saving a file changes."""
    return one.strip().splitlines() == other.strip().splitlines()


def lift_modules(
    cells: Sequence[Cell], handed_in: Mapping[str, str], stubs: Mapping[str, Collection[str]]
) -> Lifted:
    """Turn the cells that write a module with stubs into that module.

    `stubs` has each text in which such a module was released, the latest first. As under Run All,
    a cell wins over a file that was handed in, but an untouched stub replaces no answer.
    """
    code = [cell.source for cell in cells if cell.kind == "code"]
    modules, unread = dict(handed_in), []
    for filename, released in stubs.items():
        own_file = [handed_in[filename]] if filename in handed_in else []
        if not (written := written_by(code, filename, next(iter([*own_file, *released]), ""))):
            continue
        in_cells, in_file = (
            [text for text in texts if not any(is_same(text, stub) for stub in released)]
            for texts in (written, own_file)
        )
        modules[filename] = (in_cells or in_file or written)[-1]
        if in_cells and in_file and not is_same(in_cells[-1], in_file[0]):
            unread.append(
                f"{filename} was handed in, but a cell writes another, and that one was graded."
            )
    return Lifted(tuple(_emptied(cell, stubs) for cell in cells), modules, tuple(unread))


def _emptied(cell: Cell, filenames: Collection[str]) -> Cell:
    magic = _FIRST_LINE.match(cell.source) if cell.kind == "code" else None
    return replace(cell, source=f"# {magic[2]}") if magic and magic[2] in filenames else cell
