"""What every assignment is: notebooks, the items in them that are graded, and files beside them.

An assignment is written either as a lesson with checks (lesson.py) or as nbgrader's source
notebooks with test cells (stock.py). `Assignment` holds all that the code which collects, stores
and reports needs to know, so that this code serves both without asking which it has.
"""

import hashlib
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from autograder.settings.course import LESSON_CONVENTIONS, Limits
from autograder.source.cells import modules_imported

LESSON = "lesson.md"
VISIBLE_CHECKS = "test_visible.py"
HIDDEN_CHECKS = "test_hidden.py"
SOLUTION = "solution.py"
MISTAKES = "mistakes.py"
ALTERNATIVES = "alternatives.py"
SEED = "seed.txt"
LINE_MAP = ".lines.json"  # in a secret folder that was generated: where each line was written
HINTS = "hints.dat"
RUBRIC_SUFFIX = ".rubric.md"  # after a question's name, in reference/<id>/
CHECK_PREFIX = LESSON_CONVENTIONS.points_prefix
ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"
FIGURE_PLACEHOLDER = "# Draw your figure in this cell."


class GradedItem(NamedTuple):
    """An exercise, question or cell that takes a grade or a comment."""

    notebook: str
    name: str
    has_points: bool = True  # if not, it takes only a comment


@dataclass(frozen=True)
class Assignment(ABC):
    """One assignment, as its author wrote it."""

    id: str
    root: Path  # the folder that holds all its files

    @property
    @abstractmethod
    def public(self) -> Path:
        """The folder from which students get their files."""

    @property
    @abstractmethod
    def notebook_names(self) -> list[str]:
        """The notebooks that students hand in, without .ipynb."""

    @property
    @abstractmethod
    def items(self) -> list[GradedItem]:
        """All that takes a grade or a comment, in the order of the notebooks."""

    @property
    @abstractmethod
    def exercises(self) -> list[str]:
        """The names of the items that are graded automatically: the keys of a result."""

    @property
    def variables(self) -> Collection[str]:
        """The exercises whose answer is a value, as far as that is known."""
        return ()

    @property
    def choices(self) -> Collection[str]:
        """The exercises that are a multiple choice, as far as that is known."""
        return ()

    @property
    @abstractmethod
    def students_files(self) -> list[str]:
        """The files beside the notebooks that students fill in and hand in."""

    @property
    @abstractmethod
    def needs_text_cells(self) -> bool:
        """Whether automatic grading looks at more of a notebook than its code."""

    @abstractmethod
    def shipped_files(self) -> list[Path]:
        """Return what students get beside the notebooks."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """Read every file that grading needs, by its path from `root`."""

    @abstractmethod
    def libraries(self) -> list[str]:
        """Name the libraries that the author's code imports."""

    @abstractmethod
    def checks_digest(self, limits: list[float], seed: str | None) -> str:
        """Identify the author's tests, files and points. It is stored, so it may not change."""

    def given_digest(self) -> str:
        """Identify the code that students were given, where `checks_digest` does not cover it."""
        return ""

    def limits(self, of_course: Limits) -> Limits:
        """Return the limits under which students' code runs."""
        return of_course

    @property
    def secret_folders(self) -> tuple[Path, ...]:
        """Folders that students' code must not read, besides the course's own."""
        return ()

    @property
    def can_be_confined(self) -> bool:
        return True

    @abstractmethod
    def require_runnable(self) -> None:
        """Stop if we would not run it as its author's settings ask."""

    def own_files(self) -> list[Path]:
        """List every file in the assignment's folders."""
        return files_under(self.public)

    def python_files(self) -> list[Path]:
        return [path for path in self.own_files() if path.suffix == ".py"]

    def libraries_among(self, cells: list[str], files: list[Path]) -> list[str]:
        """Name the libraries that these cells and files import, less the assignment's modules."""
        texts = [path.read_text(encoding="utf-8-sig", errors="replace") for path in files]
        own = (path.relative_to(self.root).with_suffix("") for path in self.python_files())
        return libraries_in(cells + texts, (part for path in own for part in path.parts))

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


def digest_facts(facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()


def libraries_in(sources: Iterable[str], own_modules: Iterable[str] = ()) -> list[str]:
    """Name the top-level packages that the sources import, less Python's, ours and their own."""
    modules = {name.partition(".")[0] for source in sources for name in modules_imported(source)}
    return sorted(modules - sys.stdlib_module_names - {"autograder", *own_modules})


def shown_path(path: Path) -> str:
    """Name a file of an assignment from the course's root, as in reference/<id>/solution.py."""
    generated = _line_map(path)
    if path.name in generated.get("lines", ()):
        return str(generated["notebook"])
    return "/".join(part.removeprefix(".") if generated else part for part in path.parts[-3:])


def shown_line(path: Path, line: int) -> str:
    """Name a line of such a file. For a file that was generated, name the author's own line."""
    places = _line_map(path).get("lines", {}).get(path.name, ())
    return str(places[line - 1]) if 0 < line <= len(places) else f"{shown_path(path)}:{line}"


def _line_map(path: Path) -> dict[str, Any]:
    file = path.parent.parent.parent / "reference" / path.parent.name / LINE_MAP
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}
