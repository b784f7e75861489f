"""The checks that `check` runs. They earn no points."""

import numpy as np
import pandas as pd
import pytest

from autograder.checks import assert_matches, assert_well_behaved
from autograder.checks.strategies import each

APPLES = pd.read_csv("apples.csv", index_col="apple")
LINE = np.array([[0.0], [1.0], [7.0]])


@pytest.mark.visible("spread")
def test_spread(student):
    """It is a Series, by which each column's variance can be brought to 1."""
    spread = student.spread
    assert isinstance(spread, pd.Series), "It should be a pandas Series."
    assert list(spread.index) == list(APPLES), "Its labels should be the names of the columns."
    variances = np.var((APPLES / spread).to_numpy(), axis=0)
    assert np.allclose(variances, 1), f"Divided by it, the columns have variances {variances}."


@pytest.mark.visible("scaled")
def test_scaled(student):
    """It has the labels of apples, and each column has mean 0 and variance 1."""
    scaled = student.scaled
    assert isinstance(scaled, pd.DataFrame), "It should be a pandas DataFrame."
    assert scaled.index.equals(APPLES.index), "Its rows should have the apples' labels."
    assert list(scaled) == list(APPLES), "Its columns should be those of apples."
    assert np.allclose(scaled.mean(), 0), f"The means are {scaled.mean().to_numpy()}."
    assert np.allclose(scaled.var(ddof=0), 1), f"The variances are {scaled.var(ddof=0).to_numpy()}."


@pytest.mark.visible("squared_distances")
@each(
    ([[1, 2], [4, 4], [0, 0]], [[4, 6], [1, 1]], [[25, 1], [4, 18], [52, 2]]),
    ([[0], [1], [7]], [[0], [5]], [[0, 25], [1, 16], [49, 4]]),
    ([[1, 0, 2]], [[1, 1, 1], [0, 0, 0]], [[2, 5]]),
)
def test_squared_distances(student, case):
    """It is right on small examples, with a row for each point and a column for each centre."""
    X, centres, distances = (np.array(part, dtype=float) for part in case)
    assert_well_behaved(student.squared_distances, distances, at=(X, centres))


@pytest.mark.visible("inertia")
@each(([[0], [5]], 5.0), ([[2]], 30.0), ([[-1], [4]], 14.0))
def test_inertia(student, case):
    """It is right for the points 0, 1 and 7."""
    centres, expected = case
    assert_matches(student.inertia, expected, at=(LINE, np.array(centres, dtype=float)))


@pytest.mark.visible("k_means")
def test_k_means(student):
    """It goes on until no label changes. Here that takes more than one round."""
    X = np.array([[0.0, 1], [9.5, 1], [11, 1], [12, 2], [13, 0], [20, 1]])
    expected = (np.array([[0, 1], [13.1, 1]]), np.array([0, 1, 1, 1, 1, 1]))
    assert_matches(student.k_means, expected, at=(X, 2), up_to=("row order", "relabelling"))


@pytest.mark.visible("draw_elbow")
def test_draw_elbow(student):
    """It draws the inertia for k = 1, 2 and 3, and labels the axes."""
    axes = student.draw_elbow(np.array([[0.0], [2.0], [10.0]]), 3)
    line = axes.get_lines()[0]
    assert_matches(line.get_xdata(), [1.0, 2.0, 3.0])
    assert_matches(line.get_ydata(), [56.0, 2.0, 0.0])
    assert axes.get_xlabel() and axes.get_ylabel(), "Give both axes a label."


@pytest.mark.visible("varieties")
def test_varieties(student):
    """It is one of the plotted values of k. You learn whether it is right after you submit."""
    assert student.varieties in range(1, 8), "It should be a whole number from 1 to 7."
