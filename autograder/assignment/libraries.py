"""Finds the libraries that an assignment's code imports."""

import sys
from collections.abc import Iterable
from pathlib import Path

from autograder.assignment.model import Assignment, files_under
from autograder.source.cells import modules_imported

_GRADER = "autograder"


def libraries_in(sources: Iterable[str], own_modules: Iterable[str] = ()) -> list[str]:
    """Name the top-level packages that the sources import, less Python's, ours and their own."""
    modules = {name.partition(".")[0] for source in sources for name in modules_imported(source)}
    return sorted(modules - sys.stdlib_module_names - {_GRADER, *own_modules})


def libraries_for_grading(assignment: Assignment) -> list[str]:
    """Name the libraries that the lesson, the checks or any answer of the author's imports."""
    cells = assignment.having("setup", "exercise", "example")
    return _libraries([cell.source for cell in cells], _python_files(assignment), assignment)


def libraries_for_students(assignment: Assignment) -> list[str]:
    """Name the libraries that the lesson and the other public files import."""
    cells = assignment.having("setup", "exercise", "example")
    files = [path for path in assignment.shipped_files() if path.suffix == ".py"]
    return _libraries([cell.source for cell in cells], files, assignment)


def libraries_for_answers(assignment: Assignment) -> list[str]:
    """Name the libraries that most students will import: those of the stubs and the solution."""
    files = [
        path
        for path in _python_files(assignment)
        if path.name == "solution.py"
        or (path.is_relative_to(assignment.public) and not path.name.startswith("test_"))
    ]
    return _libraries([cell.source for cell in assignment.having("exercise")], files, assignment)


def _libraries(cells: list[str], files: list[Path], assignment: Assignment) -> list[str]:
    sources = cells + [path.read_text(encoding="utf-8-sig", errors="replace") for path in files]
    own = {
        part
        for path in _python_files(assignment)
        for part in path.relative_to(assignment.root).with_suffix("").parts
    }
    return libraries_in(sources, own)


def _python_files(assignment: Assignment) -> list[Path]:
    paths = files_under(assignment.public) + files_under(assignment.secret)
    return [path for path in paths if path.suffix == ".py"]
