"""An assignment: its lesson, its exercises and where its files are."""

import ast
import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from autograder.course.settings import NAME_PATTERN, Course
from autograder.errors import UserError

LESSON = "lesson.md"
VISIBLE_CHECKS = "test_visible.py"
HIDDEN_CHECKS = "test_hidden.py"
HINTS = "hints.dat"
CHECK_PREFIX = "check-"  # before an exercise's name, for the cell that holds its points
ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"

Role = Literal["text", "question", "setup", "exercise", "check", "example"]


@dataclass(frozen=True)
class LessonCell:
    role: Role
    source: str
    name: str = ""  # of the exercise, the exercise checked, the question or the set-up cell
    points: float = 0  # of a written question


@dataclass(frozen=True)
class Assignment:
    id: str
    root: Path
    cells: tuple[LessonCell, ...]

    @property
    def public(self) -> Path:
        return self.root / "assignments" / self.id

    @property
    def secret(self) -> Path:
        return self.root / "reference" / self.id

    @property
    def exercises(self) -> list[str]:
        return [cell.name for cell in self.having("exercise")]

    def having(self, *roles: Role) -> list[LessonCell]:
        return [cell for cell in self.cells if cell.role in roles]

    def shipped_files(self) -> list[Path]:
        """What students get beside the notebook: visible checks, data and helper modules."""
        return [path for path in files_under(self.public) if path != self.public / LESSON]

    def files(self) -> dict[str, bytes]:
        """Every public and secret file, by its path from the course's root."""
        paths = files_under(self.public) + files_under(self.secret)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def copy_to(self, root: Path) -> None:
        write_files(root, self.files())


def write_files(root: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def files_under(folder: Path) -> list[Path]:
    """The files below a folder, without hidden ones and caches."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(
            part.startswith(".") or part == "__pycache__" for part in path.relative_to(folder).parts
        )
    )


def digest_files(files: dict[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name!a} {len(content)} ".encode() + content)
    return digest.hexdigest()


def load_assignment(course: Course, assignment_id: str) -> Assignment:
    import jupytext  # slow to import, and the workers get the cells ready-made

    course.require(assignment_id)
    if assignment_id in course.stock_ids():
        raise UserError(f"{assignment_id} is written for stock nbgrader, so use nbgrader for this.")
    lesson = Path("assignments", assignment_id, LESSON)
    if not (course.root / lesson).is_file():
        raise UserError(f"{lesson} is missing.")
    text = (course.root / lesson).read_text(encoding="utf-8-sig", errors="replace")
    cells: list[LessonCell] = []
    for cell in jupytext.reads(text, fmt="md").cells:
        try:
            cells.append(_lesson_cell(cell, cells))
        except ValueError as error:
            raise _fault(lesson, text, cell.source, str(error)) from None
    assignment = Assignment(assignment_id, course.root, tuple(cells))
    if not assignment.exercises:
        raise UserError(f"{lesson} has no stub: a function that raises NotImplementedError.")
    for cell in assignment.having("exercise"):
        if cell.name not in [check.name for check in assignment.having("check")]:
            raise _fault(lesson, text, cell.source, f'no cell holds check("{cell.name}")')
    return assignment


def _lesson_cell(cell: Any, earlier: list[LessonCell]) -> LessonCell:
    found = _classify(cell)
    if found.role == "setup":
        return replace(found, name=f"setup-{sum(each.role == 'setup' for each in earlier) + 1}")
    if found.role == "check":
        if ("exercise", found.name) not in [(each.role, each.name) for each in earlier]:
            raise ValueError(f"no stub named {found.name} comes before this check")
        earlier = [each for each in earlier if each.role == "check"]
    if found.name and found.name in [each.name for each in earlier]:
        raise ValueError(f"{found.name} appears twice")
    return found


def _classify(cell: Any) -> LessonCell:
    if "question" in cell.metadata:
        name, points = str(cell.metadata["question"]), cell.metadata.get("points")
        if not (isinstance(points, int | float) and points >= 0 and re.match(NAME_PATTERN, name)):
            raise ValueError('mark a question as in <!-- #region question="why" points=2 -->')
        return LessonCell("question", cell.source, name, float(points))
    if cell.cell_type != "code":
        return LessonCell("text", cell.source)
    if "setup" in cell.metadata.get("tags", ()):
        return LessonCell("setup", cell.source)
    if checked := re.fullmatch(r"""\s*check\(["'](\w+)["']\)\s*""", cell.source):
        return LessonCell("check", cell.source, checked[1])
    if "raise NotImplementedError" not in cell.source:
        return LessonCell("example", cell.source)
    try:
        body = ast.parse(cell.source).body
    except SyntaxError as error:
        raise ValueError(f"this stub is not valid Python: {error.msg}") from None
    stubs = [
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and "raise NotImplementedError" in ast.unparse(node)
    ]
    if len(stubs) != 1:
        raise ValueError("give each stub, a function or a class, a cell of its own")
    return LessonCell("exercise", cell.source, stubs[0])


def _fault(lesson: Path, text: str, source: str, problem: str) -> UserError:
    line = text.count("\n", 0, max(0, text.find(source))) + 1
    return UserError(f"{lesson}:{line}: {problem}.")
