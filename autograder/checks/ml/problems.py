"""Strategies for problems of logistic regression and of the hinge loss."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from autograder.checks.drawing import Shape, built_with, generic, sizes
from autograder.values.compare import Vector

MarginProblem = tuple[Vector, float, Vector, Vector]


def logistic_problems(
    *, shape: Shape | None = None, largest_logit: float | None = None
) -> st.SearchStrategy[Any]:
    """Draw `(w, X, y)` with y in {0, 1} and |X @ w| <= 5, or else reaching `largest_logit`.

    >>> from hypothesis import find
    >>> w, X, y = find(logistic_problems(shape=(6, 4)), lambda problem: True)
    >>> w.shape, X.shape, sorted(set(y.tolist()))
    ((4,), (6, 4), [0.0, 1.0])
    """

    def build(rng: Generator) -> tuple[Vector, Vector, Vector] | None:
        rows, features = shape or sizes(rng)
        w, X = generic(rng, features, bound=1.5), generic(rng, rows, features)
        y = rng.integers(0, 2, rows).astype(float)
        largest = np.abs(X @ w).max()
        lacks_a_label = rows > 1 and y.min() == y.max()
        if lacks_a_label or not 1 <= largest <= 5:
            return None
        if largest_logit:
            w = np.trunc(w * largest_logit / largest)
        return (w, X, y) if np.abs(X @ w).max() <= (largest_logit or 5) else None

    return built_with(build)


def margin_problems(*, shape: Shape | None = None) -> st.SearchStrategy[Any]:
    """Draw `(w, b, X, y)` with y in {-1, +1}, and margins y (X @ w + b) clear of 0 and of 1.

    Some margin is below 1. With 3 rows or more, one is below 0, one between, and one above 1.

    >>> from hypothesis import find
    >>> w, b, X, y = find(margin_problems(), lambda problem: True)
    >>> margins = y * (X @ w + b)
    >>> bool(margins.min() < 0), bool(margins.max() > 1)
    (True, True)
    """

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = shape or sizes(rng)
        w, b = generic(rng, features, bound=1), generic(rng, bound=1)
        X, y = generic(rng, rows, features), rng.choice([-1.0, 1.0], rows)
        margins = y * (X @ w + b)
        zones = set(np.digitize(margins, [0, 1]))  # 0: misclassified, 1: in the margin, 2: beyond
        clear = min(np.abs(margins).min(), np.abs(margins - 1).min()) > 0.01
        has_every_case = len(zones) == 3 and y.min() < y.max()
        varied = has_every_case if rows >= 3 else zones != {2}
        return (w, b, X, y) if clear and varied and np.abs(margins).max() <= 5 else None

    return built_with(build)


def separated_problems() -> st.SearchStrategy[Any]:
    """Draw `(w, b, X, y)` with every margin above 1, so that the hinge loss is 0.

    >>> from hypothesis import find
    >>> w, b, X, y = find(separated_problems(), lambda problem: True)
    >>> bool((y * (X @ w + b) > 1).all())
    True
    """

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = sizes(rng)
        w, b, X = generic(rng, features), generic(rng), generic(rng, 4 * rows, features)
        X = X[np.abs(X @ w + b) > 1.05][:rows]
        return (w, b, X, np.sign(X @ w + b)) if len(X) == rows else None

    return built_with(build)


def kink_problems() -> st.SearchStrategy[Any]:
    """Draw `(w, b, X, y)` with one or two margins of exactly 1, and some below 1.

    Every number is a multiple of 1/4, so a margin is exactly 1 in any order of summation.

    >>> from hypothesis import find
    >>> w, b, X, y = find(kink_problems(), lambda problem: True)
    >>> 1 in y * (X @ w + b)
    True
    """

    def build(rng: Generator) -> MarginProblem | None:
        rows, features = sizes(rng)
        quarters = np.array([step / 4 for step in range(-8, 9) if step])
        w, b = rng.choice(quarters, features), float(rng.choice(quarters))
        X, y = rng.choice(quarters, (200, features)), rng.choice([-1.0, 1.0], 200)
        margins = y * (X @ w + b)
        on_kink = np.flatnonzero(margins == 1)[: rng.integers(1, 3)]
        off_kink = np.flatnonzero((margins != 1) & (np.abs(margins) <= 5))[: rows - len(on_kink)]
        chosen = rng.permutation(np.concatenate([on_kink, off_kink]))
        usable = len(on_kink) and (margins[off_kink] < 1).any()
        return (w, b, X[chosen], y[chosen]) if usable else None

    return built_with(build)
