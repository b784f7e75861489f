"""A submission: the notebooks that a student handed in, as cells, and the files beside them.

It is plain data, which is sent to a worker to be graded. `parse` makes one from a single file,
which may hold anything at all, and loading.py makes one from a student's whole folder.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from autograder.source.notebooks import (
    MAX_SAVED_MB,
    Cell,
    Unreadable,
    clean_text,
    limit_size,
    notebook_cells,
    with_answers_as_code,
)

MAX_CODE_CHARACTERS = 1_000_000
SOLE = ""  # the key of the one notebook that answers a lesson, whatever its file is called
LIKELIEST = "likeliest"  # names the submission that is graded unless a person chooses a rival


@dataclass(frozen=True)
class Submission:
    """One student's work on one assignment, as it is sent to be graded."""

    student: str
    filename: str  # from the student's folder
    notebooks: dict[str, tuple[Cell, ...]]  # by the name of the source notebook, or else SOLE
    files: dict[str, bytes] = field(default_factory=dict)  # beside them, by relative path
    ta_notes: tuple[str, ...] = ()  # how the files were read, which changes no grade
    only: str | None = None  # the one exercise to grade, where the others are of no interest
    unread: tuple[str, ...] = ()  # a sentence on each file that is left out, and may have answers
    # What the submission would be with another of the student's files, by the name of that file.
    rivals: dict[str, "Submission"] = field(default_factory=dict)
    name: str = LIKELIEST  # its own name among those
    has_other_writing: bool = False  # it is a rival, with text that the likeliest lacks

    @classmethod
    def of(
        cls,
        student: str,
        filename: str,
        cells: Iterable[Cell],
        modules: Mapping[str, str] | None = None,
        only: str | None = None,
    ) -> "Submission":
        """Make a submission of one notebook, and the Python files beside it."""
        return cls(student, filename, {}, only=only).with_cells(cells).with_modules(modules or {})

    def with_cells(self, cells: Iterable[Cell]) -> "Submission":
        """Return a copy whose only notebook has these cells."""
        return replace(self, notebooks={SOLE: tuple(cells)})

    def with_modules(self, modules: Mapping[str, str]) -> "Submission":
        """Return a copy whose only files are these Python files."""
        return replace(self, files={name: text.encode() for name, text in modules.items()})

    def preferring(self, name: str) -> "Submission":
        """Return the rival of this name with all the others as its rivals, or else this one."""
        if name not in self.rivals:
            return self
        others = {self.name: replace(self, rivals={}), **self.rivals}
        return replace(others.pop(name), rivals=others)

    def without_text(self) -> "Submission":
        """Return a copy with only the code cells, and none of their saved pictures."""
        cells = (replace(cell, attachments={}) if cell.attachments else cell for cell in self.code)
        rivals = {name: each.without_text() for name, each in self.rivals.items()}
        return replace(self, notebooks={SOLE: tuple(cells)}, rivals=rivals)

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The cells of all its notebooks, in order."""
        return sum(self.notebooks.values(), ())

    @property
    def modules(self) -> dict[str, str]:
        """The text of each Python file beside the notebooks."""
        python = (name for name in self.files if name.endswith(".py"))
        return {name: self.files[name].decode(errors="replace") for name in python}

    @cached_property
    def code(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.cells if cell.kind == "code")

    @property
    def notes(self) -> tuple[str, ...]:
        """What the student should know about how their file was read."""
        return tuple(
            f"{cell.place.capitalize()} holds an answer, but was saved as a {cell.saved_as} cell, "
            "which Jupyter does not run. It was graded as code."
            for cell in self.cells
            if cell.was_text
        )

    def defining(self, name: str) -> Cell | None:
        """The cell whose `name` is graded: the last to define it, but an answer before a stub."""
        cells = [cell for cell in self.code if cell.defines(name)]
        answers = [cell for cell in cells if cell.answers(name)]
        return (answers or cells)[-1] if cells else None


def is_work(name: str) -> bool:
    """Whether a file of this name may hold answers. Browsers add .txt or .json to notebooks."""
    return name.lower().endswith((".ipynb", ".py", ".ipynb.txt", ".ipynb.json"))


def read_file(path: Path, student: str) -> Submission:
    """Read one notebook or Python file, or raise Unreadable."""
    name = clean_text(path.name)
    if not is_work(name):
        raise Unreadable(f"{name} is neither a notebook (.ipynb) nor a Python file (.py).")
    try:
        if not path.is_file():
            raise Unreadable(f"{name} is not an ordinary file.")
        limit_size(path.stat().st_size, MAX_SAVED_MB, name)
        return parse(path.read_bytes(), name, student)
    except OSError as error:
        raise Unreadable(f"{name} cannot be read: {error.strerror}.") from None


def parse(content: bytes, filename: str, student: str) -> Submission:
    """Read the content of a notebook or Python file, or raise Unreadable."""
    limit_size(len(content), MAX_SAVED_MB, filename)
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not text or text.isspace():
        raise Unreadable(f"{filename} is empty.")
    if "\0" in text:
        raise Unreadable(f"{filename} is not a text file.")
    looks_like_notebook = re.match(r'\s*\{\s*"(cells|nbformat)"', text)
    if filename.lower().endswith(".py") and not looks_like_notebook:
        cells = [Cell("code", clean_text(text), 0)]
    else:
        cells = notebook_cells(text, filename)
    limit_code(Submission.of(student, filename, cells))  # before any search through it
    return limit_code(Submission.of(student, filename, with_answers_as_code(cells)))


def limit_code(submission: Submission) -> Submission:
    sources = [*(cell.source for cell in submission.code), *submission.modules.values()]
    if sum(map(len, sources)) > MAX_CODE_CHARACTERS:
        beside = ", with the Python files beside it," if submission.modules else ""
        raise Unreadable(
            f"{submission.filename}{beside} "
            f"is past the limit of {MAX_CODE_CHARACTERS:,} characters of code."
        )
    return submission
