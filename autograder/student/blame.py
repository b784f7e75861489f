"""Finds out whether a failed visible check is the fault of another exercise, or of none.

The grader swaps a broken helper for the solution's. A student has no solution, so here the helper
is named instead: any diagnosis of the function that calls it would be guesswork.
"""

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from autograder.submission.result import ExerciseResult, Finding

NOT_RUN = "not_run"  # the cause, when a cell has not been run since the kernel started
CHOSEN = "chosen"  # in place of a cause, when a multiple choice holds one of its options


def telling(result: ExerciseResult, message: str, cause: str | None = None) -> ExerciseResult:
    """The same verdict, with this message in place of its findings."""
    return replace(result, findings=(Finding(message, cause),))


def could_explain(helper: ExerciseResult, result: ExerciseResult) -> bool:
    """Whether a helper's failure can be the reason for its caller's.

    A helper that fails only an edge check is right on ordinary inputs, unless its shape is wrong.
    """
    if helper.passed:
        return False
    wrong_on_ordinary_inputs = not helper.checks[0].passed or helper.mistake == "shape"
    caller_fails_only_on_edges = bool(result.checks[0].passed)
    return wrong_on_ordinary_inputs or caller_fails_only_on_edges


@contextmanager
def called_on_copies(name: str, namespace: dict[str, Any]) -> Iterator[None]:
    """For a while, let the function of this name change only copies of its arguments."""
    function: Callable[..., Any] = namespace[name]

    @functools.wraps(function)
    def on_copies(*args: Any, **kwargs: Any) -> Any:
        return function(*map(_copied, args), **{key: _copied(each) for key, each in kwargs.items()})

    namespace[name] = on_copies
    try:
        yield
    finally:
        namespace[name] = function


def _copied(argument: Any) -> Any:
    try:
        return argument if callable(argument) else copy.deepcopy(argument)
    except TypeError:  # a generator or an open file, say
        return argument
