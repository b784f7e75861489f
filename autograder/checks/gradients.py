"""Gradient checks by central differences."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments, called, remembered, returned
from autograder.checks.failures import ATOL, RTOL, Mismatch, Unusable
from autograder.checks.leeway import leeway_within, note_leeway
from autograder.values.compare import (
    Positions,
    Vector,
    agrees,
    as_numbers,
    flatten,
    moved,
    parameters,
    precision,
    unflatten,
)

# The largest uncertainty at which an example still counts, as a share of the largest slope.
_WORST_USABLE = 1e-3
_WORST_USABLE_IN_FLOAT32 = 2e-2  # tensors keep their dtype, so their differences are coarser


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
    is_coarse = precision(parameters(at, wrt)) > sys.float_info.epsilon
    worst_usable = _WORST_USABLE_IN_FLOAT32 if is_coarse else _WORST_USABLE
    # Near a kink the estimate is poor, and where the loss is flat a zero gradient would pass.
    if not tolerance < worst_usable * scale:
        raise Unusable
    expected = unflatten(slope, parameters(at, wrt))
    got = returned(function, at)
    if not agrees(got, expected, 0, tolerance):
        raise Mismatch(got, expected, rtol=0, atol=tolerance, origin="measured slope")
    note_leeway(function, lambda: leeway_within(got, expected, 0, tolerance))


def differences(loss: Callable[..., Any], at: Arguments, wrt: Positions) -> tuple[Vector, float]:
    """Return the slope along each coordinate, and an estimate of the largest error in it."""
    point, epsilon = flatten(parameters(at, wrt)), precision(parameters(at, wrt))
    steps = epsilon ** (1 / 3) * np.maximum(1, np.abs(point))  # balance rounding and truncation

    def height(index: int, step: float) -> float:
        there = point.copy()
        there[index] += step
        return total(called(loss, moved(at, wrt, there)))

    middle = height(0, 0.0)
    slope, error = np.empty(point.size), np.empty(point.size)
    for index, step in enumerate(steps):
        up, down = height(index, step), height(index, -step)
        far_up, far_down = height(index, 2 * step), height(index, -2 * step)
        slope[index] = (up - down) / (2 * step)
        truncation = abs(slope[index] - (far_up - far_down) / (4 * step))
        # The fourth difference: about 0 on a smooth curve, and the jump in slope at a kink.
        kink = abs(far_up - 4 * up + 6 * middle - 4 * down + far_down) / step
        error[index] = 4 * (truncation + kink + epsilon * abs(middle) / step)
    return slope, float(error.max())


def total(loss: Any) -> float:
    """Return a loss as a float, or the sum of its entries. Anything but real numbers is refused."""
    numbers = as_numbers(loss)
    if numbers is None:
        return float(np.sum(loss))  # raises, with the blame on the call that gave this
    return float(numbers.sum(dtype=float))
