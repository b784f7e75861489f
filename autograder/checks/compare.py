"""A function against the reference, or against a known value."""

from collections.abc import Callable
from typing import Any

from autograder.checks.calling import Arguments, arguments, changed, returned
from autograder.checks.failures import ATOL, RTOL, Changed, Mismatch
from autograder.values.compare import agrees


def assert_matches(
    function: Callable[..., Any],
    expected: Any,
    *,
    at: Arguments,
    rtol: float = RTOL,
    atol: float = ATOL,
    exact_shape: bool = False,
) -> None:
    """`function(*at)` equals `expected`, which is a value or the function that gives it."""
    at = arguments(at)
    if not (rtol >= 0 and atol >= 0):
        raise ValueError("rtol and atol cannot be negative")
    if callable(expected):
        expected = returned(expected, at)
    got = returned(function, at)
    if not agrees(got, expected, rtol, atol, exact_shape=exact_shape):
        raise Mismatch(got, expected, exact_shape, rtol, atol)


def assert_unchanged(function: Callable[..., Any], *, at: Arguments) -> None:
    """`function(*at)` leaves its arguments as they were."""
    if positions := changed(function, arguments(at)):
        raise Changed(positions)


def assert_well_behaved(
    function: Callable[..., Any],
    expected: Any,
    *,
    at: Arguments,
    rtol: float = RTOL,
    atol: float = ATOL,
) -> None:
    """The right value in exactly the right shape, with the arguments left as they were."""
    assert_matches(function, expected, at=at, rtol=rtol, atol=atol, exact_shape=True)
    assert_unchanged(function, at=at)
