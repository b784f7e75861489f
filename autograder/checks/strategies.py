"""Hypothesis strategies for generic, well-conditioned problems, and for their edge cases.

Hypothesis's own arrays favour zeros and repeats, where many wrong answers look right. These draw
a seed instead, and build short decimals from it, which a student can read in the feedback.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import Generator

from autograder.values.compare import Vector

__all__ = [
    "built_with",
    "each",
    "generic",
    "in_every_shape",
    "kink_problems",
    "logistic_problems",
    "margin_problems",
    "separated_problems",
    "sizes",
]

T = TypeVar("T")
Shape = tuple[int, int]
_SHAPES = [(6, 4), (1, 3), (4, 1), (3, 3), (2, 5), (1, 1), (20, 3)]
MarginProblem = tuple[Vector, float, Vector, Vector]


def built_with(build: Callable[[Generator], T]) -> st.SearchStrategy[T]:
    """Whatever `build` makes from a seeded NumPy generator. It may return None to try again."""

    def first_usable(seed: bytes) -> T:
        rng = np.random.default_rng(list(seed))
        for _ in range(10_000):
            if (value := build(rng)) is not None:
                return value
        raise ValueError(f"{build.__name__} returned None 10,000 times in a row")

    return st.binary(min_size=8, max_size=8).map(first_usable)


def each(*cases: Any) -> Callable[[T], T]:
    """Run a check on every one of `cases`, as its argument `case`, so that a pattern can show."""
    return cast("Callable[[T], T]", given(case=st.sampled_from(cases)))


def in_every_shape(problems: Callable[..., st.SearchStrategy[Any]]) -> Callable[[T], T]:
    """Hand a check `problems`: an ordinary one, and one of each shape where axes get confused."""
    shaped = st.tuples(*(problems(shape=shape) for shape in _SHAPES))
    return lambda test: settings(max_examples=1)(cast(Any, given(problems=shaped))(test))


def generic(rng: Generator, *shape: int, bound: float = 2.0) -> Any:
    """Numbers with two decimals, of both signs, away from 0. With no shape, a float."""
    values = np.round(rng.uniform(bound / 20, bound, shape) * rng.choice([-1, 1], shape), 2)
    return values if shape else float(values)


def sizes(rng: Generator) -> Shape:
    """Rows and features: at least 3 features, and never as many as rows."""
    features = int(rng.integers(3, 6))
    return int(rng.choice([rows for rows in range(4, 10) if rows != features])), features


def logistic_problems(
    *, shape: Shape | None = None, largest_logit: float | None = None
) -> st.SearchStrategy[Any]:
    """`(w, X, y)` with y in {0, 1} and |X @ w| <= 5, or else reaching `largest_logit`."""

    def build(rng: Generator) -> tuple[Vector, Vector, Vector] | None:
        rows, features = shape or sizes(rng)
        w, X = generic(rng, features, bound=1.5), generic(rng, rows, features)
        y = rng.integers(0, 2, rows).astype(float)
        reach = np.abs(X @ w).max()
        if not 1 <= reach <= 5 or (rows > 1 and y.min() == y.max()):
            return None
        if largest_logit:
            w = np.trunc(w * largest_logit / reach)
        return (w, X, y) if np.abs(X @ w).max() <= (largest_logit or 5) else None

    return built_with(build)


def margin_problems(*, shape: Shape | None = None) -> st.SearchStrategy[Any]:
    """`(w, b, X, y)` with y in {-1, +1}, and margins y (X @ w + b) clear of 0 and of 1.

    Some margin is below 1. With 3 rows or more, one is below 0, one between, and one above 1.
    """

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = shape or sizes(rng)
        w, b = generic(rng, features, bound=1), generic(rng, bound=1)
        X, y = generic(rng, rows, features), rng.choice([-1.0, 1.0], rows)
        margins = y * (X @ w + b)
        zones = set(np.digitize(margins, [0, 1]))
        clear = min(np.abs(margins).min(), np.abs(margins - 1).min()) > 0.01
        varied = len(zones) == 3 and y.min() < y.max() if rows >= 3 else zones != {2}
        return (w, b, X, y) if clear and varied and np.abs(margins).max() <= 5 else None

    return built_with(build)


def separated_problems() -> st.SearchStrategy[Any]:
    """`(w, b, X, y)` with every margin above 1."""

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = sizes(rng)
        w, b, X = generic(rng, features), generic(rng), generic(rng, 4 * rows, features)
        X = X[np.abs(X @ w + b) > 1.05][:rows]
        return (w, b, X, np.sign(X @ w + b)) if len(X) == rows else None

    return built_with(build)


def kink_problems() -> st.SearchStrategy[Any]:
    """`(w, b, X, y)` with one or two margins of exactly 1, and some below 1.

    Every number is a multiple of 1/4, so a margin is exactly 1 in any order of summation.
    """

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = sizes(rng)
        quarters = np.array([step / 4 for step in range(-8, 9) if step])
        w, b = rng.choice(quarters, features), float(rng.choice(quarters))
        X, y = rng.choice(quarters, (200, features)), rng.choice([-1.0, 1.0], 200)
        margins = y * (X @ w + b)
        on = np.flatnonzero(margins == 1)[: rng.integers(1, 3)]
        off = np.flatnonzero((margins != 1) & (np.abs(margins) <= 5))[: rows - len(on)]
        chosen = rng.permutation(np.concatenate([on, off]))
        return (w, b, X[chosen], y[chosen]) if len(on) and (margins[off] < 1).any() else None

    return built_with(build)
