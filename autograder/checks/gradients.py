"""Gradient checks: by central differences where a loss is smooth, and by convexity at its kinks.

The differences come with an estimate of their own error, which widens the tolerance. An example
where that error is too large tells nothing, and is dropped.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograder.checks.calling import (
    Arguments,
    arguments,
    called,
    reading_after,
    remembered,
    returned,
)
from autograder.checks.failures import ATOL, RTOL, Explained, Mismatch, Unusable
from autograder.checks.leeway import leeway_within, note_leeway
from autograder.values.compare import (
    Misshapen,
    Positions,
    Vector,
    agrees,
    as_numbers,
    conform,
    flatten,
    moved,
    near,
    parameters,
    precision,
    unflatten,
)
from autograder.values.readings import GRADIENT

# The largest uncertainty at which an example still counts, as a share of the largest slope.
_WORST_USABLE = 1e-3
_WORST_USABLE_IN_FLOAT32 = 2e-2  # tensors keep their dtype, so their differences are coarser


def assert_gradient(
    function: Callable[..., Any],
    *,
    of: Callable[..., Any],
    at: Arguments,
    wrt: Positions = 0,
    autograd: bool = False,
) -> None:
    """`function(*at)` is the gradient of `of` with respect to the arguments at positions `wrt`.

    If `of` returns an array, this is the gradient of its sum: an elementwise derivative. With
    `autograd`, `function` is itself a loss, whose gradient PyTorch finds by a backward pass.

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
    got = _by_autograd(function, at, wrt) if autograd else returned(function, at)
    if not agrees(got, expected, 0, tolerance):
        raise Mismatch(got, expected, rtol=0, atol=tolerance, origin="measured slope")
    if not autograd:
        note_leeway(function, lambda: leeway_within(got, expected, 0, tolerance))


def _by_autograd(loss: Callable[..., Any], at: Arguments, wrt: Positions) -> Any:
    positions = (wrt,) if isinstance(wrt, int) else wrt
    tracked = list(at)
    for position in positions:
        if not hasattr(at[position], "requires_grad_"):
            raise TypeError("with autograd=True, `wrt` must name PyTorch tensors")
        tracked[position] = at[position].detach().clone().requires_grad_()
    slopes = reading_after(loss, tuple(tracked), GRADIENT.format(" ".join(map(str, positions))))
    if not (isinstance(slopes, tuple) and slopes):
        raise Explained(
            "No gradient flows back from your result, so it cannot train a network. Keep to "
            "operations on tensors: .item(), .detach(), .numpy() and torch.tensor() cut the graph.",
            "no_graph",
        )
    return slopes[0] if isinstance(wrt, int) else slopes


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


# Convex losses with kinks, where finite differences would reject right answers.


_ROUNDING = 1e-12
_KINK = (
    "kink",
    "Your result is right wherever the loss is smooth, but at a kink it is no subgradient. "
    "You may count a term on its kink fully, partly or not at all, but it must count "
    "the same in every part of the result.",
)


def assert_subgradient(
    function: Callable[..., Any], *, at: Arguments, base: Any, spans: Sequence[Any]
) -> None:
    """`function(*at)` equals `base + sum(a[i] * spans[i])` for some `a` with entries in [0, 1].

    At 0, any slope from -1 to 1 is a subgradient of the absolute value:

    >>> assert_subgradient(np.sign, at=(0.0,), base=-1.0, spans=[2.0])
    """
    got = returned(function, arguments(at))
    origin = flatten(base)
    base = unflatten(origin, base)  # as floats, even if the author wrote 0
    target = _as_vector(got, base)
    columns = np.array([flatten(conform(span, base)) for span in spans]).reshape(-1, origin.size).T
    ends = (origin, origin + columns.sum(axis=1))  # what `<` and `<=` give
    nearest = next((each for each in ends if near(target, each, RTOL, ATOL).all()), None)
    if nearest is not None:
        note_leeway(function, partial(leeway_within, target, nearest, RTOL, ATOL))
        return
    nearest = origin + columns @ _nearest_shares(columns, target - origin)
    if not near(target, nearest, RTOL, ATOL).all():
        expected = unflatten(nearest, base)
        cause = _KINK if len(spans) else None
        raise Mismatch(got, expected, origin="nearest true subgradient", cause=cause)


def assert_subgradient_inequality(
    function: Callable[..., Any], *, of: Callable[..., Any], at: Arguments, wrt: Positions = 0
) -> None:
    """The plane through `at` with slope `function(*at)` stays below the convex loss `of`.

    >>> assert_subgradient_inequality(np.sign, of=abs, at=(0.25,))
    """
    at = arguments(at)
    point = flatten(parameters(at, wrt))
    steps = np.vstack([sign * np.eye(point.size) for sign in (0.5, -0.5)])

    def rises() -> Any:
        heights = [total(called(of, moved(at, wrt, point + step))) for step in steps]
        return np.array(heights) - total(called(of, at))

    rise = remembered(of, ("rises", wrt), at, rises)
    slope = conform(called(function, at), unflatten(point, parameters(at, wrt)))
    promised = steps @ flatten(slope)
    worst = int(np.argmax(promised - rise))
    if not promised[worst] <= rise[worst] + ATOL + RTOL * abs(rise[worst]):
        raise AssertionError(
            f"For the step {steps[worst]}, your slope promises a change of at least "
            f"{promised[worst]:.6g} in the loss, but the loss changes by {rise[worst]:.6g}."
        )
    # A step has the length 0.5, so a promise moves by half as much as the slope.
    note_leeway(function, lambda: np.min(rise + ATOL + RTOL * np.abs(rise) - promised))


def _nearest_shares(columns: Any, offset: Vector) -> Any:
    """Return the shares of the columns, each from 0 to 1, whose sum is nearest to `offset`."""
    offset = np.clip(offset, -1e100, 1e100)
    unbounded = np.linalg.lstsq(columns, offset)[0]
    shares = np.clip(unbounded, 0, 1)
    free = np.abs(unbounded - shares) <= _ROUNDING
    if free.all():
        return shares
    # Hold the others at their bounds. That is the best there is if none of them pulls inwards.
    rest = offset - columns[:, ~free] @ shares[~free]
    shares[free] = np.linalg.lstsq(columns[:, free], rest)[0]
    pull = columns.T @ (offset - columns @ shares)
    if np.where(free, np.abs(shares - 0.5) <= 0.5, pull * (shares - 0.5) >= 0).all():
        return shares
    from scipy.optimize import lsq_linear  # slow to import, and seldom needed

    return lsq_linear(columns, offset, (0, 1), method="bvls").x


def _as_vector(got: Any, like: Any) -> Vector:
    """Return the numbers of a result, which must be finite and have the form of `like`."""
    try:
        vector = flatten(conform(got, like))
    except Misshapen:
        raise Mismatch(got, like) from None
    if not np.isfinite(vector).all():
        raise Mismatch(got, like)
    return vector
