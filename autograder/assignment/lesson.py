"""An assignment that is written as a lesson, and graded by checks.

assignments/<id>/ is public: lesson.md, the visible checks, data and modules. reference/<id>/ is
secret: the solution and the hidden checks. The students' notebook is made from the lesson's cells,
whose roles lesson_cells.py finds. An author may instead write it all in one notebook, from which
`load_lesson` generates the same two folders.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from autograder.assignment import generated
from autograder.assignment.lesson_cells import (
    LessonCell,
    LessonError,
    MarkdownCell,
    Option,
    Role,
    cells_of,
    read_lesson,
)
from autograder.assignment.model import (
    LESSON,
    RUBRIC_SUFFIX,
    SOLUTION,
    VISIBLE_CHECKS,
    Assignment,
    GradedItem,
    digest_facts,
    digest_files,
    files_under,
)
from autograder.assignment.releases import Release, read_releases
from autograder.assignment.source_cells import BEGIN, AuthorCell
from autograder.errors import UserError
from autograder.settings.course import Course


@dataclass(frozen=True)
class Lesson(Assignment):
    """A lesson's cells, with the way to its other files. `root` is the course's folder."""

    cells: tuple[LessonCell, ...]
    releases: tuple[Release, ...] = ()  # all that were ever built
    folder: str = ""  # the name of its two folders, if that is not its id
    markdown: str = ""  # the text that Jupytext split into cells
    places: tuple[str, ...] = field(default=(), compare=False)  # where each cell was written
    only: str = ""  # the one exercise whose checks are loaded, while its author works on it

    @property
    def public(self) -> Path:
        return self.root / "assignments" / (self.folder or self.id)

    @property
    def secret(self) -> Path:
        return self.root / "reference" / (self.folder or self.id)

    @property
    def notebook_names(self) -> list[str]:
        return [self.id]

    @property
    def items(self) -> list[GradedItem]:
        return [GradedItem(self.id, cell.name) for cell in self.having("exercise", "question")]

    @cached_property
    def exercises(self) -> list[str]:
        """The names of the functions, classes and variables that are graded, in order."""
        return [cell.name for cell in self.having("exercise")]

    @cached_property
    def variables(self) -> list[str]:
        """The exercises that are variables."""
        return [cell.name for cell in self.having("exercise") if cell.is_variable]

    @cached_property
    def choices(self) -> dict[str, tuple[Option, ...]]:
        """The options of each variable that is a multiple choice."""
        return {cell.name: cell.options for cell in self.having("exercise") if cell.options}

    @cached_property
    def stub_modules(self) -> dict[str, list[str]]:
        """The Python files that students fill in and hand in, each with its exercises."""
        modules: dict[str, list[str]] = {}
        for cell in self.having("exercise"):
            if cell.module:
                modules.setdefault(cell.module, []).append(cell.name)
        return modules

    @property
    def students_files(self) -> list[str]:
        return list(self.stub_modules)

    @property
    def figures(self) -> list[str]:
        """The questions that are answered by code that draws."""
        return [cell.name for cell in self.cells if cell.figure]

    @property
    def needs_text_cells(self) -> bool:
        return bool(self.figures)  # the code for a figure is found by the question above it

    def having(self, *roles: Role) -> list[LessonCell]:
        """Return the lesson's cells that have one of these roles."""
        return [cell for cell in self.cells if cell.role in roles]

    @property
    def in_focus(self) -> list[str]:
        """The exercises whose checks are loaded."""
        return [self.only] if self.only else self.exercises

    def narrowed_to(self, exercise: str) -> "Lesson":
        if exercise not in self.exercises:
            listed = ", ".join(self.exercises)
            raise UserError(f"There is no exercise {exercise!r}. There are: {listed}.")
        return replace(self, only=exercise)

    def place_of(self, name: str) -> str:
        """Say where the author wrote an exercise or a question."""
        cells = zip(self.cells, self.places, strict=True)
        return next(place for cell, place in cells if cell.name == name)

    def shipped_files(self) -> list[Path]:
        """Return what students get beside the notebook: visible checks, data and modules."""
        return [path for path in self._files_in(self.public) if path != self.public / LESSON]

    def _files_in(self, folder: Path) -> list[Path]:
        """List a folder's files. In a generated one, what the author's code wrote is left out."""
        return generated.files_in(folder) if self.folder else files_under(folder)

    def as_release(self) -> Release:
        """Return the code that a release would give, if it were built now."""
        return Release.of(self.cells, self.public)

    def own_files(self) -> list[Path]:
        return self._files_in(self.public) + self._files_in(self.secret)

    def files(self) -> dict[str, bytes]:
        """Read every public and secret file, and all that they are generated from."""
        paths = self.own_files()
        if self.folder:
            paths += generated.all_sources(self.public, self.secret, self.id)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def require_runnable(self) -> None:
        """Do nothing: a lesson has no settings of its own."""

    def libraries(self) -> list[str]:
        cells = self.having("setup", "exercise", "example")
        return self.libraries_among([cell.source for cell in cells], self.python_files())

    def checks_digest(self, limits: list[float], seed: str | None) -> str:
        files = {
            f"{each.parent.name}/{self.id}/{path.relative_to(each).as_posix()}": path.read_bytes()
            for each in (self.public, self.secret)
            for path in self._files_in(each)
            # Neither the lesson's prose nor a rubric changes an automatic score.
            if path != self.public / LESSON and not path.name.endswith(RUBRIC_SUFFIX)
        }
        setup = [cell.source for cell in self.having("setup")]
        asked = [(cell.name, cell.points) for cell in self.having("exercise", "question")]
        facts: list[object] = [digest_files(files), setup, asked, limits, seed]
        if self.variables or self.figures:  # the first version had neither
            facts += [self.variables, self.choices, self.figures]
        return digest_facts(facts)

    def given_digest(self) -> str:
        # Building the lesson as it is now adds a release, and must leave this digest as it is.
        now = self.as_release()
        return digest_facts([now, *(each for each in self.releases if each != now)])[:16]


def load_lesson(course: Course, assignment_id: str) -> Lesson:
    """Read an assignment's lesson, or raise UserError with the line that is wrong."""
    course.require(assignment_id)
    if assignment_id in course.stock_ids():
        raise UserError(f"{assignment_id} is written for stock nbgrader, so use nbgrader for this.")
    if sources := generated.source_files(course, assignment_id):
        cells = generated.read_source(course, assignment_id)
        found = lesson_from_source(course, assignment_id, cells, f".{assignment_id}")
        return replace(found, markdown=_text_of(sources[-1]) if sources[-1].suffix == ".md" else "")
    lesson = Path("assignments", assignment_id, LESSON)
    path = course.root / lesson
    if not path.is_file():
        raise UserError(f"{lesson} is missing.")
    text = _text_of(path)

    def place(source: str) -> str:
        line = text.count("\n", 0, max(0, text.find(source))) + 1
        return f"{lesson}:{line}"

    assignment = _read(course, assignment_id, cells_of(course, assignment_id, text), place)
    if not assignment.exercises:
        raise UserError(f"{lesson} has no stub: a function that raises NotImplementedError.")
    return replace(assignment, markdown=text)


def lesson_from_source(
    course: Course, assignment_id: str, cells: list[AuthorCell], folder: str
) -> Lesson:
    """Make a lesson of an author's one notebook, and write its two folders under this name."""
    parts = generated.take_apart(course.root, assignment_id, cells)
    places = {cell.source: origin.place() for cell, origin in parts.lesson}
    written = [cell for cell, _ in parts.lesson]
    assignment = _read(course, assignment_id, written, lambda each: places.get(each, parts.file))
    if not assignment.exercises:
        raise UserError(f"The notebook of {assignment_id} has no code below a `{BEGIN}`.")
    generated.write_folders(course.root, assignment_id, parts, folder)
    return replace(assignment, folder=folder)


def _read(
    course: Course, assignment_id: str, written: list[MarkdownCell], place: Callable[[str], str]
) -> Lesson:
    """`place` says where the cell with some source was written."""
    beside = sorted((course.root / "assignments" / assignment_id).glob("*.py"))
    modules = {each.name: _text_of(each) for each in beside if each.name != VISIBLE_CHECKS}
    try:
        cells = read_lesson(written, modules)
    except LessonError as error:
        raise UserError(f"{place(error.source)}: {error}.") from None
    releases = read_releases(course, assignment_id)
    places = tuple(place(cell.source) for cell in cells)
    return Lesson(assignment_id, course.root, cells, releases=releases, places=places)


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def libraries_for_students(assignment: Lesson) -> list[str]:
    """Name the libraries that the lesson and the other public files import."""
    cells = assignment.having("setup", "exercise", "example")
    files = [path for path in assignment.shipped_files() if path.suffix == ".py"]
    return assignment.libraries_among([cell.source for cell in cells], files)


def libraries_for_answers(assignment: Lesson) -> list[str]:
    """Name the libraries that most students will import: those of the stubs and the solution."""
    files = [
        path
        for path in assignment.python_files()
        if path.name == SOLUTION
        or (path.is_relative_to(assignment.public) and not path.name.startswith("test_"))
    ]
    return assignment.libraries_among(
        [cell.source for cell in assignment.having("exercise")], files
    )
