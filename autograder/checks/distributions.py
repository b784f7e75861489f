"""Judges random output by its distribution, with a known and tiny risk of failing a right answer.

All the numbers that a function returns, over as many calls as it takes, form one sample. For each
threshold t, the share of the sample up to t is compared with the share that is due. If the numbers
are independent, then by the inequality of Dvoretzky, Kiefer and Wolfowitz the largest gap exceeds
d with a probability of at most 2e exp(-2 n d^2). That holds for every n and every distribution,
discrete ones too; the factor e lets each entry have a distribution of its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, arguments, called, remembered
from autograder.checks.failures import ATOL, RTOL
from autograder.values.compare import Vector, conform, describe, flatten
from autograder.values.consumables import reseeded

RISK = 1e-9  # of one assertion failing a right answer, so 1,000 of them stay below one in a million
DRAWS = 20_000
MAX_CALLS = 1000
_SOLUTION_DRAWS_MORE = 10  # times as many: its sample is drawn once, for the whole class
Shares = Callable[[Vector], Any]  # for each threshold, the share of values up to it


def assert_distribution(
    function: Callable[..., Any], expected: Any, *, at: Arguments, draws: int = DRAWS
) -> None:
    """The numbers that `function(*at)` returns are distributed as `expected` says.

    `expected` is a distribution of `scipy.stats`, or a function that is right. `function` is
    called until it has given `draws` numbers, each time with another generator in place of any in
    `at`. The numbers must be meant to be independent; only their distribution is judged.

    >>> from scipy.stats import norm
    >>> def weights(rows, rng):
    ...     return rng.normal(0, rows**-0.5, (rows, 50))
    >>> assert_distribution(weights, norm(0, 0.1), at=(100, np.random.default_rng(0)))
    """
    at = arguments(at)
    if draws < 100:
        raise ValueError("draws must be at least 100")
    if hasattr(type(expected), "cdf"):
        sample = _sample(function, at, draws)
        _require_within(sample, *expected.support())
        shares: Shares = expected.cdf
        allowed = allowed_gap(sample.size)
        mean = expected.mean()
        deviation = expected.std() if hasattr(expected, "std") else expected.standard_deviation()
    elif callable(expected):
        form, model = remembered(
            expected, ("sample", draws), at, lambda: _model(expected, at, draws)
        )
        sample = _sample(function, at, draws, form)
        shares = _shares_in(model)
        allowed = allowed_gap(sample.size) + allowed_gap(model.size)
        mean, deviation = model.mean(), model.std()
    else:
        raise TypeError(
            "`expected` is a function, or a distribution such as scipy.stats.norm(0, 1)"
        )
    which, found, due = _largest_gap(sample, shares)
    if abs(found - due) > allowed:
        raise AssertionError(
            f"Of {sample.size:,} of your values, {found:.1%} are {which}, where "
            f"{due:.1%} should be. They have a mean of {sample.mean():.3g} and a standard "
            f"deviation of {sample.std():.3g}, where {mean:.3g} and {deviation:.3g} are due."
        )


def allowed_gap(size: int) -> float:
    """Return the gap that chance exceeds with half of `RISK`, since there may be two samples."""
    return math.sqrt(math.log(2 * math.e / (RISK / 2)) / (2 * size))


def _sample(function: Callable[..., Any], at: Arguments, draws: int, form: Any = None) -> Vector:
    """Return the numbers of enough calls, sorted. Each result must have this form, if given."""
    results: list[Vector] = []
    size = 0
    while size < draws:
        if len(results) == MAX_CALLS:
            raise AssertionError(
                f"{MAX_CALLS:,} calls gave only {size:,} numbers, and {draws:,} are needed."
            )
        result = called(function, reseeded(at, len(results)))
        numbers = flatten(result if form is None else conform(result, form))
        if not numbers.size or not np.isfinite(numbers).all():
            raise AssertionError(f"It returns {describe(result)}, where finite numbers are due.")
        results.append(numbers)
        size += numbers.size
    return np.sort(np.concatenate(results))


def _model(right: Callable[..., Any], at: Arguments, draws: int) -> tuple[Any, Vector]:
    """Return one result of a right function, and a large sorted sample of its numbers."""
    first = called(right, reseeded(at, -1))
    size = flatten(first).size
    if size * MAX_CALLS < draws:
        raise ValueError(
            f"a result has {size} numbers, too few for {draws:,} draws in {MAX_CALLS:,} calls. "
            "Use a larger input, or fewer draws"
        )
    count = max(2, math.ceil(_SOLUTION_DRAWS_MORE * draws / size))
    results = [flatten(called(right, reseeded(at, -2 - call))) for call in range(count)]
    if all(np.array_equal(each, results[0]) for each in results):
        raise ValueError(
            "the expected function gives the same result every time. Hand it a "
            "np.random.Generator in place of a seed, or use assert_matches"
        )
    return first, np.sort(np.concatenate(results))


def _shares_in(sample: Vector) -> Shares:
    return lambda thresholds: np.searchsorted(sample, thresholds, side="right") / sample.size


def _rounding(values: Any) -> Any:
    """Return how far a value may be off: x / 0.8 and x * 1.25 are the same outcome."""
    return RTOL * np.abs(values) + ATOL * min(1.0, float(np.abs(values).max())) + 1e-300


def _require_within(sample: Vector, lowest: float, highest: float) -> None:
    slack = _rounding(sample)
    for value in sample[(sample + slack < lowest) | (sample - slack > highest)][:1]:
        raise AssertionError(
            f"It returns {value:.6g}, and all values must lie from {lowest:.6g} to {highest:.6g}."
        )


def _largest_gap(sample: Vector, shares: Shares) -> tuple[str, float, float]:
    """Say for which values two distributions differ most, and return their share in each."""
    slack, steps = _rounding(sample), np.arange(sample.size + 1) / sample.size
    just_above, just_below = sample + slack, sample - slack
    due_above, due_below = shares(just_above), shares(just_below)
    surplus, shortfall = steps[1:] - due_above, due_below - steps[:-1]
    high, low = int(surplus.argmax()), int(shortfall.argmax())
    if surplus[high] >= shortfall[low]:
        return f"at most {sample[high]:.4g}", steps[high + 1], due_above[high]
    return f"below {sample[low]:.4g}", steps[low], due_below[low]
