"""Assertions that compare a result with the solution's, or with a known value."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from autograder.checks.calling import (
    Arguments,
    Watched,
    arguments,
    as_returned,
    changed,
    reading_after,
    returned,
)
from autograder.checks.failures import ATOL, RTOL, Changed, Explained, Mismatch
from autograder.checks.freedom import UpTo, nearest_answer
from autograder.checks.leeway import leeway_within, note_leeway
from autograder.values.compare import agrees
from autograder.values.conversions import replayable
from autograder.values.handles import handle_of
from autograder.values.kinds.containers import InOrder
from autograder.values.readings import ARGUMENT, contents_of, is_network

# While a check is tried out: each comparison that it makes, as the failure that it would raise.
comparisons: ContextVar[list[Mismatch] | None] = ContextVar("comparisons", default=None)


def assert_matches(
    function: Any,
    expected: Any,
    *,
    at: Arguments | None = None,
    rtol: float = RTOL,
    atol: float = ATOL,
    exact_shape: bool = False,
    up_to: UpTo | None = None,
    in_place: int | None = None,
    key_order: bool = False,
) -> None:
    """`function(*at)` equals `expected`, which is a value or the function that gives it.

    Without `at`, the first argument is a value too, such as a student's variable. `up_to`
    names what may differ among right answers, such as "row order" or "relabelling". With
    `in_place`, what counts is not the result, but what the call leaves in that argument. With
    `key_order`, a dict must have its keys in the expected order.

    >>> assert_matches(lambda x: [x, 2 * x], [0.5, 1.0], at=(0.5,))
    >>> assert_matches([1, 1, 0], [0, 0, 1], up_to="relabelling")
    >>> assert_matches(list.sort, [1, 2], at=([2, 1],), in_place=0)
    >>> assert_matches({"b": 1, "a": 2}, {"b": 1, "a": 2}, key_order=True)
    >>> assert_matches(3_000_001, 3_000_000)
    Traceback (most recent call last):
    autograder.checks.failures.Mismatch: returned 3000001; expected: 3000000
    """
    if not (rtol >= 0 and atol >= 0):
        raise ValueError("rtol and atol cannot be negative")
    if at is None:
        if isinstance(expected, Watched) or in_place is not None:
            raise TypeError("give the functions their arguments, as in at=(x,)")
        # The solution's form would hide a wrong shape, and has no room for another order.
        got = as_returned(function) if exact_shape or up_to or key_order else function
        got, expected = replayable(got), replayable(expected)
    elif in_place is not None:
        got, expected = _left_in(in_place, function, expected, arguments(at), rtol, atol)
    else:
        at = arguments(at)
        expected = returned(expected, at) if callable(expected) else replayable(expected)
        got = returned(function, at)
    failure = Mismatch(got, expected, exact_shape, rtol, atol)
    if (noted := comparisons.get()) is not None:
        noted.append(failure)
    if up_to is not None:
        failure.align = partial(nearest_answer, up_to=up_to, rtol=rtol, atol=atol)
        failure.expected, failure.origin = failure.align(got, expected), "nearest right answer"
    if key_order:
        nearest = failure.align or (lambda got, right: right)
        failure.align = lambda got, right: _in_order(nearest(got, right))
        failure.expected = _in_order(failure.expected)
    if not agrees(got, failure.expected, rtol, atol, exact_shape=exact_shape):
        raise failure
    if at is not None and up_to is None and in_place is None:
        note_leeway(function, lambda: leeway_within(got, expected, rtol, atol))


def _in_order(expected: Any) -> Any:
    """Make the order count in the outermost dicts of a value, and in views of dicts."""
    if isinstance(expected, list | tuple):
        items = map(_in_order, expected)
        return list(items) if isinstance(expected, list) else tuple(items)
    return InOrder(expected) if isinstance(expected, dict) else expected


def _left_in(
    position: int, function: Any, expected: Any, at: Arguments, rtol: float, atol: float
) -> tuple[Any, Any]:
    """Return what a function leaves in one of its arguments, and what it should."""
    reading, before = ARGUMENT.format(position), contents_of(at[position])
    expected = reading_after(expected, at, reading) if callable(expected) else expected
    got = reading_after(function, at, reading)
    is_untouched = not handle_of(before) and agrees(got, before, 0, 0)
    if is_untouched and not agrees(before, expected, rtol, atol):
        what = "the network's weights" if is_network(at[position]) else f"argument {position + 1}"
        message = f"Your code does not change {what}. It should do so in place, and not in a copy."
        raise Explained(message, "not_in_place")
    return got, expected


def assert_unchanged(function: Callable[..., Any], *, at: Arguments) -> None:
    """`function(*at)` leaves its arguments as they were.

    >>> assert_unchanged(sorted, at=([2, 1],))
    >>> assert_unchanged(list.sort, at=([2, 1],))
    Traceback (most recent call last):
    autograder.checks.failures.Changed: changed its argument number 1
    """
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
    """`function(*at)` is right in value and in exact shape, and leaves its arguments as they were.

    >>> assert_well_behaved(sorted, [1, 2], at=([2, 1],))
    """
    at = arguments(at)
    assert_matches(function, expected, at=at, rtol=rtol, atol=atol, exact_shape=True)
    assert_unchanged(function, at=at)
