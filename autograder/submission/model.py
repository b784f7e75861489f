"""What a student handed in: finds the file to grade, among files that may be anything at all."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import VISIBLE_CHECKS
from autograder.source.cells import fingerprints, outline
from autograder.source.module_cells import lift_modules
from autograder.source.notebooks import (
    MAX_CELLS,
    MAX_FILE_MB,
    MAX_JSON_DEPTH,
    MAX_JSON_ITEMS,
    MAX_SAVED_MB,
    Cell,
    Unreadable,
    clean_text,
    limit_size,
    notebook_cells,
    with_answers_as_code,
)
from autograder.submission.renamed import NeededFiles

__all__ = [
    "MAX_CELLS",
    "MAX_FILE_MB",
    "MAX_JSON_DEPTH",
    "MAX_JSON_ITEMS",
    "MAX_SAVED_MB",
    "Cell",
    "Submission",
    "Unreadable",
    "files_in",
    "is_clutter",
    "is_work",
    "parse",
    "read_file",
    "read_folder",
    "read_with_modules",
]

MAX_FOLDER_MB = 200
MAX_CODE_CHARACTERS = 1_000_000
MAX_CANDIDATES = 50
SOLE = ""  # the key of the one notebook that answers a lesson, whatever its file is called

_TOOL_FOLDERS = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "venv"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Submission:
    """One student's work on one assignment, as it is sent to be graded."""

    student: str
    filename: str  # from the student's folder
    notebooks: dict[str, tuple[Cell, ...]]  # by the name of the source notebook, or else SOLE
    files: dict[str, bytes] = field(default_factory=dict)  # beside them, by relative path
    doubts: tuple[str, ...] = ()  # for the TA
    only: str | None = None  # the one exercise to grade, where the others are of no interest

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


def is_clutter(parts: Iterable[str]) -> bool:
    """Whether a relative path is hidden, or lies in a folder that a tool made, such as venv/."""
    return any(part.startswith(".") or part in _TOOL_FOLDERS for part in parts)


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


def read_with_modules(path: Path, student: str, assignment: Lesson) -> Submission:
    """Read one file with the modules beside it that students are to fill in, or raise Unreadable.

    As in a folder, a module that is empty or unreadable counts as not handed in.
    """
    submission = read_file(path, student)
    modules = {}
    for name in assignment.stub_modules:
        if name != path.name:
            with suppress(Unreadable):
                modules[name] = _code(read_file(path.with_name(name), student))
    return _with_module_cells(submission.with_modules(modules), assignment)


def _with_module_cells(submission: Submission, assignment: Lesson) -> Submission:
    """Count a cell that writes a module with stubs as that module. The result is held to size."""
    if not any(cell.source.lstrip().startswith("%%") for cell in submission.code):
        return _limit_code(submission)
    releases = [assignment.as_release(), *assignment.releases]
    stubs = {
        name: [each.modules[name] for each in releases if name in each.modules]
        for name in assignment.stub_modules
    }
    cells, modules, doubts = lift_modules(submission.cells, submission.modules, stubs)
    lifted = submission.with_cells(cells).with_modules(modules)
    return _limit_code(replace(lifted, doubts=submission.doubts + doubts))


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
    _limit_code(Submission.of(student, filename, cells))  # before any search through it
    return _limit_code(Submission.of(student, filename, with_answers_as_code(cells)))


def _limit_code(submission: Submission) -> Submission:
    sources = [*(cell.source for cell in submission.code), *submission.modules.values()]
    if sum(map(len, sources)) > MAX_CODE_CHARACTERS:
        beside = ", with the Python files beside it," if submission.modules else ""
        raise Unreadable(
            f"{submission.filename}{beside} "
            f"is past the limit of {MAX_CODE_CHARACTERS:,} characters of code."
        )
    return submission


def files_in(folder: Path, wanted: Callable[[str], bool], limit: int) -> list[Path]:
    """The files below a student's folder whose names are wanted. The search ends past `limit`.

    Links are left out, since they can point anywhere, and so are Python environments.
    """
    found: list[Path] = []
    folders = [folder]
    while folders and len(found) <= limit:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if is_clutter([entry.name]):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if not _is_environment(Path(entry)):
                        folders.append(Path(entry))
                elif entry.is_file(follow_symlinks=False) and wanted(entry.name):
                    found.append(Path(entry))
    return sorted(found)


def _is_environment(folder: Path) -> bool:
    """`python -m venv .` makes the project itself an environment, and that one holds the work."""
    is_marked = any(os.path.lexists(folder / mark) for mark in _ENVIRONMENT_MARKS)
    return is_marked and not any(map(is_work, os.listdir(folder)))


def read_folder(folder: Path, student: str, assignment: Lesson) -> Submission:
    """The file in a student's folder that attempts the most exercises, with its modules."""
    read, problems = _read_candidates(folder, student)
    read, renamings = _with_original_names(read, folder, assignment)
    if len(read) == 1 and not problems:
        return _with_module_cells(replace(next(iter(read.values())), doubts=renamings), assignment)

    attempted = {path: _attempted(work, assignment) for path, work in read.items()}
    parts = {path: [path, *_imported(path, read, assignment)] for path in read}
    effort = {path: len(set().union(*(attempted[part] for part in parts[path]))) for path in read}
    if not read or (problems and not any(effort.values())):
        raise Unreadable(" ".join(problems) or "No notebook or Python file was handed in.")

    def rank(path: Path) -> tuple[int, bool, bool]:
        return effort[path], path.suffix != ".py", path.stem == assignment.id

    best = max(read, key=rank)
    rivals = [
        other.filename
        for path, other in read.items()
        if attempted[path] and path not in parts[best] and _code(other) != _code(read[best])
    ]
    if rivals:
        problems.append(f"There are other answers in {', '.join(rivals)}.")
    modules = {
        _relative_name(path, best.parent): _code(other)
        for path, other in read.items()
        if path != best and path.suffix == ".py" and path.is_relative_to(best.parent)
    }
    doubts = tuple(f"Graded {read[best].filename}. {problem}" for problem in problems)
    chosen = replace(read[best].with_modules(modules), doubts=doubts + renamings)
    return _with_module_cells(chosen, assignment)


def _read_candidates(folder: Path, student: str) -> tuple[dict[Path, Submission], list[str]]:
    """Every readable notebook and Python file below a folder, and what is wrong with the rest."""
    try:
        found = files_in(folder, is_work, MAX_CANDIDATES)
        paths = [path for path in found if path.name != VISIBLE_CHECKS]
        sizes = [path.stat().st_size for path in paths]
    except OSError as error:
        raise Unreadable(f"The folder cannot be read: {error.strerror}.") from None
    if sum(size for size in sizes if size <= MAX_SAVED_MB * 2**20) > MAX_FOLDER_MB * 2**20:
        raise Unreadable(f"The notebooks together are past the limit of {MAX_FOLDER_MB} MB.")
    if len(paths) > MAX_CANDIDATES:
        raise Unreadable(f"There are more than {MAX_CANDIDATES} notebooks and Python files.")
    read: dict[Path, Submission] = {}
    problems = []
    for path in paths:
        try:
            read[path] = replace(read_file(path, student), filename=_relative_name(path, folder))
        except Unreadable as problem:
            if path.suffix != ".py" or len(paths) == 1:  # an empty __init__.py is no problem
                problems.append(str(problem))
    return read, problems


def _with_original_names(
    read: dict[Path, Submission], folder: Path, assignment: Lesson
) -> tuple[dict[Path, Submission], tuple[str, ...]]:
    """Put each renamed module under the name by which it is imported, and warn the TA of that."""
    paths = {work.filename: path for path, work in read.items() if path.suffix == ".py"}
    if not paths:
        return read, ()
    provided = {path.name for path in assignment.shipped_files()} - assignment.stub_modules.keys()
    code = "\n".join(map(_code, read.values()))
    renamed, doubts = NeededFiles(code, assignment.stub_modules, provided).renamed_among(paths)
    read = dict(read)
    for original, name in renamed.items():
        read[folder / original] = replace(read.pop(paths[name]), filename=original)
    return read, tuple(doubts)


def _relative_name(path: Path, folder: Path) -> str:
    return clean_text(path.relative_to(folder).as_posix())


def _imported(path: Path, read: dict[Path, Submission], assignment: Lesson) -> list[Path]:
    """The Python files from which a file takes names, and those that students are to fill in."""
    modules = {each for cell in read[path].code for each in outline(cell.source).modules}
    files = {path.parent / f"{module.replace('.', '/')}.py" for module in modules}
    files |= {path.parent / name for name in assignment.stub_modules}
    return [each for each in read if each in files and each != path]


def _code(submission: Submission) -> str:
    return "\n".join(cell.source for cell in submission.code)


def _attempted(submission: Submission, assignment: Lesson) -> set[str]:
    """The exercises that a file defines with something other than the released stub."""
    attempted = set()
    for stub in assignment.having("exercise"):
        if any(cell.answers(stub.name, fingerprints(stub.source)) for cell in submission.code):
            attempted.add(stub.name)
    return attempted
