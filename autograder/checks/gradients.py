"""Gradient checks by central differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments, called, remembered, returned
from autograder.checks.failures import ATOL, RTOL, Mismatch, Unusable
from autograder.values.compare import (
    Positions,
    Vector,
    agrees,
    flatten,
    moved,
    parameters,
    unflatten,
)

_EPSILON = float(np.finfo(float).eps)
_STEP = _EPSILON ** (1 / 3)  # balances rounding against truncation
_WORST_USABLE = 1e-3  # of the largest slope


def assert_gradient(
    function: Callable[..., Any], *, of: Callable[..., Any], at: Arguments, wrt: Positions = 0
) -> None:
    """`function(*at)` is the gradient of `of` with respect to the arguments at positions `wrt`.

    If `of` returns an array, this is the gradient of its sum: an elementwise derivative.

    >>> w = np.array([1.0, -2.0])
    >>> assert_gradient(lambda w: 2 * w, of=lambda w: w @ w, at=(w,))
    >>> assert_gradient(lambda w: w, of=lambda w: w @ w, at=(w,))
    Traceback (most recent call last):
    autograder.checks.failures.Mismatch: returned [1, -2]; measured slope: [2, -4]
    """
    at = arguments(at)
    slope, error = remembered(of, ("slope", wrt), at, lambda: differences(of, at, wrt))
    scale = np.abs(slope).max()
    tolerance = error + ATOL + RTOL * scale
    # Near a kink the estimate is poor, and where the loss is flat a zero gradient would pass.
    if not tolerance < _WORST_USABLE * scale:
        raise Unusable
    expected = unflatten(slope, parameters(at, wrt))
    got = returned(function, at)
    if not agrees(got, expected, 0, tolerance):
        raise Mismatch(got, expected, rtol=0, atol=tolerance, origin="measured slope")


def differences(loss: Callable[..., Any], at: Arguments, wrt: Positions) -> tuple[Vector, float]:
    """The slope along each coordinate, and an estimate of the largest error in it."""
    point = flatten(parameters(at, wrt))

    def height(index: int, step: float) -> float:
        there = point.copy()
        there[index] += step
        return float(np.sum(called(loss, moved(at, wrt, there))))

    middle = height(0, 0.0)
    slope, error = np.empty(point.size), np.empty(point.size)
    for index, step in enumerate(_STEP * np.maximum(1, np.abs(point))):
        up, down = height(index, step), height(index, -step)
        far_up, far_down = height(index, 2 * step), height(index, -2 * step)
        slope[index] = (up - down) / (2 * step)
        truncation = abs(slope[index] - (far_up - far_down) / (4 * step))
        # The fourth difference: about 0 on a smooth curve, and the jump in slope at a kink.
        kink = abs(far_up - 4 * up + 6 * middle - 4 * down + far_down) / step
        error[index] = 4 * (truncation + kink + _EPSILON * abs(middle) / step)
    return slope, float(error.max())
