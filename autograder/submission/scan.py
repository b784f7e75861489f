"""Finds the files of a student's work, in a folder that may hold anything at all.

`scan` walks the folder within fixed limits, passes over links and what tools left there, and reads
each file that may hold answers. `NeededFiles` then gives files their names back, where a browser
or an LMS has changed them. Which of the files is graded is decided in loading.py.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from autograder.source.notebooks import MAX_SAVED_MB, Unreadable, clean_text
from autograder.submission.model import Submission, is_work, read_file

MAX_CANDIDATES = 50
MAX_FOLDER_MB = 200
# nbgrader's own notes, which it keeps beside a submission.
RESERVED_NAMES = ("timestamp.txt", "submission_secret.txt")

_TOOL_FOLDERS = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "venv"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class Scan(NamedTuple):
    """The files in a student's folder that may hold answers."""

    read: dict[Path, Submission]  # each alone, and named by its path in the folder
    damaged: dict[Path, str]  # why each of the others cannot be read


def scan(folder: Path, student: str, wanted: Callable[[str], bool], called: str) -> Scan:
    """Read the files whose names are wanted, or raise Unreadable. `called` is for its message."""
    with folder_errors():
        paths = files_in(folder, wanted, MAX_CANDIDATES)
        sizes = [path.stat().st_size for path in paths]
    if sum(size for size in sizes if size <= MAX_SAVED_MB * 2**20) > MAX_FOLDER_MB * 2**20:
        raise Unreadable(f"The notebooks together are past the limit of {MAX_FOLDER_MB} MB.")
    if len(paths) > MAX_CANDIDATES:
        raise Unreadable(f"There are more than {MAX_CANDIDATES} {called}.")
    found = Scan({}, {})
    for path in paths:
        try:
            found.read[path] = replace(read_file(path, student), filename=name_in(folder, path))
        except Unreadable as problem:
            found.damaged[path] = str(problem)
    return found


@contextmanager
def folder_errors() -> Iterator[None]:
    """Turn an error of the file system into Unreadable."""
    try:
        yield
    except OSError as error:
        raise Unreadable(f"The folder cannot be read: {error.strerror}.") from None


def name_in(folder: Path, path: Path) -> str:
    return clean_text(path.relative_to(folder).as_posix())


def is_clutter(parts: Iterable[str]) -> bool:
    """Whether a relative path is hidden, or lies in a folder that a tool made, such as venv/."""
    return any(part.startswith(".") or part in _TOOL_FOLDERS for part in parts)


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


# A second `shapes.py` becomes `shapes-1.py` in Canvas, `shapes (1).py` in a browser's downloads,
# and `shapes-Copy1.py` in Jupyter. But `day-1.csv` may be a file's real name. So a number is taken
# off only where that gives the name of a file that is needed and absent.
_LAST_NUMBER = re.compile(r"(.*[^ ])(?:[- ]|-Copy| ?\()(\d{1,2})\)?((?:\.\w+)*)")


@dataclass(frozen=True)
class NeededFiles:
    """Knows which files a student's work needs. All paths are relative, with forward slashes."""

    code: str  # all the code that was handed in or will run
    asked_for: Collection[str]  # the files that students are to fill in
    provided: Collection[str]  # the assignment's other files, which no student's copy replaces

    def __contains__(self, path: str) -> bool:
        """Whether the assignment asks for this file, or the code names it or its module."""
        file = PurePosixPath(path)
        is_named = self._names(file.stem if file.suffix == ".py" else file.name)
        return _is_among(path, self.asked_for) or (is_named and not _is_among(path, self.provided))

    def _names(self, name: str) -> bool:
        pattern = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
        return name in self.code and bool(re.search(pattern, self.code))

    def names_folder_of(self, path: str) -> bool:
        """Whether the code has one of a file's folders in a path or an import."""
        before = (rf"(?<![\w-]){re.escape(part)}" for part in PurePosixPath(path).parent.parts)
        return any(re.search(rf"""{each}([/\\."']| +import\b)""", self.code) for each in before)

    def asked_name(self, path: str) -> str:
        """Return the file that students fill in of which this is a copy, or "".

        A copy may lie in any folder, and have a number, other capitals, or .txt at its end.
        """
        names = [path, *(name for name, _ in _earlier_names(path))]
        names += [name.removesuffix(".txt") for name in names]
        for name in names:
            if name in self.provided:
                return ""
            if name in self.asked_for:
                return name
        for name in map(str.casefold, names):
            base = PurePosixPath(name).name
            alike = [each for each in self.asked_for if PurePosixPath(each).name.casefold() == base]
            if len(alike) > 1:  # only their folders tell them apart
                alike = [each for each in alike if _is_among(name, [each.casefold()])]
            if alike and alike[0] not in self.provided:
                return max(alike, key=len)
        return ""

    def renamed_among(self, paths: Collection[str]) -> tuple[dict[str, str], list[str]]:
        """Map each needed file that is absent to its renamed copy.

        Of several copies, the one with the highest number is the latest. The others are named in
        the sentences that are returned too.
        """
        copies: dict[str, list[tuple[list[int], str]]] = {}
        for path in (each for each in paths if not _is_among(each, self.asked_for)):
            for original, numbers in _earlier_names(path):
                if original in self.provided:
                    break
                is_absent = original not in paths and not self._names(PurePosixPath(path).name)
                if _is_among(original, self.asked_for) or (is_absent and original in self):
                    copies.setdefault(original, []).append((numbers, path))
                    break
        renamed, unread = {}, []
        for original, numbered in copies.items():
            others = [path for _, path in sorted(numbered)]
            if original not in paths:
                renamed[original] = others.pop()
            if others:
                graded = renamed.get(original, original)
                unread.append(f"Graded {graded}, and not {' or '.join(others)}.")
        return renamed, unread


def _is_among(path: str, names: Collection[str]) -> bool:
    """Whether a path is one of these, perhaps inside a folder of the student's."""
    return any(f"/{path}".endswith(f"/{name}") for name in names)


def copy_numbers(path: Path) -> list[int]:
    """The numbers that were put into a file's name. The copy with the highest is the latest."""
    return max((numbers for _, numbers in _earlier_names(path.name)), key=len, default=[])


def _earlier_names(path: str) -> Iterator[tuple[str, list[int]]]:
    """Take the numbers off one at a time: `lab-2 (1).py` was `lab-2.py`, or else `lab.py`."""
    numbers: list[int] = []
    while found := _LAST_NUMBER.fullmatch(path):
        path, numbers = found[1] + found[3], [int(found[2]), *numbers]
        yield path, numbers
