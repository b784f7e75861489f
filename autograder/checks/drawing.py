"""Building blocks for strategies in any subject. Authors import them from `strategies`."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import Generator

T = TypeVar("T")
Shape = tuple[int, int]
_SHAPES = [(6, 4), (1, 3), (4, 1), (3, 3), (2, 5), (1, 1), (20, 3)]
_MAX_TRIES = 10_000


def built_with(build: Callable[[Generator], T]) -> st.SearchStrategy[T]:
    """Draw whatever `build` makes from a seeded NumPy generator. It may return None to try again.

    >>> from hypothesis import find
    >>> matrices = built_with(lambda rng: generic(rng, 2, 3))
    >>> find(matrices, lambda matrix: True).shape
    (2, 3)
    """

    def first_usable(seed: bytes) -> T:
        rng = np.random.default_rng(list(seed))
        for _ in range(_MAX_TRIES):
            if (value := build(rng)) is not None:
                return value
        raise ValueError(f"{build.__name__} returned None {_MAX_TRIES:,} times in a row")

    return st.binary(min_size=8, max_size=8).map(first_usable)


def each(*cases: Any) -> Callable[[T], T]:
    """Run a check on every one of `cases`, as its argument `case`, so that a pattern can show.

    >>> @each(-1.5, 0.0, 2.0)
    ... def test_sizes_are_not_negative(case):
    ...     assert abs(case) >= 0
    >>> test_sizes_are_not_negative()
    """
    return cast("Callable[[T], T]", given(case=st.sampled_from(cases)))


def in_every_shape(problems: Callable[..., st.SearchStrategy[Any]]) -> Callable[[T], T]:
    """Hand a check `problems`: an ordinary one, and one of each shape where axes get confused.

    >>> def matrices(*, shape):
    ...     return built_with(lambda rng: generic(rng, *shape))
    >>> @in_every_shape(matrices)
    ... def test_shapes(problems):
    ...     print([matrix.shape for matrix in problems])
    >>> test_shapes()
    [(6, 4), (1, 3), (4, 1), (3, 3), (2, 5), (1, 1), (20, 3)]
    """
    shaped = st.tuples(*(problems(shape=shape) for shape in _SHAPES))
    return lambda test: settings(max_examples=1)(cast(Any, given(problems=shaped))(test))


def generic(rng: Generator, *shape: int, bound: float = 2.0) -> Any:
    """Draw numbers with two decimals, of both signs, away from 0. With no shape, a float.

    >>> X = generic(np.random.default_rng(0), 4, 3)
    >>> X.shape, bool(0.1 <= abs(X).min() and abs(X).max() <= 2)
    ((4, 3), True)
    """
    magnitudes = rng.uniform(bound / 20, bound, shape)
    values = np.round(magnitudes * rng.choice([-1, 1], shape), 2)
    return values if shape else float(values)


def sizes(rng: Generator) -> Shape:
    """Draw counts of rows and features that differ, so that a transposed matrix cannot fit.

    >>> rows, features = sizes(np.random.default_rng(0))
    >>> rows != features >= 3
    True
    """
    features = int(rng.integers(3, 6))
    return int(rng.choice([rows for rows in range(4, 10) if rows != features])), features
