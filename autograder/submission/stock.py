"""Finds which of a student's notebooks answers which notebook of a stock assignment."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autograder.assignment.stock import SourceNotebook, StockAssignment
from autograder.source.notebooks import MAX_SAVED_MB, Cell, Unreadable, clean_text
from autograder.submission.model import (
    MAX_CANDIDATES,
    MAX_FOLDER_MB,
    Submission,
    files_in,
    is_work,
    read_file,
)
from autograder.submission.renamed import NeededFiles

MAX_OTHER_FILES = 1_000
MAX_OTHER_FILES_MB = 50  # together
# nbgrader's own notes, which it keeps beside a submission.
RESERVED_NAMES = ("timestamp.txt", "submission_secret.txt")

Cells = tuple[Cell, ...]


def read_stock_file(path: Path, student: str, assignment: StockAssignment) -> Submission:
    """One notebook as a whole submission, with the files beside it that students fill in."""
    read = read_file(path, student)
    submission, _ = _submission(student, {read.filename: _as_saved(read)}, {}, assignment)
    beside = {name: path.parent / name for name in assignment.settings.students_files}
    return _with_files(submission, {name: each for name, each in beside.items() if each.is_file()})


def read_stock_folder(folder: Path, student: str, assignment: StockAssignment) -> Submission:
    """The notebooks in a student's folder, with the data and modules that they handed in too."""
    try:
        paths = files_in(folder, _is_notebook, MAX_CANDIDATES)
        _limit_notebooks(paths)
        others = files_in(folder, lambda name: not _is_notebook(name), 10 * MAX_OTHER_FILES)
    except OSError as error:
        raise Unreadable(f"The folder cannot be read: {error.strerror}.") from None
    read: dict[str, Cells] = {}
    damaged: dict[str, str] = {}
    for path in paths:
        name = clean_text(path.relative_to(folder).as_posix())
        try:
            read[name] = _as_saved(read_file(path, student))
        except Unreadable as problem:
            damaged[name] = str(problem)
    submission, graded = _submission(student, read, damaged, assignment)
    home = folder / os.path.commonpath([os.path.dirname(name) for name in graded])
    files = _as_seen_from(home, folder, [*paths, *others])
    return _with_own_files(submission, files, assignment)


def _is_notebook(name: str) -> bool:
    return is_work(name) and not name.lower().endswith(".py")


def _limit_notebooks(paths: list[Path]) -> None:
    if len(paths) > MAX_CANDIDATES:
        raise Unreadable(f"There are more than {MAX_CANDIDATES} notebooks.")
    sizes = (path.stat().st_size for path in paths)
    if sum(size for size in sizes if size <= MAX_SAVED_MB * 2**20) > MAX_FOLDER_MB * 2**20:
        raise Unreadable(f"The notebooks together are past the limit of {MAX_FOLDER_MB} MB.")


def _as_saved(read: Submission) -> Cells:
    """The cells with the types that they were saved with. The source says which are code."""
    return tuple(replace(cell, kind="markdown") if cell.was_text else cell for cell in read.cells)


def _as_seen_from(home: Path, folder: Path, paths: Iterable[Path]) -> dict[str, Path]:
    """Name files by their path from the notebooks, which may have come in a folder of their own."""
    named = {}
    for path in sorted(paths, key=lambda path: path.is_relative_to(home)):
        relative = path.relative_to(home if path.is_relative_to(home) else folder)
        named[clean_text(relative.as_posix())] = path
    return named


def _with_own_files(
    submission: Submission, paths: dict[str, Path], assignment: StockAssignment
) -> Submission:
    """Add the student's own files. The source's copies win, but not those of the solution.

    A renamed file gets both its names, and a spare notebook is added only if the code names it.
    """
    provided = {
        path.relative_to(assignment.public).as_posix() for path in assignment.shipped_files()
    }
    provided |= {source.filename for source in assignment.notebooks}
    code = _code_of(submission, paths.values(), assignment)
    needed = NeededFiles(code, assignment.settings.students_files, provided)
    renamed, doubts = needed.renamed_among(paths)
    own = {
        name: path
        for name, path in (paths | {old: paths[new] for old, new in renamed.items()}).items()
        if name not in provided and path.name not in RESERVED_NAMES
        if name in needed or not _is_notebook(name)
    }
    return _with_files(replace(submission, doubts=(*submission.doubts, *doubts)), own)


def _code_of(submission: Submission, paths: Iterable[Path], assignment: StockAssignment) -> str:
    """All the code that may name a file: the student's, the test cells' and any module's."""
    cells = (cell for notebook in submission.notebooks.values() for cell in notebook)
    sources = [cell.source for cell in cells if cell.kind == "code"]
    sources += [cell.source for cell in assignment.test_cells]
    modules = [path for path in (*paths, *assignment.shipped_files()) if path.suffix == ".py"]
    for path in modules[:MAX_CANDIDATES]:
        with suppress(Unreadable):
            sources += [cell.source for cell in read_file(path, "").cells]
    return "\n".join(sources)


def _with_files(submission: Submission, paths: dict[str, Path]) -> Submission:
    """Read these files, the smallest first, and warn if some are left out."""
    files: dict[str, bytes] = {}
    left_out = []
    room = MAX_OTHER_FILES_MB * 2**20
    try:
        for size, name in sorted((path.stat().st_size, name) for name, path in paths.items()):
            if size > room or len(files) == MAX_OTHER_FILES:
                left_out.append(name)
            else:
                files[name] = paths[name].read_bytes()
                room -= size
    except OSError as error:
        raise Unreadable(f"The folder cannot be read: {error.strerror}.") from None
    doubts = submission.doubts
    if left_out:
        limit = f"{MAX_OTHER_FILES:,} files and {MAX_OTHER_FILES_MB} MB"
        more = f" and {len(left_out) - 1} more" if len(left_out) > 1 else ""
        doubts += (f"Graded without {left_out[-1]}{more}: the limit is {limit}.",)
    return replace(submission, files=files, doubts=doubts)


def _submission(
    student: str, read: dict[str, Cells], damaged: dict[str, str], assignment: StockAssignment
) -> tuple[Submission, list[str]]:
    """Give each source notebook the file that answers it. Also returns those files' names.

    Where none does and a file is damaged, that file may be the answer. The notebook then gets no
    cells, which leaves its grades to a person.
    """
    notebooks: dict[str, Cells] = {}
    chosen = []
    doubts = []
    for source in assignment.notebooks:
        candidates = {
            name: cells
            for name, cells in read.items()
            if _answered_by(name, cells, assignment) is source
        }
        name = _best_of(candidates, source)
        attempted = name is not None and _effort(candidates[name], source) > 0
        if not attempted and (source.filename in damaged or (damaged and name is None)):
            notebooks[source.name] = ()
        elif name is not None:
            notebooks[source.name] = candidates[name]
            chosen.append(name)
            doubts += _doubts_about(name, candidates, source)
    if not chosen:
        expected = ", ".join(source.filename for source in assignment.notebooks)
        raise Unreadable(
            " ".join(damaged.values()) or f"No notebook like {expected} was handed in."
        )
    doubts += damaged.values()
    filename = ", ".join(chosen)
    return Submission(student, filename, notebooks, doubts=tuple(doubts)), chosen


def _answered_by(name: str, cells: Cells, assignment: StockAssignment) -> SourceNotebook | None:
    """The source that a file is a copy of: the one of its name, or the one most like it."""
    for source in assignment.notebooks:
        if name == source.filename:
            return source
    labels = {cell.label for cell in cells} - {""}
    texts = {cell.source.strip() for cell in cells} - {""}

    def likeness(source: SourceNotebook) -> float:
        kept = [c for c in source.cells if c.grade_id in labels or c.released.strip() in texts]
        return len(kept) / max(len(source.cells), 1)

    best = max(assignment.notebooks, key=likeness)
    has_its_name = Path(name).name.lower().startswith(best.name.lower())
    return best if likeness(best) > 0.25 or has_its_name else None


def _best_of(candidates: dict[str, Cells], source: SourceNotebook) -> str | None:
    """The file that stock would grade, unless that is untouched and a copy has answers."""
    if source.filename in candidates and _effort(candidates[source.filename], source):
        return source.filename

    def rank(name: str) -> tuple[int, bool]:
        return _effort(candidates[name], source), name == source.filename

    return max(candidates, key=rank, default=None)


def _effort(cells: Cells, source: SourceNotebook) -> int:
    """How many cells the student wrote or changed."""
    released = {cell.released.strip() for cell in source.cells} | {""}
    given = {cell.grade_id for cell in source.cells if cell.is_locked}
    return sum(cell.source.strip() not in released and cell.label not in given for cell in cells)


def _doubts_about(name: str, candidates: dict[str, Cells], source: SourceNotebook) -> list[str]:
    doubts = [] if name == source.filename else [f"Graded {name} as {source.filename}."]
    graded = [cell.source for cell in candidates[name]]
    rivals = [
        other
        for other, cells in candidates.items()
        if _effort(cells, source) and [cell.source for cell in cells] != graded
    ]
    if rivals:
        doubts.append(f"Graded {name}. There are other answers in {', '.join(rivals)}.")
    return doubts
