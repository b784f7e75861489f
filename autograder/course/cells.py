"""A cell of a student's notebook."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any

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
        return name in self.source and name in outline(self.source).defines

    def imports(self, name: str) -> bool:
        """Whether the cell takes `name` from a module."""
        return name in self.source and name in outline(self.source).imports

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
        name for cell in code if "check" in cell.source for name in outline(cell.source).checks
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
