"""What a student handed in, read from files that may be anything at all."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autograder.course.assignment import VISIBLE_CHECKS, Assignment

MAX_FILE_MB = 50
MAX_FOLDER_MB = 200
MAX_CODE_CHARACTERS = 1_000_000
MAX_CELLS = 2_000
MAX_JSON_ITEMS = 3_000_000
MAX_JSON_DEPTH = 100
MAX_CANDIDATES = 50


class Unreadable(Exception):
    """Not a notebook or a Python file, or past a limit. The text says which."""


@dataclass(frozen=True)
class Cell:
    kind: str  # "code" or "markdown"
    source: str
    number: int  # its place in the notebook, from 1; 0 for a Python file
    label: str = ""  # the id that the release gave it, if that has survived
    attachments: dict[str, Any] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"cell {self.number}" if self.number else "your file"


@dataclass(frozen=True)
class Submission:
    student: str
    filename: str
    cells: tuple[Cell, ...]
    modules: dict[str, str] = field(default_factory=dict)  # .py files handed in beside it
    doubts: tuple[str, ...] = ()  # for the TA
    only: str | None = None  # the one exercise to grade, where the others are of no interest

    @property
    def code(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.kind == "code"]

    def defining(self, name: str) -> Cell | None:
        """The last cell that appears to define `name`, whether or not it is valid Python."""
        pattern = re.compile(rf"^[ \t]*(?:def|class)[ \t]+{name}\b|^{name}[ \t]*=", re.MULTILINE)
        return next((cell for cell in reversed(self.code) if pattern.search(cell.source)), None)


def is_work(name: str) -> bool:
    """Browsers save notebooks as hw.ipynb.txt or hw.ipynb.json, too."""
    return name.lower().endswith((".ipynb", ".py", ".ipynb.txt", ".ipynb.json"))


def read_file(path: Path, student: str) -> Submission:
    name = _clean(path.name)
    if not is_work(name):
        raise Unreadable(f"{name} is neither a notebook (.ipynb) nor a Python file (.py).")
    try:
        if not path.is_file():
            raise Unreadable(f"{name} is not an ordinary file.")
        _limit_size(path.stat().st_size, name)
        return parse(path.read_bytes(), name, student)
    except OSError as error:
        raise Unreadable(f"{name} cannot be read: {error.strerror}.") from None


def _limit_size(size: int, filename: str) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise Unreadable(f"{filename} is larger than the limit of {MAX_FILE_MB} MB.")


def parse(content: bytes, filename: str, student: str) -> Submission:
    _limit_size(len(content), filename)
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not text or text.isspace():
        raise Unreadable(f"{filename} is empty.")
    if "\0" in text:
        raise Unreadable(f"{filename} is not a text file.")
    if filename.lower().endswith(".py") and not re.match(r'\s*\{\s*"(cells|nbformat)"', text):
        cells = [Cell("code", _clean(text), 0)]
    else:
        cells = _notebook_cells(text, filename)
    return _limit_code(Submission(student, filename, tuple(cells)))


def _limit_code(submission: Submission) -> Submission:
    sources = [*(cell.source for cell in submission.code), *submission.modules.values()]
    if sum(map(len, sources)) > MAX_CODE_CHARACTERS:
        beside = ", with the Python files beside it," if submission.modules else ""
        raise Unreadable(
            f"{submission.filename}{beside} "
            f"is past the limit of {MAX_CODE_CHARACTERS:,} characters of code."
        )
    return submission


def _notebook_cells(text: str, filename: str) -> list[Cell]:
    if len(text) > MAX_JSON_ITEMS and sum(map(text.count, "[{,")) > MAX_JSON_ITEMS:
        raise Unreadable(f"{filename} is past the limit of {MAX_JSON_ITEMS:,} JSON items.")
    try:
        notebook = json.loads(text)
        _limit_depth(notebook)
    except RecursionError:
        raise Unreadable(f"{filename} is nested more than {MAX_JSON_DEPTH} deep.") from None
    except ValueError as error:
        raise Unreadable(f"{filename} is cut short, damaged or no notebook: {error}.") from None
    cells = _lookup(notebook, "cells")
    if not isinstance(cells, list):
        raise Unreadable(f"{filename} has no list of cells, as notebooks of format 4 do.")
    if len(cells) > MAX_CELLS:
        raise Unreadable(f"{filename} is past the limit of {MAX_CELLS:,} cells.")
    return [_cell(cell, number, filename) for number, cell in enumerate(cells, 1)]


def _limit_depth(value: Any) -> None:
    """What Python can just read may be too deep for it to pickle, copy or write."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (level := [each for each in level if type(each) in (dict, list)]):
            return
        level = [part for each in level for part in (each.values() if type(each) is dict else each)]
    raise RecursionError


def _cell(cell: Any, number: int, filename: str) -> Cell:
    source = _lookup(cell, "source") or ""
    if not isinstance(source, str | list) or not all(
        isinstance(line, str) for line in (source if isinstance(source, list) else ())
    ):
        raise Unreadable(f"Cell {number} of {filename} is damaged: its source is not text.")
    label = _lookup(cell, "metadata", "nbgrader", "grade_id") or _lookup(cell, "id")
    attachments = _lookup(cell, "attachments")
    return Cell(
        kind="code" if _lookup(cell, "cell_type") == "code" else "markdown",
        source=_clean("".join(source) if isinstance(source, list) else source),
        number=number,
        label=label if isinstance(label, str) else "",
        attachments=attachments if isinstance(attachments, dict) else {},
    )


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _clean(source: str) -> str:
    """Unix line ends, and none of the lone surrogates that JSON and file names can hold."""
    return source.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


def work_in(folder: Path) -> list[Path]:
    """Notebooks and Python files below a folder. Links are left out: they can point anywhere."""
    found: list[Path] = []
    folders = [folder]
    while folders and len(found) <= MAX_CANDIDATES:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name.startswith((".", "__MACOSX")):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry))
                elif entry.is_file(follow_symlinks=False) and is_work(entry.name):
                    found.append(Path(entry))
    return sorted(found)


def read_folder(folder: Path, student: str, assignment: Assignment) -> Submission:
    """The file in a student's folder that answers this assignment."""
    try:
        paths = [path for path in work_in(folder) if path.name != VISIBLE_CHECKS]
        sizes = [path.stat().st_size for path in paths]
    except OSError as error:
        raise Unreadable(f"The folder cannot be read: {error.strerror}.") from None
    if sum(size for size in sizes if size <= MAX_FILE_MB * 2**20) > MAX_FOLDER_MB * 2**20:
        raise Unreadable(f"The notebooks together are past the limit of {MAX_FOLDER_MB} MB.")
    if len(paths) > MAX_CANDIDATES:
        raise Unreadable(f"There are more than {MAX_CANDIDATES} notebooks and Python files.")
    read: dict[Path, Submission] = {}
    problems = []
    for path in paths:
        try:
            read[path] = read_file(path, student)
        except Unreadable as problem:
            if path.suffix != ".py" or len(paths) == 1:
                problems.append(str(problem))
    if len(read) == 1 and not problems:
        return next(iter(read.values()))
    own = {path: _attempted(submission, assignment) for path, submission in read.items()}
    parts = {path: [path, *_imported(path, read)] for path in read}
    effort = {path: len({name for part in parts[path] for name in own[part]}) for path in read}
    if not read or (problems and not any(effort.values())):
        raise Unreadable(" ".join(problems) or "No notebook or Python file was handed in.")
    best = max(read, key=lambda p: (effort[p], p.suffix != ".py", p.stem == assignment.id))
    rivals = [
        _clean(path.relative_to(folder).as_posix())
        for path, other in read.items()
        if own[path] and path not in parts[best] and _sources(other) != _sources(read[best])
    ]
    if rivals:
        problems.append(f"There are other answers in {', '.join(rivals)}.")
    chosen = replace(
        read[best],
        modules={
            other.filename: _sources(other)
            for path, other in read.items()
            if path != best and path.suffix == ".py" and path.parent == best.parent
        },
        doubts=tuple(f"Graded {read[best].filename}. {problem}" for problem in problems),
    )
    return _limit_code(chosen)


def _imported(path: Path, read: dict[Path, Submission]) -> list[Path]:
    """The Python files beside it, from which a file takes names."""
    names = re.findall(r"^from (\w+) import", _sources(read[path]), re.MULTILINE)
    return [each for each in read if each.parent == path.parent and each.name[:-3] in names]


def _sources(submission: Submission) -> str:
    return "\n".join(cell.source for cell in submission.code)


def _attempted(submission: Submission, assignment: Assignment) -> list[str]:
    stubs = {cell.source.strip() for cell in assignment.having("exercise")}
    cells = tuple(cell for cell in submission.code if cell.source.strip() not in stubs)
    return list(filter(replace(submission, cells=cells).defining, assignment.exercises))
