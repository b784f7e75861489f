"""How the assertions call a function, whether it is a plain one or lives in a sandbox."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from autograder.values.compare import flatten

T = TypeVar("T")
Arguments = tuple[Any, ...]


class Watched:
    """A function that is called from afar, on copies of its arguments."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def raw(self, *args: Any, **kwargs: Any) -> Any:
        """The value just as it was returned."""
        raise NotImplementedError

    def changes(self, *args: Any) -> tuple[int, ...]:
        """The positions of the arguments that a call changes."""
        raise NotImplementedError

    def remember(self, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
        """`compute()`, which depends on this function and `at` alone, so it may be kept."""
        raise NotImplementedError


def arguments(at: Any) -> Arguments:
    if not isinstance(at, tuple):
        raise TypeError("`at` is the tuple of arguments: for one argument, write at=(x,)")
    return at


def returned(function: Callable[..., Any], at: Arguments) -> Any:
    if isinstance(function, Watched):
        return function.raw(*at)
    return function(*_copies(at))


def changed(function: Callable[..., Any], at: Arguments) -> tuple[int, ...]:
    if isinstance(function, Watched):
        return function.changes(*at)
    function(*(after := _copies(at)))
    return tuple(
        index
        for index, before in enumerate(at)
        if not np.array_equal(flatten(before), flatten(after[index]), equal_nan=True)
    )


def remembered(function: Any, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
    return function.remember(purpose, at, compute) if isinstance(function, Watched) else compute()


def _copies(at: Arguments) -> Arguments:
    return tuple(each if callable(each) else copy.deepcopy(each) for each in at)
