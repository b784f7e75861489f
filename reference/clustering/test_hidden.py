import numpy as np
import pytest
from hypothesis import example, given, settings

from autograder.checks import assert_matches, assert_unchanged, assert_well_behaved
from autograder.checks.strategies import built_with, each, generic

ANY_ORDER = ("row order", "relabelling")
# The border between the two groups creeps along these points, one round after another.
CREEPING = (np.round(1.13 ** np.arange(30.0), 2)[:, None], 2)


def points_and_centres(rng):
    """Three sizes that all differ, so that no confusion of axes goes unseen."""
    centres, features = rng.permutation([2, 3, 4])[:2]
    return generic(rng, rng.integers(5, 9), features), generic(rng, centres, features)


def loose_groups(rng):
    """Points in no order, from groups that overlap a little. Their many decimals avoid ties."""
    k, features = int(rng.integers(2, 5)), rng.integers(2, 4)
    middles = generic(rng, k, features, bound=4)
    X = np.repeat(middles, 6, axis=0) + rng.normal(size=(6 * k, features))
    return rng.permutation(X).round(4), k


@pytest.mark.points(2, exercise=["spread", "scaled", "unscaled_winner", "varieties"])
def test_value(student, reference, exercise):
    """It has the right value."""
    assert_matches(getattr(student, exercise), getattr(reference, exercise))


@pytest.mark.points(3, exercise=["squared_distances", "inertia"])
@given(problem=built_with(points_and_centres))
def test_ordinary_inputs(student, reference, exercise, problem):
    """It is right on ordinary inputs."""
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=problem)


@pytest.mark.points(1, exercise=["squared_distances", "inertia"], edge=True)
@each((1, 3, 2), (4, 1, 2), (4, 2, 1), (3, 3, 3), (1, 1, 1))
def test_shapes(student, reference, exercise, case):
    """It is right for one point, centre or feature, and changes no argument."""
    points, centres, features = case
    rng = np.random.default_rng(case)
    at = generic(rng, points, features), generic(rng, centres, features)
    assert_well_behaved(getattr(student, exercise), getattr(reference, exercise), at=at)


@pytest.mark.points(5, exercise="k_means")
@given(problem=built_with(loose_groups))
@example(problem=CREEPING)
def test_groups(student, reference, problem):
    """It ends at the right centres and labels, in any order."""
    assert_matches(student.k_means, reference.k_means, at=problem, up_to=ANY_ORDER)


@pytest.mark.points(1, exercise="k_means", edge=True)
@settings(max_examples=3)
@given(problem=built_with(loose_groups))
def test_points_stay(student, problem):
    """It does not change X."""
    assert_unchanged(student.k_means, at=problem)


@pytest.mark.points(3, exercise="draw_elbow")
@settings(max_examples=3)
@given(problem=built_with(loose_groups))
def test_line(student, reference, problem):
    """The line shows the inertia for each k from 1 to largest_k."""
    X, k = problem
    theirs, ours = (each.draw_elbow(X, k + 1).get_lines()[0] for each in (student, reference))
    assert_matches(theirs.get_xydata(), ours.get_xydata())


@pytest.mark.points(1, exercise="draw_elbow", edge=True)
def test_labels(student):
    """Both axes have a label."""
    axes = student.draw_elbow(*CREEPING)
    assert axes.get_xlabel() and axes.get_ylabel(), "Give both axes a label."
