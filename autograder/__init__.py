"""Auto-graded notebook exercises. Students need `check`, and authors `autograder.checks`."""

import sys

__all__ = ["check"]


def check(exercise: str) -> None:
    """Run the visible checks of one exercise, and show what is wrong with it.

    The exercise is looked up by name among the caller's own definitions. The checks are those of
    `test_visible.py` in the current folder, or beside the calling script. They earn no points.
    In an author's source notebook, it runs the hidden checks.

    In the folder of the assignment that `autograder init` writes:

    >>> def penalty(w, strength):
    ...     return strength * (w @ w)
    >>> check("penalty")
    penalty: passes
    These are the visible checks. After you submit, hidden checks follow.
    """
    from autograder.student.check import check_in_session  # brings pytest and NumPy

    check_in_session(exercise, sys._getframe(1).f_globals)


if "ipykernel" in sys.modules:  # a student's notebook is importing `check`
    from autograder.student.kernel import (
        StatementLog,
        go_on_past_stubs,
        kernel_shell,
        set_up_for_author,
    )

    go_on_past_stubs()
    if _shell := kernel_shell():
        StatementLog.of(_shell)
        set_up_for_author(_shell)
