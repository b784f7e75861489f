"""Reads a lesson's cells, and finds the role of each.

Jupytext splits the Markdown into cells. An author marks only questions and set-up cells. The other
roles follow from the code: a cell that only calls `check` is a check, one with a stub is an
exercise, and any other is an example.
"""

import ast
import hashlib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from autograder.settings.course import NAME_PATTERN, Course
from autograder.source.cells import outline, plain_statements
from autograder.source.names import checked_by, defined_by, method_of, owner_of
from autograder.source.statements import parse
from autograder.source.stubs import blanks_in, has_blank

# Importing jupytext takes as long as grading twenty notebooks. So `build` and `grade` keep the
# cells in a file, which serves every later command until the lesson changes.
FORMAT_VERSION = 1


class MarkdownCell(Struct):
    """A cell as jupytext reads it."""

    cell_type: str
    source: str
    metadata: dict[str, Any]


class _Cached(Struct):
    digest: str  # of the lesson's text
    cells: list[MarkdownCell]


def cells_of(course: Course, assignment_id: str, text: str) -> list[MarkdownCell]:
    """Return the cells of a lesson with this text."""
    return _cached_cells(_cache_file(course, assignment_id), text) or _split(text)


def keep_cells(course: Course, assignment_id: str, text: str) -> None:
    """Store the cells of a lesson with this text, for later commands."""
    path = _cache_file(course, assignment_id)
    if not _cached_cells(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(_Cached(_digest(text), _split(text))))


def _cached_cells(path: Path, text: str) -> list[MarkdownCell]:
    """Return the stored cells, or none if they are missing, damaged or of another text."""
    with suppress(OSError, ValueError):
        cached = msgspec.json.decode(path.read_bytes(), type=_Cached)
        if cached.digest == _digest(text):
            return cached.cells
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


# The roles of cells.


Role = Literal["text", "question", "setup", "exercise", "check", "example"]
Option = str | int | bool


@dataclass(frozen=True)
class LessonCell:
    """One cell of a lesson.

    A stub with no cell of its own counts as a cell just above its check. That is one in a module,
    and each method of a class but the first, where the methods are exercises.
    """

    role: Role
    source: str
    name: str = ""  # of the exercise, the exercise checked, the question or the set-up cell
    points: float = 0  # of a question
    figure: bool = False  # the question is answered by code that draws
    is_variable: bool = False  # the exercise is `name = ...`
    options: tuple[Option, ...] = ()  # what such a variable may be, for a multiple choice
    module: str = ""  # the file that holds the stub, if the lesson does not
    is_later_method: bool = False  # `source` is its class, which an earlier cell holds

    @property
    def companions(self) -> list[str]:
        """The further variables that a stub leaves blank, as `test` beside `train`."""
        body = parse(self.source).body if self.is_variable else []
        return [name for node in body for name in blanks_in(node) if name != self.name]

    @property
    def released(self) -> str:
        """What the student's notebook holds for this cell."""
        if self.module:
            return (
                f"# Write {self.name} in {self.module}, and save that file before you check.\n"
                f"# Hand in {self.module} together with this notebook."
            )
        if self.is_later_method:
            return (
                f"# Write {method_of(self.name)} in the class {owner_of(self.name)} above, and run "
                "that cell again before you check."
            )
        return self.source


class LessonError(ValueError):
    """A fault in the cell that has this source."""

    def __init__(self, problem: str, source: str) -> None:
        super().__init__(problem)
        self.source = source


def read_lesson(written: list[MarkdownCell], modules: Mapping[str, str]) -> tuple[LessonCell, ...]:
    """Classify a lesson's cells. `modules` has the source of each Python file beside it."""
    checked = [name for cell in written if (name := _checked_by(cell))]
    cells: list[LessonCell] = []
    for cell in written:
        try:
            _append(_classify(cell, checked), cells, modules)
        except ValueError as error:
            raise LessonError(str(error), cell.source) from None
    for stub in cells:
        if stub.role == "exercise" and stub.name not in checked:
            raise LessonError(f'no cell holds check("{stub.name}")', stub.source)
    return tuple(cells)


def _append(cell: LessonCell, cells: list[LessonCell], modules: Mapping[str, str]) -> None:
    """Add a cell to those above it, with its number if it is a set-up cell."""
    if cell.role == "setup":
        count = sum(each.role == "setup" for each in cells)
        cells.append(replace(cell, name=f"setup-{count + 1}"))
        return
    rivals = cells
    if cell.role == "check":
        if not any(each.role == "exercise" and each.name == cell.name for each in cells):
            stub = _later_method(cell.name, cells) or _stub_in_module(cell.name, modules)
            _append(stub, cells, modules)
        rivals = [each for each in cells if each.role == "check"]
    if cell.name and any(each.name == cell.name for each in rivals):
        raise ValueError(f"{cell.name} appears twice")
    cells.append(cell)


def _checked_by(cell: MarkdownCell) -> str:
    """Return the exercise that a cell checks, if that is all it does."""
    body = plain_statements(cell.source) if cell.cell_type == "code" else None
    return checked_by(body[0]) if body and len(body) == 1 else ""


def _classify(cell: MarkdownCell, checked: Collection[str]) -> LessonCell:
    if "question" in cell.metadata:
        return _question(cell)
    if cell.cell_type != "code":
        return LessonCell("text", cell.source)
    if "setup" in cell.metadata.get("tags", ()):
        return LessonCell("setup", cell.source)
    if name := _checked_by(cell):
        return LessonCell("check", cell.source, name)
    try:
        body = parse(cell.source).body
    except SyntaxError as error:
        found = outline(cell.source)
        if "NotImplementedError" in cell.source or (found.defines - found.answers) & {*checked}:
            raise ValueError(f"this stub is not valid Python: {error.msg}") from None
        body = []  # an example with a magic
    variables = [name for node in body for name in blanks_in(node) if name in checked]
    definitions = [_first_exercise_in(node, checked) for node in body if has_blank(node)]
    if "options" in cell.metadata and not variables:
        raise ValueError('options belong to a stub such as `answer = ...`, with check("answer")')
    if not variables and not definitions:
        return LessonCell("example", cell.source)
    if len(definitions) + len(variables) != 1:
        raise ValueError("give each stub, a function, a class or a variable, a cell of its own")
    if definitions:
        return LessonCell("exercise", cell.source, definitions[0])
    options = _options(cell.metadata["options"]) if "options" in cell.metadata else ()
    return LessonCell("exercise", cell.source, variables[0], is_variable=True, options=options)


def _first_exercise_in(stub: ast.stmt, checked: Collection[str]) -> str:
    """Name a function or class, or if the class is checked by its methods, the first of those."""
    name = defined_by(stub)
    for each in checked:
        if each.startswith(f"{name}."):
            raise ValueError(f'name a method with a hyphen: check("{each.replace(".", "-")}")')
    methods = [each for each in checked if method_of(each) and owner_of(each) == name]
    if not methods:
        return name
    members = stub.body if isinstance(stub, ast.ClassDef) else []
    blank = [f"{name}-{defined_by(each)}" for each in members if has_blank(each)]
    if name in checked:
        raise ValueError(f"check either {name} as a whole or its methods, and not both")
    for each in methods:
        if each not in blank:
            raise ValueError(f"{name} has no method {method_of(each)} that is left to fill in")
    for each in blank:
        if each not in methods:
            raise ValueError(f'no cell holds check("{each}")')
    return methods[0]


def _later_method(name: str, cells: list[LessonCell]) -> LessonCell | None:
    """Make the stub of a method whose class is among these cells."""
    for each in cells:
        if each.role == "exercise" and owner_of(each.name) == owner_of(name):
            return replace(each, name=name, is_later_method=True)
    return None


def _question(cell: MarkdownCell) -> LessonCell:
    name, points = str(cell.metadata["question"]), cell.metadata.get("points")
    if not (isinstance(points, int | float) and points >= 0 and re.match(NAME_PATTERN, name)):
        raise ValueError('mark a question as in <!-- #region question="why" points=2 -->')
    figure = cell.metadata.get("figure", False)
    if not isinstance(figure, bool):
        raise ValueError("ask for a figure with figure=true")
    return LessonCell("question", cell.source, name, float(points), figure=figure)


def _options(written: Any) -> tuple[Option, ...]:
    """Validate the options of a multiple choice. They must differ in more than their case."""
    is_list = isinstance(written, list) and all(isinstance(each, Option) for each in written)
    if not is_list or not 2 <= len(written) == len({str(each).casefold() for each in written}):
        raise ValueError('list two or more different options, as in options=["a", "b", "c"]')
    return tuple(written)


def _stub_in_module(name: str, modules: Mapping[str, str]) -> LessonCell:
    """Find the stub for a check that has none above it, in the Python files beside the lesson."""
    found = []
    for filename, source in modules.items():
        try:
            body = parse(source).body if name in source else []
        except SyntaxError as error:
            raise ValueError(f"line {error.lineno} of {filename} is not valid Python") from None
        for node in filter(has_blank, body):
            if defined_by(node) == name:
                stub = ast.get_source_segment(source, node) or ""
                found.append(LessonCell("exercise", stub, name, module=filename))
    if not found:
        raise ValueError(f"no stub named {name} comes before this check")
    if len(found) > 1:
        raise ValueError(f"both {found[0].module} and {found[1].module} hold a stub named {name}")
    return found[0]
