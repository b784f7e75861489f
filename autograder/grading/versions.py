"""The versions of what a score depends on besides the course: the grader, Python and libraries."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from autograder.course.assignment import Assignment
from autograder.course.imports import libraries_for_grading, libraries_in
from autograder.course.stock import StockAssignment

GRADER = "autograder"
# The grader is known by a digest of these folders, since its version number misses a mend that
# was installed from a checkout. The other folders only store or show results.
_DECIDING_FOLDERS = (
    "values",
    "source",
    "checks",
    "course",
    "execution",
    "sandbox",
    "suite",
    "diagnosis",
    "grading",
)
_ALWAYS_IMPORTED = ("numpy", "IPython")


def versions_of(assignment: Assignment) -> dict[str, str]:
    """Return the version of the grader, of Python, and of each library that is imported."""
    libraries = {*_ALWAYS_IMPORTED, *libraries_for_grading(assignment)}
    if isinstance(assignment, StockAssignment):
        cells = (cell for notebook in assignment.notebooks for cell in notebook.cells)
        code = [cell.source for cell in cells if cell.cell_type == "code"]
        libraries.update(libraries_in(code, (path.stem for path in assignment.source_files())))
    versions = {GRADER: _grader_digest(), "Python": "{}.{}".format(*sys.version_info)}
    for module in sorted(libraries):
        versions |= _installed(module)
    return versions


def differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """Say what has been upgraded, installed or removed."""
    found = []
    for name in sorted(before.keys() | now.keys()):
        old, new = before.get(name, "none"), now.get(name, "none")
        if old != new:
            found.append(
                f"{name} changed" if name == GRADER else f"{name} went from {old} to {new}"
            )
    return found


@cache
def _installed(module: str) -> dict[str, str]:
    """The version of each distribution that provides a module."""
    with suppress(metadata.PackageNotFoundError):
        return {module: metadata.version(module)}
    return {each.name: each.version for each in metadata.distributions() if _provides(each, module)}


def _provides(distribution: metadata.Distribution, module: str) -> bool:
    """Search its list of files as text. `packages_distributions` takes a second to parse them."""
    if declared := distribution.read_text("top_level.txt"):
        return module in declared.split()
    files = f"\n{distribution.read_text('RECORD')}"
    return f"\n{module}/" in files or f"\n{module}.py," in files


@cache
def _grader_digest() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for folder in _DECIDING_FOLDERS:
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
