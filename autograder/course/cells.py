"""A cell of a student's notebook, and what can be told of it from its text alone.

Nothing here parses Python. This runs in the grader, and a student's text can crash the parser.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any

_MAX_CHECK_CALLS = 500  # each name costs a search through the whole notebook
_DOCSTRING = re.compile(r"""r?(\"\"\"|''').*?\1""", re.DOTALL)
_STUB_LINE = re.compile(r"raise NotImplementedError.*")
_CHECK_CALL = re.compile(r"""^check\(["'](\w+)["']\)""", re.MULTILINE)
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
        """Whether the cell appears to define `name`, even if it is not valid Python."""
        if name not in self.source:
            return False
        pattern = rf"^[ \t]*(?:def|class)[ \t]+{name}\b|^{name}[ \t]*="
        return bool(re.search(pattern, self.source, re.MULTILINE))

    def imports(self, name: str) -> bool:
        """Whether the cell appears to take `name` from a module."""
        pattern = rf"^[ \t]*from \S+ import .*\b{name}[ \t]*(?:,|$)"
        return name in self.source and bool(re.search(pattern, self.source, re.MULTILINE))

    @property
    def looks_unanswered(self) -> bool:
        """Whether the cell is `name = ...`, or raises NotImplementedError and never returns."""
        if "..." in self.source and re.fullmatch(r"\w+ *= *\.\.\. *(#.*)?", bare_code(self.source)):
            return True
        if "NotImplementedError" not in self.source:
            return False
        code = bare_code(self.source)
        return bool(_STUB_LINE.search(code)) and not re.search(r"\b(return|yield)\b", code)


def bare_code(source: str) -> str:
    """A cell's code without docstrings, comment lines and blank lines, for comparing stubs.

    The lesson's stub and the released one differ in these: nbgrader adds `# YOUR CODE HERE`, and
    drops the text of the NotImplementedError.
    """
    code = _STUB_LINE.sub("raise NotImplementedError", _DOCSTRING.sub("", source))
    lines = (line.rstrip() for line in code.split("\n"))
    return "\n".join(line for line in lines if line and not line.lstrip().startswith("#"))


def with_answers_as_code(cells: list[Cell]) -> list[Cell]:
    """Turn a text cell back into code if it holds the only answer to an exercise.

    One key press in Jupyter changes a cell's type. Its function stays alive in the kernel, so the
    student's checks go on passing, and nothing warns them.
    """
    code = [cell for cell in cells if cell.kind == "code"]
    calls = (name for cell in code for name in _CHECK_CALL.findall(cell.source))
    checked = set(islice(calls, _MAX_CHECK_CALLS))

    @cache
    def is_answered(name: str) -> bool:
        defining = (cell for cell in code if cell.defines(name) or cell.imports(name))
        return any(not cell.looks_unanswered for cell in defining)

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
    names: list[str] = []
    if text.label in checked and (text.defines(text.label) or text.imports(text.label)):
        names.append(text.label)
    if "def " not in text.source and "class " not in text.source:
        return names
    starts_as_code = _STARTS_AS_CODE.match(text.source)
    for name in re.findall(r"^(?:def|class) (\w+)", text.source, re.MULTILINE):
        if name == text.label or (name in checked and starts_as_code):
            names.append(name)
    return names
