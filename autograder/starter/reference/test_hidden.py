"""The checks that earn points. A docstring is the title that students read."""

import pytest
from hypothesis import given

from autograder.checks import assert_gradient, assert_matches, assert_well_behaved
from autograder.checks.strategies import built_with, generic

problems = built_with(lambda rng: (generic(rng, rng.integers(3, 7)), abs(generic(rng))))


@pytest.mark.points(3, exercise="penalty")
@given(problem=problems)
def test_values(student, reference, problem):
    """It is right on ordinary inputs."""
    assert_matches(student.penalty, reference.penalty, at=problem)


@pytest.mark.points(3, exercise="penalty_gradient")
@given(problem=problems)
def test_slope(student, reference, problem):
    """It agrees with finite differences of the penalty."""
    assert_gradient(student.penalty_gradient, of=reference.penalty, at=problem)


@pytest.mark.points(1, exercise=["penalty", "penalty_gradient"], edge=True)
@given(problem=problems)
def test_form(student, reference, exercise, problem):
    """It has the stated shape, and does not change w."""
    assert_well_behaved(getattr(student, exercise), getattr(reference, exercise), at=problem)
