"""An assignment: its lesson, its exercises and where its files are."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autograder.assignment.lesson import LessonCell as LessonCell
from autograder.assignment.lesson import LessonError, Option, Role, cells_of, read_lesson
from autograder.assignment.releases import Release, read_releases
from autograder.errors import UserError
from autograder.settings.course import Course

LESSON = "lesson.md"
VISIBLE_CHECKS = "test_visible.py"
HIDDEN_CHECKS = "test_hidden.py"
HINTS = "hints.dat"
CHECK_PREFIX = "check-"  # before an exercise's name, for the cell that holds its points
ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"
FIGURE_PLACEHOLDER = "# Draw your figure in this cell."


@dataclass(frozen=True)
class Assignment:
    """A lesson, as read from assignments/<id>/, with the way to its other files."""

    id: str
    root: Path  # the course's folder
    cells: tuple[LessonCell, ...]
    releases: tuple[Release, ...] = field(default=(), kw_only=True)  # all that were ever built

    @property
    def public(self) -> Path:
        return self.root / "assignments" / self.id

    @property
    def secret(self) -> Path:
        return self.root / "reference" / self.id

    @property
    def exercises(self) -> list[str]:
        """The names of the functions, classes and variables that are graded, in order."""
        return [cell.name for cell in self.having("exercise")]

    @property
    def variables(self) -> list[str]:
        """The exercises that are variables."""
        return [cell.name for cell in self.having("exercise") if cell.is_variable]

    @property
    def choices(self) -> dict[str, tuple[Option, ...]]:
        """The options of each variable that is a multiple choice."""
        return {cell.name: cell.options for cell in self.having("exercise") if cell.options}

    @property
    def stub_modules(self) -> dict[str, list[str]]:
        """The Python files that students fill in and hand in, each with its exercises."""
        modules: dict[str, list[str]] = {}
        for cell in self.having("exercise"):
            if cell.module:
                modules.setdefault(cell.module, []).append(cell.name)
        return modules

    def having(self, *roles: Role) -> list[LessonCell]:
        """Return the lesson's cells that have one of these roles."""
        return [cell for cell in self.cells if cell.role in roles]

    def shipped_files(self) -> list[Path]:
        """Return what students get beside the notebook: visible checks, data and modules."""
        return [path for path in files_under(self.public) if path != self.public / LESSON]

    def as_release(self) -> Release:
        """Return the code that a release would give, if it were built now."""
        return Release.of(self.cells, self.public)

    def files(self) -> dict[str, bytes]:
        """Read every public and secret file, by its path from the course's root."""
        paths = files_under(self.public) + files_under(self.secret)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def copy_to(self, root: Path) -> None:
        write_files(root, self.files())


def write_files(root: Path, files: Mapping[str, bytes] | Mapping[Path, bytes]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def files_under(folder: Path) -> list[Path]:
    """Return the files below a folder, without hidden ones and caches."""

    def is_wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return not any(part.startswith(".") or part == "__pycache__" for part in parts)

    return sorted(path for path in folder.rglob("*") if path.is_file() and is_wanted(path))


def digest_files(files: dict[str, bytes]) -> str:
    """Return a digest that changes with the name or the content of any file."""
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name!a} {len(content)} ".encode() + content)
    return digest.hexdigest()


def load_assignment(course: Course, assignment_id: str) -> Assignment:
    """Read an assignment's lesson, or raise UserError with the line that is wrong."""
    course.require(assignment_id)
    if assignment_id in course.stock_ids():
        raise UserError(f"{assignment_id} is written for stock nbgrader, so use nbgrader for this.")
    lesson = Path("assignments", assignment_id, LESSON)
    path = course.root / lesson
    if not path.is_file():
        raise UserError(f"{lesson} is missing.")
    text = _text_of(path)
    beside = sorted(path.parent.glob("*.py"))
    modules = {each.name: _text_of(each) for each in beside if each.name != VISIBLE_CHECKS}
    try:
        cells = read_lesson(cells_of(course, assignment_id, text), modules)
    except LessonError as error:
        line = text.count("\n", 0, max(0, text.find(error.source))) + 1
        raise UserError(f"{lesson}:{line}: {error}.") from None
    releases = read_releases(course, assignment_id)
    assignment = Assignment(assignment_id, course.root, cells, releases=releases)
    if not assignment.exercises:
        raise UserError(f"{lesson} has no stub: a function that raises NotImplementedError.")
    return assignment


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
