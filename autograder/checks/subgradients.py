"""Checks for convex losses with kinks, where finite differences would reject right answers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments, called, remembered, returned
from autograder.checks.failures import ATOL, RTOL, Mismatch
from autograder.checks.gradients import total
from autograder.checks.leeway import leeway_within, note_leeway
from autograder.values.compare import (
    Misshapen,
    Positions,
    Vector,
    conform,
    flatten,
    moved,
    near,
    parameters,
    unflatten,
)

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
    if (np.abs(unbounded - 0.5) <= 0.5 + _ROUNDING).all():
        return np.clip(unbounded, 0, 1)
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
