"""Answers that are right up to signs, order or labels, and answers that are random."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from autograder.checks import assert_distribution, assert_matches
from autograder.checks.distributions import RISK, allowed_gap
from autograder.checks.failures import Mismatch

A = np.array([[1.0, -2.0, 0.5], [3.0, 0.0, -1.5], [-0.7, 4.0, 2.0], [3.0, 0.0, -1.5]])
CENTRES, LABELS = A[:3], np.array([0, 0, 1, 2, 2, 1])
MOVED = CENTRES[[2, 0, 1]], np.array([1, 1, 2, 0, 0, 2])
TABLE = pd.DataFrame({"city": ["Oslo", "Lima", "Pune"], "rain": [0.7, 0.1, 0.7]})
BY_CITY = TABLE.set_index("city")
SIGNS = np.array([1, -1, -1])
K_MEANS = ("row order", "relabelling")

# The freedom, the solution's result, another right one, and a wrong one.
CASES = {
    "one vector": ("sign", A[0], -A[0], A[0] * SIGNS),
    "columns": ("column signs", A, A * SIGNS, A * [[1], [-1], [1], [1]]),
    "rows": ("row signs", A.T, (A * SIGNS).T.tolist(), A.T[::-1]),
    "repeated rows": ("row order", A, A[[3, 2, 1, 0]] + 1e-9, A[[0, 0, 1, 2]]),
    "roots": ("row order", (1j, -1j, 2.0), [2, -1j, 1j], [2, 1j, 1j]),
    "large integers": ("row order", [10**6, 10**6 + 1], [10**6 + 1, 10**6], [10**6, 10**6]),
    "a chain of near rows": ("row order", [1.0, 1.00001], [1.000005, 0.999995], [0.999995] * 2),
    "no rows": ("row order", [], [], [1]),
    "words": ("row order", [("a", 1.5), ("b", 2)], [["b", 2], ["a", 1.5]], [("a", 2), ("b", 1.5)]),
    "a table": ("row order", TABLE, TABLE[::-1], TABLE.assign(rain=[0.1, 0.7, 0.7])),
    "its columns": ("column order", TABLE, TABLE[["rain", "city"]], TABLE[["rain", "rain"]]),
    "labelled rows": (
        "row order",
        BY_CITY,
        BY_CITY[::-1],
        BY_CITY.set_axis(BY_CITY.index[[1, 0, 2]]),
    ),
    "a Series": ("row order", BY_CITY.rain, BY_CITY.rain[::-1], BY_CITY.rain.to_numpy()),
    "merged groups": ("relabelling", LABELS, [7.0, 7, 3, 5, 5, 3], [0, 0, 1, 1, 1, 1]),
    "split groups": ("relabelling", LABELS, MOVED[1], [0, 3, 1, 2, 2, 1]),
    "tiny labels": ("relabelling", LABELS * 1.0, LABELS, np.array([0, 1, 2, 0, 1, 2]) * 1e-9),
    "named groups": ("relabelling", list("aab"), list("yyx"), list("yxx")),
    "k-means": (K_MEANS, (CENTRES, LABELS), MOVED, (MOVED[0], LABELS)),
    "PCA": (
        {"axes": "row signs", "scores": "column signs"},
        {"axes": A.T, "scores": 2 * A, "count": 3},
        {"axes": (A * SIGNS).T, "scores": 2 * A * SIGNS, "count": 3},
        {"axes": (A * SIGNS).T, "scores": 2 * A, "count": 3},
    ),
    "eigenpairs": (
        ("row order", "column order and column signs"),
        (A[0], A),
        (A[0, ::-1], (A * SIGNS)[:, ::-1]),
        (A[0], A[:, ::-1]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_stated_freedom_is_allowed(name):
    up_to, expected, right, wrong = CASES[name]
    assert_matches(right, expected, up_to=up_to)
    for other in (wrong, None, "text", np.full((2, 2), np.nan), {"a": 1}, (1, 2), TABLE.T):
        with pytest.raises(Mismatch):
            assert_matches(other, expected, up_to=up_to)


def test_the_diagnosis_is_shown_the_nearest_right_answer():
    with pytest.raises(Mismatch) as failure:
        assert_matches((1.1 * MOVED[0], MOVED[1]), (CENTRES, LABELS), up_to=K_MEANS)
    np.testing.assert_equal(failure.value.expected, MOVED)


@pytest.mark.parametrize(
    ("up_to", "expected", "words"),
    [
        ("signs", A, "Use one of"),
        ("row order and column signs", A, "for one axis"),
        ("row order", (CENTRES, LABELS), "for each part"),
        (K_MEANS, A, "does not name the parts"),
        (("row order", "row order"), (A, CENTRES), "as many vectors"),
        ("row signs", ["a", "b"], "needs numbers"),
        ("relabelling", [0.5, 1.5], "whole numbers or text"),
    ],
)
def test_a_freedom_that_does_not_fit_the_result_is_the_authors_error(up_to, expected, words):
    with pytest.raises(ValueError, match=words):
        assert_matches(expected, expected, up_to=up_to)


def dropout(x, p, rng):
    return x * (rng.random(x.shape) >= p) / (1 - p)


X = np.linspace(0.5, 2, 2000).round(1)


def test_any_right_way_to_draw_passes():
    def by_choice(x, p, rng):
        return rng.choice([0, 1 / (1 - p)], x.shape, p=[p, 1 - p]).astype("f4") * x

    for seed in range(3):
        rng = np.random.default_rng(seed)
        assert_distribution(by_choice, dropout, at=(X, 0.3, rng))
        assert_distribution(lambda rng: rng.random(5000) < 0.2, stats.bernoulli(0.2), at=(rng,))
        assert_distribution(lambda rng: rng.normal(size=5000), stats.Normal(), at=(rng,))


WRONG = {
    "not rescaled": (lambda x, p, rng: x * (rng.random(x.shape) >= p), dropout),
    "keeps with p": (lambda x, p, rng: x * (rng.random(x.shape) < p) / (1 - p), dropout),
    "drops nothing": (lambda x, p, rng: x, dropout),
    "nan": (lambda x, p, rng: x * np.nan, dropout),
    "uniform for normal": (lambda x, p, rng: rng.uniform(-1.73, 1.73, 2000), stats.norm()),
    "a fifth too wide": (lambda x, p, rng: rng.normal(0, 1.2e-8, 2000), stats.norm(0, 1e-8)),
    "just past its bounds": (lambda x, p, rng: rng.uniform(0, 1.01, 2000), stats.uniform()),
    "None": (lambda x, p, rng: None, stats.norm()),
}


@pytest.mark.parametrize("name", WRONG)
def test_another_distribution_fails(name):
    with pytest.raises(AssertionError):
        assert_distribution(*WRONG[name], at=(X, 0.3, np.random.default_rng(0)))


@pytest.mark.parametrize("size", [100, 20_000])
def test_the_allowed_gap_holds_the_risk_by_the_exact_law_of_that_gap(size):
    assert 0 < 2 * stats.ksone.sf(allowed_gap(size), size) < RISK / 2


def test_a_seed_in_place_of_a_generator_is_the_authors_error():
    def seeded(seed):
        return np.random.default_rng(seed).normal(size=4000)

    with pytest.raises(ValueError, match="same result every time"):
        assert_distribution(seeded, seeded, at=(1,))


def test_a_list_in_another_order_is_still_judged_as_a_list():
    assert_matches(iter([2, 1]), [1, 2], up_to="row order")
    assert_matches(iter([1, 0]), [0, 1], up_to="relabelling")
    with pytest.raises(AssertionError):
        assert_matches([3_000_001, 0.5], [0.5, 3_000_000], up_to="row order")
