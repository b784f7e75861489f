import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from autograder.checks import (
    assert_descends,
    assert_gradient,
    assert_matches,
    assert_row_order_ignored,
    assert_subgradient,
    assert_subgradient_inequality,
    assert_unchanged,
)
from autograder.checks.failures import Unusable
from autograder.checks.gradients import _nearest_shares
from autograder.checks.strategies import (
    kink_problems,
    logistic_problems,
    margin_problems,
    separated_problems,
)

few = settings(max_examples=25)
V = np.array([1.0, -2.0, 3.0])


def hinge(w, b, X, y):
    return np.maximum(0, 1 - y * (X @ w + b)).mean()


def slopes(share):
    def subgradient(w, b, X, y):
        pull = -y * np.heaviside(1 - y * (X @ w + b), share) / len(y)
        return pull @ X, pull.sum()

    return subgradient


@pytest.mark.parametrize("value", [list(V), tuple(V), V.astype("f4"), V.astype(int), V[:, None]])
def test_only_values_count(value):
    assert_matches(lambda: value, V, at=())


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "None"),
        ("1", "text"),
        (V[:2], r"shape \(2,\)"),
        (V * np.nan, "nan"),
        (V + 1e-3, "1.001"),
    ],
)
def test_a_mismatch_says_whether_it_is_of_type_shape_or_value(value, words):
    with pytest.raises(AssertionError, match=words):
        assert_matches(lambda: value, V, at=())


def test_only_nan_matches_nan():
    assert_matches(lambda: np.nan, np.nan, at=())
    for value in (0.0, np.inf, None):
        with pytest.raises(AssertionError):
            assert_matches(lambda value=value: value, np.nan, at=())


def test_a_changed_argument_is_found():
    assert_unchanged(np.sort, at=(V,))
    with pytest.raises(AssertionError, match="argument number 1"):
        assert_unchanged(lambda v: v.sort(), at=(V,))


@pytest.mark.parametrize(
    ("loss", "gradient", "point"),
    [
        (lambda x: x**3, lambda x, k: k * 3 * x**2, 1e4),
        (lambda v: v @ v, lambda v, k: k * 2 * v, V),
        (lambda p: p[0] @ V * p[1], lambda p, k: (V * p[1], k * p[0] @ V), (V, 2.0)),
        (
            lambda p: p["a"] @ V * p["b"],
            lambda p, k: {"b": p["a"] @ V, "a": k * V * p["b"]},
            {"a": V, "b": 2.0},
        ),
    ],
)
def test_a_gradient_passes_and_one_a_thousandth_off_does_not(loss, gradient, point):
    assert_gradient(lambda p: gradient(p, 1), of=loss, at=(point,))
    with pytest.raises(AssertionError):
        assert_gradient(lambda p: gradient(p, 1.001), of=loss, at=(point,))


@pytest.mark.parametrize("loss", [np.square, lambda x: max(x, 0)], ids=["flat", "kink"])
def test_a_point_that_cannot_tell_right_from_wrong_is_dropped(loss):
    with pytest.raises(Unusable):
        assert_gradient(lambda x: 0.0, of=loss, at=(0.0,))


@few
@given(kink_problems(), st.floats(0, 1))
def test_every_true_subgradient_passes_at_a_kink(problem, share):
    w, b, X, y = problem
    rows = np.flatnonzero(y * (X @ w + b) == 1)
    spans = [(-y[row] * X[row] / len(y), -y[row] / len(y)) for row in rows]
    assert spans
    assert_subgradient(slopes(share), at=problem, base=slopes(0)(*problem), spans=spans)
    assert_subgradient_inequality(slopes(share), of=hinge, at=problem, wrt=(0, 1))


def test_a_point_within_the_interval_of_each_coordinate_is_not_enough():
    with pytest.raises(AssertionError):
        assert_subgradient(lambda: [1.0, 0.0], at=(), base=np.zeros(2), spans=[np.ones(2)])


@few
@given(margin_problems())
def test_the_properties_hold_for_a_true_slope_and_not_for_its_negative(problem):
    def uphill(*at):
        return tuple(-part for part in slopes(0)(*at))

    assert_row_order_ignored(hinge, at=problem)
    assert_descends(loss=hinge, gradient=slopes(0), at=problem, wrt=(0, 1))
    with pytest.raises(AssertionError):
        assert_descends(loss=hinge, gradient=uphill, at=problem, wrt=(0, 1))
    with pytest.raises(AssertionError):
        assert_subgradient_inequality(uphill, of=hinge, at=problem, wrt=(0, 1))


@few
@given(logistic_problems(), separated_problems())
def test_problems_are_what_their_names_say(logistic, separated):
    w, X, y = logistic
    assert 1 <= np.abs(X @ w).max() <= 5
    assert len(y) != len(w) >= 3
    assert w.all()
    assert hinge(*separated) == 0


@pytest.mark.parametrize("count", [1, 2, 5])
def test_any_shares_of_the_spans_give_a_subgradient_and_no_more_than_all_does(count):
    rng = np.random.default_rng(count)
    base, spans = rng.normal(size=3), rng.uniform(0.5, 2, (count, 3))
    for shares in rng.choice([0, 0.01, 0.5, 0.99, 1], (30, count)):
        assert_subgradient(lambda s: base + s @ spans, at=(shares,), base=base, spans=spans)
    for shares in (np.full(count, 1.01), np.full(count, -0.01)):
        with pytest.raises(AssertionError):
            assert_subgradient(lambda s: base + s @ spans, at=(shares,), base=base, spans=spans)


def test_the_nearest_subgradient_is_as_near_as_scipy_finds():
    rng = np.random.default_rng(0)
    for _ in range(200):
        columns, offset = rng.normal(size=(3, rng.integers(1, 5))), rng.normal(size=3)
        shares = _nearest_shares(columns, offset)
        best = lsq_linear(columns, offset, (0, 1), method="bvls").x
        assert (np.abs(shares - 0.5) <= 0.5 + 1e-12).all()
        assert np.allclose(columns @ shares, columns @ best)
