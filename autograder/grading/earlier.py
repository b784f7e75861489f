"""Other ways to run work that was written on an earlier release.

Suppose that the author has since edited a helper. If that mended it, a right answer needs today's
helper. If it changed how the helper is called, a right answer needs the one that the student got.
Nothing tells which, so work that loses points is also tried in the other ways, and the best
result counts.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from autograder.course.assignment import VISIBLE_CHECKS, Assignment
from autograder.course.cells import Cell
from autograder.course.releases import Release
from autograder.course.submission import Submission
from autograder.source.names import binds
from autograder.source.statements import statements


class EarlierReleases:
    """What an assignment's earlier releases gave, and its lesson no longer does."""

    def __init__(self, assignment: Assignment) -> None:
        self._today = assignment.as_release()
        self._releases = [each for each in assignment.releases if each != self._today]
        self._not_given = {VISIBLE_CHECKS, *assignment.stub_modules}
        todays = {source: _names_set_by(source) for source in _given_cells(self._today)}
        current = {text for names in todays.values() for text in names}
        # For each statement that is gone, those of today's cells that set the same names.
        self._successors: dict[str, list[str]] = {}
        for source in (each for release in self._releases for each in _given_cells(release)):
            for text, names in _names_set_by(source).items():
                if text not in current:
                    self._successors[text] = [
                        cell
                        for cell, sets in todays.items()
                        if any(names & each for each in sets.values())
                        and all(each.isdisjoint(assignment.exercises) for each in sets.values())
                    ]

    def other_ways(self, submission: Submission) -> Iterator[tuple[Submission, list[str]]]:
        """Yield the work with today's cells, with its own release's modules, and with both.

        Each comes with the names of the assignment's modules that are to give way to the work's.
        """
        if not self._releases:
            return
        updated = replace(submission, cells=self._with_todays_cells(submission))
        versions = [submission] if updated == submission else [submission, updated]
        yield from ((each, []) for each in versions[1:])
        if modules := self._modules_got(submission):
            # A module in a subfolder stays: the student's process has only a link to that folder.
            names = [name for name in modules if name in self._today.modules and "/" not in name]
            for each in versions:
                yield replace(each, modules=each.modules | modules), names

    def _with_todays_cells(self, submission: Submission) -> tuple[Cell, ...]:
        """Follow each copy of a statement that is gone by the cells that have taken its place."""
        cells = []
        number = max((cell.number for cell in submission.cells), default=0)
        for cell in submission.cells:
            cells.append(cell)
            lines = f"\n{cell.source}\n" if cell.kind == "code" else ""
            gone = [text for text in self._successors if f"\n{text}\n" in lines]
            for source in dict.fromkeys(each for text in gone for each in self._successors[text]):
                number += 1
                cells.append(Cell("code", source, number))
        return tuple(cells)

    def _modules_got(self, submission: Submission) -> dict[str, str]:
        """Find the release that the work shares most with, and return its modules that differ.

        That is today's unless the work shows otherwise, since an earlier build may be a draft.
        """
        own = {cell.source.strip() for cell in submission.code}
        own |= {source.strip() for source in submission.modules.values()}

        def shared(release: Release) -> int:
            given = (*_given_cells(release), *release.checks, *release.modules.values())
            return len(own.intersection(map(str.strip, given)))

        got = max([self._today, *reversed(self._releases)], key=shared)
        return {
            name: source
            for name, source in got.modules.items()
            if name not in self._not_given and source != self._today.modules.get(name)
        }


def _given_cells(release: Release) -> tuple[str, ...]:
    return (*release.setup, *release.examples)


def _names_set_by(source: str) -> dict[str, set[str]]:
    """Map the lines of each statement in a cell to the names that they set."""
    lines = source.split("\n")
    found: dict[str, set[str]] = {}
    for node in statements(source):
        if isinstance(node, ast.stmt):
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            found.setdefault(text, set()).update(binds(node))
    return found
