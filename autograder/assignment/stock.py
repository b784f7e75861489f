"""An assignment written for stock nbgrader, read from its source notebooks.

A cell's role comes from nbgrader's metadata. Each cell is kept both as the author wrote it and as
students got it, with the solution and the hidden tests cut out as nbgrader cuts them.
"""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec
from traitlets.config import Config

from autograder.assignment.model import (
    Assignment,
    GradedItem,
    digest_facts,
    digest_files,
    libraries_in,
)
from autograder.errors import UserError
from autograder.settings.course import Course, Limits
from autograder.settings.nbgrader import setting
from autograder.settings.stock import DEFAULT_MAX_LINES, Delimiters, StockSettings

COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LINE_NUMBER = re.compile(r"^(-*> *)?\d+ +")  # before a line of code, in IPython's tracebacks


class CellRole(StrEnum):
    """What a cell is to nbgrader. Its toolbar's name for each is in the comment."""

    PLAIN = "plain"
    READ_ONLY = "read-only"  # "Read-only"
    ANSWER = "answer"  # "Autograded answer"
    TEST = "test"  # "Autograder tests"
    MANUAL = "manual"  # "Manually graded answer"
    TASK = "task"  # "Manually graded task"


@dataclass(frozen=True)
class SourceCell:
    """One cell of a source notebook."""

    role: CellRole
    cell_type: str  # "code", "markdown" or "raw"
    source: str  # with the solution, the hidden tests and the marking scheme
    released: str  # as students got it
    grade_id: str = ""  # empty for a plain cell
    points: float = 0.0
    name: str = ""  # the grade_id, or "notebook/grade_id" if there are several notebooks
    cell_id: str = ""  # Jupyter's own
    metadata: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, Any] = field(default_factory=dict)

    @property
    def is_answer(self) -> bool:
        """Whether the student writes it. nbgrader calls this a solution cell."""
        return self.role in (CellRole.ANSWER, CellRole.MANUAL)

    @property
    def has_points(self) -> bool:
        """Whether the gradebook holds a grade for it."""
        return self.role in (CellRole.TEST, CellRole.MANUAL, CellRole.TASK)

    @property
    def is_locked(self) -> bool:
        """Whether a student's changes to it are undone before grading."""
        if self.role is CellRole.TASK:
            return bool(self.metadata["nbgrader"].get("locked"))
        return self.role in (CellRole.READ_ONLY, CellRole.TEST)


@dataclass(frozen=True)
class SourceNotebook:
    """One notebook of a stock assignment."""

    name: str  # without .ipynb, as the gradebook has it
    cells: tuple[SourceCell, ...]  # with the course's header and footer
    metadata: dict[str, Any]

    @property
    def filename(self) -> str:
        return f"{self.name}.ipynb"

    @property
    def language(self) -> str:
        return _language(self.metadata)

    def having(self, *roles: CellRole) -> list[SourceCell]:
        return [cell for cell in self.cells if cell.role in roles]


@dataclass(frozen=True)
class StockAssignment(Assignment):
    """An assignment whose tests are cells. `root` is the folder that holds its source folder."""

    folder_name: str
    notebooks: tuple[SourceNotebook, ...]  # in the order in which they are run
    settings: StockSettings
    autotest: dict[str, Any]  # what expanding AUTOTEST lines needs: settings and templates
    in_kernel: bool = False  # run it as stock does, in a real kernel and unconfined

    @property
    def public(self) -> Path:
        """The source folder. Unlike a lesson's folder it holds the solutions, in its notebooks."""
        return self.root / self.folder_name

    @property
    def secret_folders(self) -> tuple[Path, ...]:
        return (self.public,)

    @property
    def can_be_confined(self) -> bool:
        return not self.in_kernel

    @property
    def needs_text_cells(self) -> bool:
        return True  # the executed notebook is kept whole

    @property
    def notebook_names(self) -> list[str]:
        return [notebook.name for notebook in self.notebooks]

    @property
    def items(self) -> list[GradedItem]:
        return [
            GradedItem(notebook.name, cell.grade_id, cell.has_points)
            for notebook in self.notebooks
            for cell in notebook.cells
            if cell.has_points or cell.is_answer
        ]

    @property
    def students_files(self) -> list[str]:
        return list(self.settings.students_files)

    @property
    def test_cells(self) -> list[SourceCell]:
        return [cell for notebook in self.notebooks for cell in notebook.having(CellRole.TEST)]

    @property
    def exercises(self) -> list[str]:
        """The keys of a result's `exercises`: one for each test cell."""
        return [cell.name for cell in self.test_cells]

    def shipped_files(self) -> list[Path]:
        """The data files and helper modules that are put beside every student's notebooks."""
        solved = self.solution_files().values()
        return [path for path in self.source_files() if path not in solved]

    def solution_files(self) -> dict[str, Path]:
        """The source's copy of each file that students fill in. It never stands in for theirs."""
        paths = {name: self.public / name for name in self.settings.students_files}
        return {name: path for name, path in paths.items() if path.is_file()}

    def source_files(self) -> list[Path]:
        """All the files beside the source notebooks."""
        found = []
        for folder, subfolders, names in os.walk(self.public, followlinks=True):
            subfolders[:] = [name for name in subfolders if self._is_shipped(name)]
            found += [Path(folder, name) for name in names if self._is_shipped(name)]
        return sorted(path for path in found if path.is_file())

    def _is_shipped(self, name: str) -> bool:
        patterns = (*self.settings.ignored_files, "*.ipynb")
        return not any(fnmatch(name, pattern) for pattern in patterns)

    def files(self) -> dict[str, bytes]:
        """The source files, by their path from `root`. The notebooks are in this object."""
        paths = self.source_files()
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def libraries(self) -> list[str]:
        cells = (cell for notebook in self.notebooks for cell in notebook.cells)
        code = [cell.source for cell in cells if cell.cell_type == "code"]
        imported = libraries_in(code, (path.stem for path in self.source_files()))
        modules = self.python_files()
        return sorted({*imported, *self.libraries_among([], modules)})

    def limits(self, of_course: Limits) -> Limits:
        timeout = self.settings.timeout  # nbgrader's own limit on a cell holds
        return msgspec.structs.replace(of_course, cpu_seconds=timeout, wall_seconds=timeout)

    def require_students_files(self) -> None:
        """Stop if a file that students fill in is listed under another path than it has."""
        for name in sorted(set(self.students_files) - self.solution_files().keys()):
            for path in self.shipped_files():
                if path.name == Path(name).name:
                    meant = path.relative_to(self.public).as_posix()
                    raise UserError(
                        f"Autograde.exclude_overwriting lists {name}, but the source of {self.id} "
                        f"has {meant}, so your copy would be graded in place of every student's. "
                        f"List {meant} there. If {name} is another file, add it to the source."
                    )

    def require_runnable(self) -> None:
        self.require_students_files()
        for notebook in () if self.in_kernel else self.notebooks:
            if reason := self.settings.why_a_kernel_is_needed(notebook.metadata):
                raise UserError(
                    f"Our runner cannot run {notebook.filename} as nbgrader would: {reason}. "
                    f'Change that, or put `assignments = {{"{self.id}": {{"kernel": True}}}}` in '
                    "course_config.py to use a real kernel, which is slow and unconfined."
                )

    def checks_digest(self, limits: list[float], seed: str | None) -> str:
        return digest_facts((self._source_digest(), limits))

    def _source_digest(self) -> str:
        """Changes when a score might: with code, points, files or settings, but not with prose."""
        cells = [
            (notebook.name, cell.role, cell.grade_id, cell.points, cell.source, cell.released)
            for notebook in self.notebooks
            for cell in notebook.cells
            if cell.cell_type == "code" or cell.has_points
        ]
        settings = self.settings
        scoring = (settings.ignored_stderr, settings.students_files, settings.feedback_hides_tests)
        templates = self.autotest.get("templates")
        added = [settings.max_output_lines, settings.kernel_name, settings.kernel_arguments]
        if added == [DEFAULT_MAX_LINES, "", ()]:  # stored digests from before these still fit
            added = []
        facts = (cells, digest_files(self.files()), scoring, templates, self.in_kernel, *added)
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def load_stock(course: Course, assignment_id: str) -> StockAssignment:
    """Read a stock assignment, with the course's own nbgrader settings."""
    folder = course.source_folder(assignment_id)
    settings = StockSettings.of(course.nbgrader, assignment_id)
    paths = sorted(path for path in folder.glob("*.ipynb") if not path.name.startswith("."))
    if not paths:
        raise UserError(f"There is no notebook in {folder}.")
    header, footer = (_included_cells(course, part) for part in ("header", "footer"))
    notebooks = []
    for path in paths:
        saved = _read_notebook(path)
        prefix = f"{path.stem}/" if len(paths) > 1 else ""
        language = _language(saved["metadata"])
        try:
            cells = tuple(
                _source_cell(cell, prefix, language, settings)
                for cell in [*header, *saved["cells"], *footer]
            )
            _require_distinct_ids(cells)
        except ValueError as error:
            raise UserError(f"{path}: {error}.") from None
        notebooks.append(SourceNotebook(path.stem, cells, saved["metadata"]))
    return StockAssignment(
        id=assignment_id,
        root=folder.parent,
        folder_name=folder.name,
        notebooks=tuple(notebooks),
        settings=settings,
        autotest=_autotest(course.nbgrader, [folder, course.root]),
        in_kernel=course.rules(assignment_id).in_kernel,
    )


def _read_notebook(path: Path) -> dict[str, Any]:
    """A notebook of any format as plain data in format 4, with each source as one string."""
    import nbformat  # only the command reads sources; workers get them ready-made

    try:
        with warnings.catch_warnings(action="ignore"):
            saved = nbformat.reader.reads(path.read_text(encoding="utf-8-sig"))
            notebook: dict[str, Any] = json.loads(json.dumps(nbformat.convert(saved, 4)))
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise UserError(f"{path} cannot be read as a notebook: {str(error)[:200]}") from None
    return notebook


def _included_cells(course: Course, part: str) -> list[Any]:
    name = setting(course.nbgrader, "IncludeHeaderFooter", part, "")
    return _read_notebook(course.root / name)["cells"] if name else []


def _language(metadata: dict[str, Any]) -> str:
    return str(metadata.get("kernelspec", {}).get("language", "python"))


def _source_cell(cell: Any, prefix: str, language: str, settings: StockSettings) -> SourceCell:
    marks = cell["metadata"].get("nbgrader", {})
    role = _role(marks)
    grade_id = "" if role is CellRole.PLAIN else str(marks.get("grade_id") or "")
    if role is not CellRole.PLAIN and not grade_id:
        raise ValueError(f"a cell that nbgrader tracks has no id: {cell['source'][:60]!r}")
    if role is CellRole.TEST and cell["cell_type"] != "code":
        raise ValueError(f"{grade_id} is marked as a test, but is not code")
    try:
        points = float(marks.get("points") or 0)
        released = _released(cell, role, language, settings)
    except ValueError as error:
        raise ValueError(f"{grade_id or 'a cell'}: {error}") from None
    return SourceCell(
        role=role,
        cell_type=cell["cell_type"],
        source=cell["source"],
        released=released,
        grade_id=grade_id,
        points=points,
        name=prefix + grade_id if grade_id else "",
        cell_id=cell.get("id", ""),
        metadata=cell["metadata"],
        attachments=cell.get("attachments", {}),
    )


def _role(marks: dict[str, Any]) -> CellRole:
    if marks.get("task"):
        return CellRole.TASK
    if marks.get("solution"):
        return CellRole.MANUAL if marks.get("grade") else CellRole.ANSWER
    if marks.get("grade"):
        return CellRole.TEST
    return CellRole.READ_ONLY if marks.get("locked") else CellRole.PLAIN


def _require_distinct_ids(cells: tuple[SourceCell, ...]) -> None:
    ids = [cell.grade_id for cell in cells if cell.grade_id]
    for grade_id in ids:
        if ids.count(grade_id) > 1:
            raise ValueError(f"two cells have the id {grade_id}")


def _released(cell: Any, role: CellRole, language: str, settings: StockSettings) -> str:
    """A cell's source as `nbgrader generate_assignment` leaves it."""
    source: str = cell["source"]
    stub = settings.code_stub(language) if cell["cell_type"] == "code" else settings.text_stub
    if settings.solution_marks[0] in source:
        source = replace_regions(source, settings.solution_marks, stub)
    elif role in (CellRole.ANSWER, CellRole.MANUAL):
        source = stub
    source = replace_regions(source, settings.hidden_test_marks)
    return replace_regions(source, settings.mark_scheme_marks)


def replace_regions(source: str, marks: Delimiters, stub: str | None = None) -> str:
    """Cut out each region between two marks, and put `stub` there, indented as the mark was."""
    begin, end = marks
    kept: list[str] = []
    inside = False
    for line in source.split("\n"):
        if begin in line:
            inside = True
            if stub is not None:
                indent = line[: len(line) - len(line.lstrip())]
                kept += (indent + each for each in stub.split("\n"))
        elif end in line:
            inside = False
        elif not inside:
            kept.append(line)
    if inside:
        raise ValueError(f"{begin} has no {end} after it")
    return "\n".join(kept)


class HiddenLines:
    """The lines of code that a student must not see, where the course's feedback hides tests.

    Any cell can come to quote one, as when it runs another notebook with `%run`. `sources` are the
    student's code cells, with the tests put back. A line that is also outside the hidden tests is
    no secret.
    """

    def __init__(self, settings: StockSettings, sources: Iterable[str]) -> None:
        every: set[str] = set()
        visible: set[str] = set()
        for source in sources if settings.feedback_hides_tests else ():
            every.update(map(str.strip, source.split("\n")))
            with suppress(ValueError):  # with a broken mark, all of the cell is hidden
                shown = replace_regions(source, settings.hidden_test_marks)
                visible.update(map(str.strip, shown.split("\n")))
        self._lines = every - visible - {""}

    def are_quoted_in(self, text: str) -> bool:
        """Whether a traceback or a warning has one of them."""
        lines = map(str.strip, COLOUR_CODE.sub("", text).split("\n")) if self._lines else ()
        return any(self._lines & {line, _LINE_NUMBER.sub("", line)} for line in lines)


def _autotest(config: Config, folders: list[Path]) -> dict[str, Any]:
    """The course's AUTOTEST settings, and the templates from the first folder that has them."""
    filename = setting(config, "InstantiateTests", "autotest_filename", "autotests.yml")
    for path in (folder / filename for folder in folders):
        if path.is_file():
            options = config.get("InstantiateTests", {})
            plain = {name: value for name, value in options.items() if name != "sanitizers"}
            return {"options": plain, "templates": path.read_text(encoding="utf-8-sig")}
    return {}
