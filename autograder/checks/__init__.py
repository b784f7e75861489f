"""What authors call in their checks. docs/api.md describes each name."""

from autograder.checks import strategies
from autograder.checks.answers import alternative, mistake
from autograder.checks.compare import assert_matches, assert_unchanged, assert_well_behaved
from autograder.checks.distributions import assert_distribution
from autograder.checks.formulas import formula
from autograder.checks.gradients import (
    assert_gradient,
    assert_subgradient,
    assert_subgradient_inequality,
)
from autograder.checks.ml.held_out import assert_score, assert_split
from autograder.checks.plots import assert_bars, assert_histogram, assert_points
from autograder.checks.properties import (
    assert_descends,
    assert_row_order_ignored,
    assert_same_descent,
)

__all__ = [
    "alternative",
    "assert_bars",
    "assert_descends",
    "assert_distribution",
    "assert_gradient",
    "assert_histogram",
    "assert_matches",
    "assert_points",
    "assert_row_order_ignored",
    "assert_same_descent",
    "assert_score",
    "assert_split",
    "assert_subgradient",
    "assert_subgradient_inequality",
    "assert_unchanged",
    "assert_well_behaved",
    "formula",
    "mistake",
    "strategies",
]
