"""Auto-graded numerical exercises. Students need `check`; authors need `autograder.checks`."""

import sys

__all__ = ["check"]


def check(exercise: str) -> None:
    """Run the visible checks on the function of this name, as the caller has defined it."""
    from autograder.student.check import check_in_notebook  # brings pytest and NumPy

    check_in_notebook(exercise, sys._getframe(1).f_globals)
