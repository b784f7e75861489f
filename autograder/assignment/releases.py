"""The code that each release of an assignment gave to students.

A student hands in the release that they got, which the author may have edited since. Its code is
still the course's and not theirs, so every build is kept in releases/<assignment>.json.
"""

import ast
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from autograder.assignment.lesson_cells import LessonCell
from autograder.assignment.model import CHECK_PREFIX
from autograder.errors import UserError
from autograder.settings.course import Course
from autograder.source.notebooks import Cell, Unreadable, notebook_cells

FORMAT_VERSION = 1


class Release(Struct, frozen=True):
    """The code of one release, as source text."""

    setup: tuple[str, ...] = ()
    stubs: tuple[tuple[str, str], ...] = ()  # exercise and source
    examples: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    modules: dict[str, str] = {}  # by path in the release's folder

    @classmethod
    def of(cls, cells: Iterable[LessonCell], folder: Path) -> "Release":
        """Gather the code of these cells, and of the Python files in `folder`."""
        cells = list(cells)
        return cls(
            setup=tuple(cell.source for cell in cells if cell.role == "setup"),
            stubs=tuple((cell.name, cell.source) for cell in cells if cell.role == "exercise"),
            examples=tuple(cell.source for cell in cells if cell.role == "example"),
            checks=tuple(cell.source for cell in cells if cell.role == "check"),
            modules={
                name: path.read_text(encoding="utf-8-sig", errors="replace")
                for path in sorted(folder.rglob("*.py"))
                if path.is_file() and not (name := str(path.relative_to(folder))).startswith(".")
            },
        )


class _Version(Struct):
    format_version: int


class _Stored(_Version):
    releases: list[Release]


class _Wordings(Struct):
    wordings: dict[str, str]


def releases_file(course: Course, assignment_id: str) -> Path:
    return course.private_dir / "releases" / f"{assignment_id}.json"


def encode_releases(releases: Iterable[Release]) -> bytes:
    """Return the content of a releases file."""
    return msgspec.json.encode(_Stored(FORMAT_VERSION, list(releases)))


def read_releases(course: Course, assignment_id: str) -> tuple[Release, ...]:
    """Return an assignment's releases, oldest first.

    An earlier autograder kept no such record, so its releases are put together from what it left.
    """
    path = releases_file(course, assignment_id)
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Version).format_version > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer autograder. Please upgrade.")
        return tuple(msgspec.json.decode(content, type=_Stored).releases)
    except FileNotFoundError:
        return _unrecorded_releases(course, assignment_id)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{path} cannot be read: {error}. Restore it from a backup. If you delete it, code "
            "that only an earlier release gave will count as the student's own."
        ) from None


def _unrecorded_releases(course: Course, assignment_id: str) -> tuple[Release, ...]:
    """Read the last release from its folder, and the cells of those before from the wordings.

    The wordings do not say which texts were code. So all that is Python, and no stub, counts.
    """
    last = _release_in(course.release_folder(assignment_id), assignment_id)
    try:
        content = (course.private_dir / "lessons" / f"{assignment_id}.json").read_bytes()
        texts = msgspec.json.decode(content, type=_Wordings).wordings
    except (OSError, ValueError):
        return last
    code = [text for text in texts if "NotImplementedError" not in text and _is_python(text)]
    return (Release(examples=tuple(code)), *last)


def _is_python(text: str) -> bool:
    try:
        return bool(ast.parse(text).body)
    except (SyntaxError, ValueError):
        return False


def _release_in(folder: Path, assignment_id: str) -> tuple[Release, ...]:
    path = folder / f"{assignment_id}.ipynb"
    try:
        cells = notebook_cells(path.read_text(encoding="utf-8-sig", errors="replace"), path.name)
    except (OSError, Unreadable):
        return ()
    labels = {cell.label for cell in cells}
    code = [_with_role(cell, labels) for cell in cells if cell.kind == "code"]
    return (Release.of(code, folder),)


def _with_role(cell: Cell, labels: set[str]) -> LessonCell:
    """Tell the role of a released cell from its label."""
    if CHECK_PREFIX + cell.label in labels:
        # The author may have tried the notebook out where it lies, and an answer is no stub.
        is_stub = "NotImplementedError" in cell.source or (
            cell.defines(cell.label) and not cell.answers(cell.label)
        )
        return LessonCell("exercise" if is_stub else "text", cell.source, cell.label)
    if cell.label.startswith(CHECK_PREFIX):
        return LessonCell("check", cell.source)
    if cell.label.startswith("setup-"):
        return LessonCell("setup", cell.source)
    return LessonCell("example", cell.source)
