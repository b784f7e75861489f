"""How far a reply could be from the solution's, and still pass the assertion that it went into.

An assertion notes this in a check's dry run on the solution. It does so only for a call that
it made itself, so that the check's own code cannot have seen the reply. suite/baseline.py then
spares right answers the running of the check. Too little leeway costs only time, but too much
would pass a wrong answer, so each assertion gives a part of what it could.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.checks.calling import Watched

Form = tuple[Any, ...]


def note_leeway(function: Any, measure: Callable[[], float], calls: int = 1) -> None:
    """Note that each number in the function's latest replies could be off by `measure()`."""
    if isinstance(function, Watched):
        function.note_leeway(measure, calls)


def leeway_within(got: Any, expected: Any, rtol: float, atol: float) -> float:
    """Return half of what is left of a tolerance, or 0 unless both are floats in the same form."""
    (form, ours), (right_form, right) = floats_in(got), floats_in(expected)
    if not ours or form != right_form:
        return 0.0
    numbers, wanted = joined(ours), joined(right)
    with np.errstate(all="ignore"):
        return float(np.min(atol + rtol * np.abs(wanted) - np.abs(numbers - wanted))) / 2


def floats_in(value: Any) -> tuple[Form, tuple[Any, ...]]:
    """Return the form and the parts of a float, an array of doubles, or a tuple of those.

    Any other value has no parts.
    """
    is_tuple = type(value) is tuple
    parts = value if is_tuple else (value,)
    form: list[Any] = [is_tuple]
    for part in parts:
        if type(part) in (float, np.float64):
            form.append(None)
        elif type(part) is np.ndarray and part.dtype == np.float64 and part.size:
            form.append(part.shape)
        else:
            return (), ()
    return tuple(form), parts


def joined(parts: Any) -> Any:
    """Return the numbers of these parts as one vector."""
    return np.concatenate(parts, axis=None)
