"""Finds where each exercise lies in a submission, since later cells may change a right answer.

Students go on to add a column to a table, or use a function's name for its result. This goes by
the text of the cells alone. Each place is a count of planned cells, from the top.
"""

import re
from collections.abc import Collection, Sequence

from autograder.course.cells import Cell
from autograder.course.submission import Submission
from autograder.execution.plan import Given, Origin, plan_cells


class Stretches:
    """The places of the exercises in one submission."""

    def __init__(
        self,
        submission: Submission,
        given: Given,
        exercises: Sequence[str],
        variables: Collection[str],
    ) -> None:
        self._submission = submission
        self._given = given
        self._exercises = list(exercises)
        self._variables = variables

    def as_checked(self, name: str) -> int | None:
        """Count the cells that run before an exercise's `check`.

        This is None unless a later cell of the student's may change what that check saw.
        """
        if (check := self._check_of(name)) is None:
            return None
        count = self._count_before(check + 1)
        so_far = self._exercises[: self._exercises.index(name) + 1]
        planned = plan_cells(self._submission, self._given)[count:]
        for cell in (Cell("code", each.source, 0) for each in planned if _may_change(each.origin)):
            is_mentioned = name in self._variables and re.search(rf"\b{name}\b", cell.source)
            if is_mentioned or any(_binds(cell, each) for each in so_far):
                return count
        return None

    def end_of(self, name: str) -> int | None:
        """Count the cells up to the end of an exercise. This is None if it shares its cell.

        It ends at its `check`, or at a second try below that. With no check, it ends where the
        next exercise starts.
        """
        code = self._submission.code
        later = self._exercises[self._exercises.index(name) + 1 :]
        tries = [index for index, cell in enumerate(code) if cell.defines(name)]
        if not tries:
            return None
        below = range(tries[0], len(code))
        following = next((n for n in below if any(map(code[n].defines, later))), len(code))
        if following == tries[0]:
            return None
        if (check := self._check_of(name)) is None:
            return self._count_before(following)
        return self._count_before(max([check, *(n for n in tries if n < following)]) + 1)

    def _check_of(self, name: str) -> int | None:
        """Find the first code cell that checks an exercise, once something has defined it."""
        checks_it = re.compile(rf"""\bcheck\(\s*["']{name}["']""")
        is_defined = False
        for index, cell in enumerate(self._submission.code):
            is_defined = is_defined or _binds(cell, name)
            if is_defined and checks_it.search(cell.source):
                return index
        return None

    def _count_before(self, index: int) -> int:
        """Turn an index among all code cells into one among those that are run."""
        return sum(not self._given.is_check(cell.source) for cell in self._submission.code[:index])


def _binds(cell: Cell, name: str) -> bool:
    return cell.defines(name) or cell.imports(name)


def _may_change(origin: Origin) -> bool:
    return origin in (Origin.STUDENT, Origin.EDITED_SETUP)
