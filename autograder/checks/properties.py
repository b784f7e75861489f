"""Properties that many losses and optimisers share."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments, called, is_solution
from autograder.checks.compare import assert_matches
from autograder.checks.failures import ATOL, RTOL, LossPaths, Mismatch, Path, Unusable
from autograder.checks.gradients import total
from autograder.checks.leeway import leeway_within, note_leeway
from autograder.values.compare import (
    Positions,
    Vector,
    agrees,
    conform,
    flatten,
    moved,
    parameters,
    unflatten,
)
from autograder.values.printing import shown

_STEP_LENGTHS = (1e-2, 1e-4)  # the second is for where the first meets a bend
_DOWNHILL_SHARE = 0.1
_DIRECTION_DIGITS = 6
_LEAST_STEEPNESS = 1000 * ATOL


def assert_descends(
    *, loss: Callable[..., Any], gradient: Callable[..., Any], at: Arguments, wrt: Positions = 0
) -> None:
    """Small steps against `gradient(*at)` lower `loss`. Either may be the student's.

    The steps lean far to the side, since a step straight down forgives almost any wrong slope.

    >>> w = np.array([1.0, -2.0])
    >>> assert_descends(loss=lambda w: w @ w, gradient=lambda w: 2 * w, at=(w,))
    """
    at = arguments(at)
    start = parameters(at, wrt)
    point = flatten(start)
    slope = flatten(conform(called(gradient, at), unflatten(point, start)))
    steepness = float(np.linalg.norm(slope))
    if steepness < _LEAST_STEEPNESS:
        raise Unusable
    uphill = slope / steepness
    if is_solution(loss):
        # Right answers differ in their last digits. Without those, they all take the same steps.
        note_leeway(gradient, partial(_leeway_of_direction, uphill, steepness))
        uphill = uphill.round(_DIRECTION_DIGITS)
    before = called(loss, at)
    heights = []

    def is_lower(there: Arguments) -> Any:
        heights.append(called(loss, there))
        return heights[-1] < before

    for axis, sign in product((0, -1), (1, -1)):
        along_axis = np.zeros(point.size)
        along_axis[axis] = 1
        sideways = along_axis - uphill[axis] * uphill  # at a right angle to the slope
        direction = sign * sideways - _DOWNHILL_SHARE * uphill
        steps = (moved(at, wrt, point + length * direction) for length in _STEP_LENGTHS)
        if not any(map(is_lower, steps)):
            raise AssertionError(f"A small step along {direction.round(3)} should lower the loss.")
    if all(isinstance(each, float) for each in (before, *heights)):
        # Both sides of a comparison may move, so each gets less than half of the smallest gap.
        note_leeway(loss, lambda: np.abs(np.array(heights) - before).min() / 4, 1 + len(heights))


def _leeway_of_direction(uphill: Vector, steepness: float) -> float:
    """Return how far each entry of a slope may move, and leave its rounded direction as it is."""
    rounded_by = np.abs(uphill - uphill.round(_DIRECTION_DIGITS))
    room = 0.5 * 10.0**-_DIRECTION_DIGITS - rounded_by.max()
    # A direction moves by at most twice the slope's move, relative to the slope's length.
    length = min(room * steepness / 2, steepness - _LEAST_STEEPNESS)
    return float(length / np.sqrt(uphill.size)) / 2


def assert_row_order_ignored(
    function: Callable[..., Any], *, at: Arguments, rows: tuple[int, ...] = (-2, -1)
) -> None:
    """The result stays the same when the arguments at positions `rows` are reordered together.

    >>> X, y = np.array([[1.0, 2.0], [3.0, 5.0]]), np.array([1.0, -1.0])
    >>> assert_row_order_ignored(lambda X, y: y @ X, at=(X, y))
    """
    at = arguments(at)
    reordered = list(at)
    for index in rows:
        reordered[index] = _last_row_first(at[index])
    other, value = called(function, tuple(reordered)), called(function, at)
    if not agrees(other, value, RTOL, ATOL):
        raise AssertionError(
            f"With the last row moved to the top, the result becomes {shown(other)}."
        )
    note_leeway(function, lambda: leeway_within(other, value, RTOL, ATOL) / 2, calls=2)


def _last_row_first(table: Any) -> Any:
    order = np.arange(np.shape(table)[0]) - 1
    if isinstance(table, list | tuple):
        return np.asarray(table)[order]
    return getattr(table, "iloc", table)[order]


def assert_same_descent(
    function: Callable[..., Any],
    expected: Callable[..., Any],
    *,
    at: Arguments,
    loss: Callable[[Any], Any],
    steps: int = -1,
) -> None:
    """`assert_matches` for an optimiser whose argument at position `steps` counts its steps.

    On failure the feedback draws `loss` of each one's result after 1 to 8 steps.

    >>> def halve(w, steps):
    ...     return w / 2**steps
    >>> assert_same_descent(halve, lambda w, steps: w * 0.5**steps, at=(8.0, 3), loss=abs)
    """

    def path(optimiser: Callable[..., Any]) -> Path:
        counts = list(range(1, 9))
        shortened = list(at)
        heights = []
        for count in counts:
            shortened[steps] = count
            heights.append(total(loss(called(optimiser, tuple(shortened)))))
        return counts, heights

    def paths() -> LossPaths:
        return path(function), path(expected)

    try:
        assert_matches(function, expected, at=at)
    except Mismatch as mismatch:
        mismatch.paths = paths
        raise
