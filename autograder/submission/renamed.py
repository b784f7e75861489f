"""Gives a handed-in file its name back, after a browser or an LMS has put a number into it.

A second `shapes.py` becomes `shapes-1.py` in Canvas, `shapes (1).py` in a browser's downloads, and
`shapes-Copy1.py` in Jupyter. But `day-1.csv` may be a file's real name. So a number is taken off
only where that gives the name of a file that is needed and absent.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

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

    def renamed_among(self, paths: Collection[str]) -> tuple[dict[str, str], list[str]]:
        """Map each needed file that is absent to its renamed copy, with warnings for the TA.

        Of several copies, the one with the highest number is the latest.
        """
        copies: dict[str, list[tuple[list[int], str]]] = {}
        for path in (each for each in paths if not _is_among(each, self.asked_for)):
            for original, numbers in _earlier_names(path):
                is_absent = original not in paths and not self._names(PurePosixPath(path).name)
                if _is_among(original, self.asked_for) or (is_absent and original in self):
                    copies.setdefault(original, []).append((numbers, path))
                    break
        renamed, doubts = {}, []
        for original, numbered in copies.items():
            others = [path for _, path in sorted(numbered)]
            if original not in paths:
                renamed[original] = others.pop()
                doubts.append(f"Graded {renamed[original]} as {original}.")
            if others:
                graded = renamed.get(original, original)
                doubts.append(f"Graded {graded}, and not {' or '.join(others)}.")
        return renamed, doubts


def _is_among(path: str, names: Collection[str]) -> bool:
    """Whether a path is one of these, perhaps inside a folder of the student's."""
    return any(f"/{path}".endswith(f"/{name}") for name in names)


def _earlier_names(path: str) -> Iterator[tuple[str, list[int]]]:
    """Take the numbers off one at a time: `lab-2 (1).py` was `lab-2.py`, or else `lab.py`."""
    numbers: list[int] = []
    while found := _LAST_NUMBER.fullmatch(path):
        path, numbers = found[1] + found[3], [int(found[2]), *numbers]
        yield path, numbers
