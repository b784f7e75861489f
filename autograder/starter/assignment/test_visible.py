"""The checks that check("name") runs. They earn no points: hidden checks follow."""

import numpy as np
import pytest
from hypothesis import given

from autograder.checks import assert_gradient, assert_matches
from autograder.checks.strategies import built_with, generic


@pytest.mark.visible("penalty")
def test_worked_example(student):
    """It gives the value of the worked example."""
    assert_matches(student.penalty, 2.5, at=(np.array([3.0, 4.0]), 0.1))


@pytest.mark.visible("penalty_gradient")
@given(w=built_with(lambda rng: generic(rng, 3)))
def test_slope_of_own_penalty(student, w):
    """It is the slope of your own penalty."""
    assert_gradient(student.penalty_gradient, of=student.penalty, at=(w, 0.3))
