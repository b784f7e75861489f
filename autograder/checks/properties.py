"""Properties that many losses and optimisers share."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments
from autograder.checks.compare import assert_matches
from autograder.checks.failures import ATOL, RTOL, LossPaths, Mismatch, Path, Unusable
from autograder.values.compare import Positions, agrees, conform, flatten, moved, parameters

_STEP_LENGTHS = (1e-2, 1e-4)  # the second is for where the first meets a bend
_DOWNHILL_SHARE = 0.1


def assert_descends(
    *, loss: Callable[..., Any], gradient: Callable[..., Any], at: Arguments, wrt: Positions = 0
) -> None:
    """Small steps against `gradient(*at)` lower `loss`. Either may be the student's.

    The steps lean far to the side, since a step straight down forgives almost any wrong slope.
    """
    at = arguments(at)
    start = parameters(at, wrt)
    point, slope = flatten(start), flatten(conform(gradient(*at), start))
    length = float(np.linalg.norm(slope))
    if length < 1000 * ATOL:
        raise Unusable
    uphill = slope / length
    before = loss(*at)
    for axis, sign in product((0, -1), (1, -1)):
        sideways = np.eye(1, point.size, axis % point.size)[0] - uphill[axis] * uphill
        direction = sign * sideways - _DOWNHILL_SHARE * uphill
        heights = (loss(*moved(at, wrt, point + step * direction)) for step in _STEP_LENGTHS)
        if not any(after < before for after in heights):
            raise AssertionError(f"A small step along {direction.round(3)} should lower the loss.")


def assert_row_order_ignored(
    function: Callable[..., Any], *, at: Arguments, rows: tuple[int, ...] = (-2, -1)
) -> None:
    """The result stays the same when the arguments at positions `rows` are reordered together."""
    reordered = list(arguments(at))
    for index in rows:
        reordered[index] = np.roll(at[index], 1, axis=0)
    other, value = function(*reordered), function(*at)
    if not agrees(other, value, RTOL, ATOL):
        raise AssertionError(f"With the last row moved to the top, the result becomes {other}.")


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
    """

    def path(optimiser: Callable[..., Any]) -> Path:
        counts = list(range(1, 9))
        changed = list(at)
        heights = []
        for changed[steps] in counts:
            heights.append(float(loss(optimiser(*changed))))
        return counts, heights

    def paths() -> LossPaths:
        return path(function), path(expected)

    try:
        assert_matches(function, expected, at=at)
    except Mismatch as mismatch:
        mismatch.paths = paths
        raise
