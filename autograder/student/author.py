"""`check("name")` in the author's own notebook, where it runs the hidden checks.

The answer is what the kernel has under that name. The checks and the solution are the notebook's,
with each of their cells as it was last run, or else as it is saved.
"""

import shutil
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from autograder.assignment.generated import read_source
from autograder.assignment.lesson import Lesson, lesson_from_source
from autograder.assignment.source_cells import BEGIN, AuthorCell
from autograder.assignment.working import working_folder
from autograder.engines.checks.loading import load_suite
from autograder.reports.terminal import finding_text
from autograder.runtime.calls import in_process
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.source.cells import outline
from autograder.submission.result import ExerciseResult
from autograder.suite.reference import load_reference

_IN_HIDDEN_CELLS = ("mark.points(", "@mistake(", "@alternative(")


def report(exercise: str, namespace: dict[str, Any], folder: Path) -> str:
    """Say what an answer earns, and what its student would read. `folder` is the notebook's."""
    result = _assess(exercise, namespace, folder)
    lines = [f"{exercise}: earns {result.score:g} of {result.max_score:g} in the hidden checks"]
    lines += [textwrap.indent(finding_text(each), "    ") for each in result.findings]
    return "\n".join(lines)


def _assess(exercise: str, namespace: dict[str, Any], folder: Path) -> ExerciseResult:
    with (
        _draft(folder, namespace.get("_ih", [])) as lesson,
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        suite = load_suite(lesson.narrowed_to(exercise), load_reference(lesson.secret), {})
        return suite.assess(exercise, in_process(Functions(namespace)))


@contextmanager
def _draft(folder: Path, history: list[str]) -> Iterator[Lesson]:
    """Load the assignment into folders of its own, since a class may be being graded."""
    course = load_course(folder.parents[1])
    cells = _as_run(read_source(course, folder.name), history)
    name = f".{folder.name}~draft"
    try:
        yield lesson_from_source(course, folder.name, cells, name)
    finally:
        public = course.root / "assignments" / name
        for each in (working_folder(public), public, course.root / "reference" / name):
            shutil.rmtree(each, ignore_errors=True)


def _as_run(saved: list[AuthorCell], history: list[str]) -> list[AuthorCell]:
    """Put each solution or hidden cell that has run in the place of the one most like it."""
    cells = saved.copy()
    settled: set[str] = set()  # names whose last definition has been met
    for count, source in reversed(list(enumerate(map(str.rstrip, history)))):
        is_hidden = any(text in source for text in _IN_HIDDEN_CELLS)
        names = outline(source).defines
        is_latest = names and settled.isdisjoint(names)
        if not (is_hidden or BEGIN in source):
            continue
        settled |= names
        if not is_latest or any(each.source == source for each in saved):
            continue
        shared = {
            index: len(names & outline(each.source).defines)
            for index, each in enumerate(saved)
            if each.is_code and (each.tag == "hidden" if is_hidden else BEGIN in each.source)
        }
        unsaved = AuthorCell(True, source, {"tags": ["hidden"] * is_hidden}, f"In[{count}]", 0, 1)
        if any(shared.values()):
            index = max(shared, key=shared.__getitem__)
            cells[index] = replace(unsaved, metadata=saved[index].metadata)
        else:
            cells.insert(len(saved), unsaved)
    return cells
