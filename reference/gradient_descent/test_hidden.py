"""Each exercise is worth 4: its values 2, a property 1, and its stated edge cases 1 together."""

import numpy as np
import pytest
from hypothesis import example, given, settings

from autograder.checks import (
    assert_descends,
    assert_gradient,
    assert_matches,
    assert_row_order_ignored,
    assert_same_descent,
    assert_subgradient,
    assert_subgradient_inequality,
    assert_unchanged,
    assert_well_behaved,
    formula,
)
from autograder.checks.strategies import (
    built_with,
    generic,
    in_every_shape,
    kink_problems,
    logistic_problems,
    margin_problems,
    separated_problems,
    sizes,
)

points = pytest.mark.points
few = settings(max_examples=6)

# An epsilon inside a logarithm is right enough on ordinary inputs. It costs at the extremes.
EPSILON_SLACK = {"rtol": 5e-4, "atol": 2e-5}
WITHIN_A_MILLIONTH = {"rtol": 0, "atol": 1e-6}

logits = built_with(lambda rng: generic(rng, rng.integers(3, 8), bound=5))


def one_logit(logit, label):
    return np.array([logit, 0.0, 0.0]), np.ones((2, 3)), np.full(2, float(label))


def far_out(test):
    """Confident answers, right and wrong, alone and among others."""
    for logit in (1000.0, -1000.0, 100.0, -100.0, 30.0, -30.0):
        for label in (0, 1):
            test = example(problem=one_logit(logit, label))(test)
    mixed = logistic_problems(largest_logit=1000) | logistic_problems(largest_logit=60)
    return few(given(problem=mixed)(test))


def assert_unchanged_if_it_runs(function, at):
    """For inputs where a failure to run is charged by another check."""
    try:
        function.raw(*at)
    except AssertionError:
        return
    assert_unchanged(function, at=at)


def descent_problem(rng):
    """The loss (w - centre) A (w - centre) / 2. A couples the coordinates, so their order shows."""
    features = sizes(rng)[1]
    root = generic(rng, features, features, bound=0.8)
    A = np.round(root @ root.T + np.eye(features) / 2, 1)
    lowest, highest = np.linalg.eigvalsh(A)[[0, -1]]
    rate = round(rng.uniform(0.2, 0.9) / highest, 3)
    if lowest > 0.2:
        return A, generic(rng, features), generic(rng, features), rate, int(rng.integers(2, 6))


def bowl(A, centre):
    slope = formula("lambda w: A @ (w - centre)", A=A, centre=centre)
    return slope, lambda w: (w - centre) @ A @ (w - centre) / 2


descents = built_with(descent_problem)


@points(2, exercise="sigmoid")
@given(z=logits)
@example(z=np.array([-5.0, -1.0, 0.0, 1.0, 5.0]))
def test_sigmoid_values(student, reference, z):
    """It is right on arrays of floats."""
    assert_matches(student.sigmoid, reference.sigmoid, at=(z,), **WITHIN_A_MILLIONTH)


@points(1, exercise="sigmoid")
@few
@given(z=logits)
def test_sigmoid_shape_of_curve(student, z):
    """It rises, and sigmoid(-z) is 1 - sigmoid(z)."""
    z = np.unique(z)
    mirrored, values = student.sigmoid(-z), student.sigmoid(z)
    assert np.all(np.diff(values) > 0), "The values do not rise."
    assert np.allclose(values + mirrored, 1, atol=2e-6), "The curve is not symmetric."


@points(0.25, exercise="sigmoid", edge=True)
@few
@given(z=built_with(lambda rng: generic(rng, 4, bound=1000)))
@example(z=np.array([-1000.0, -40.0, 40.0, 1000.0]))
@example(z=np.array([-20.0, -13.0, -9.0, -6.0, 6.0, 9.0, 13.0, 20.0]))
def test_sigmoid_extremes(student, reference, z):
    """It is within 1e-6 for z up to ±1000."""
    assert_matches(student.sigmoid, reference.sigmoid, at=(z,), **WITHIN_A_MILLIONTH)


@points(0.25, exercise="sigmoid", edge=True)
@few
@given(z=built_with(lambda rng: generic(rng, bound=5)))
@example(z=0.0)
@example(z=1000.0)
@example(z=-1000.0)
def test_sigmoid_of_a_float(student, reference, z):
    """It takes a single float, and returns one."""
    if abs(z) > 5 and not right_at(student, np.array([z, z, z])):
        return  # charged already, with the extremes
    assert_matches(student.sigmoid, reference.sigmoid, at=(z,), exact_shape=True)


def right_at(student, z):
    try:
        return np.allclose(student.sigmoid(z), z > 0, rtol=0, atol=1e-6)
    except AssertionError:
        return False


@points(0.25, exercise="sigmoid", edge=True)
@few
@given(z=built_with(lambda rng: rng.integers(-5, 6, rng.integers(3, 7))))
@example(z=np.array([-2, 0, 3]))
def test_sigmoid_of_integers(student, reference, z):
    """It takes an array of integers."""
    assert_matches(student.sigmoid, reference.sigmoid, at=(z,))


@points(0.25, exercise="sigmoid", edge=True)
@settings(max_examples=1)
@given(values=built_with(lambda rng: generic(rng, 12, bound=5)))
def test_sigmoid_keeps_form(student, reference, values):
    """It keeps any shape, and does not change its argument."""
    for shape in [(3,), (1,), (2, 3), (4, 1), (1, 2), (2, 2, 3)]:
        assert_well_behaved(student.sigmoid, reference.sigmoid, at=(np.resize(values, shape),))
    for z in (np.array([-1000.0, 1000.0]), np.array([-2, 3])):
        assert_unchanged_if_it_runs(student.sigmoid, (z,))


@points(2, exercise="bce_loss")
@given(problem=logistic_problems())
def test_bce_loss_values(student, reference, problem):
    """It is the mean cross-entropy on ordinary inputs."""
    assert_matches(student.bce_loss, reference.bce_loss, at=problem, **EPSILON_SLACK)


@points(1, exercise="bce_loss")
@few
@given(problem=logistic_problems())
def test_bce_loss_properties(student, reference, problem):
    """It ignores the order of the rows, and falls as the weights improve."""
    assert_row_order_ignored(student.bce_loss, at=problem)
    assert_descends(loss=student.bce_loss, gradient=reference.bce_gradient, at=problem)


@points(2, exercise="bce_gradient")
@given(problem=logistic_problems())
def test_bce_gradient_is_the_slope(student, reference, problem):
    """It agrees with finite differences of the loss."""
    assert_gradient(student.bce_gradient, of=reference.bce_loss, at=problem)


@points(1, exercise="bce_gradient")
@few
@given(problem=logistic_problems())
def test_bce_gradient_properties(student, reference, problem):
    """It ignores the order of the rows, and a small step against it lowers the loss."""
    assert_row_order_ignored(student.bce_gradient, at=problem)
    assert_descends(loss=reference.bce_loss, gradient=student.bce_gradient, at=problem)


@points(0.75, exercise=["bce_loss", "bce_gradient"], edge=True)
@far_out
def test_bce_extremes(student, reference, exercise, problem):
    """It is finite and right for logits up to ±1000."""
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=problem, atol=5e-6)


@points(0.25, exercise=["bce_loss", "bce_gradient"], edge=True)
@in_every_shape(logistic_problems)
def test_bce_keeps_form(student, reference, exercise, problems):
    """It has the stated shape for any n and d, and does not change its arguments."""
    theirs, ours = getattr(student, exercise), getattr(reference, exercise)
    for problem in problems:
        assert_well_behaved(theirs, ours, at=problem, **EPSILON_SLACK)
    for logit in (-1000.0, 1000.0):
        assert_unchanged_if_it_runs(theirs, one_logit(logit, logit < 0))


# The bias decides which rows are active, and the mean margin is above 1.
LARGE_BIAS = (
    np.array([0.2, 0.1, -0.15]),
    2.4,
    np.array([[1.1, 0.6, -0.4], [0.5, -1.3, 0.8], [1.7, 0.9, 1.2], [-1.6, -0.7, 1.9]]),
    np.array([1.0, 1, 1, -1]),
)


@points(2, exercise="hinge_loss")
@given(problem=margin_problems())
@example(problem=LARGE_BIAS)
def test_hinge_loss_values(student, reference, problem):
    """It is the mean hinge loss on ordinary inputs."""
    assert_matches(student.hinge_loss, reference.hinge_loss, at=problem)


@points(1, exercise="hinge_loss")
@few
@given(problem=margin_problems())
def test_hinge_loss_properties(student, reference, problem):
    """It ignores the order of the rows, and falls as the weights improve."""
    assert_row_order_ignored(student.hinge_loss, at=problem)
    slope = reference.hinge_subgradient
    assert_descends(loss=student.hinge_loss, gradient=slope, at=problem, wrt=(0, 1))


@points(0.5, exercise="hinge_loss", edge=True)
@settings(max_examples=10)
@given(problem=separated_problems() | kink_problems())
def test_hinge_loss_at_and_past_the_margin(student, reference, problem):
    """Rows with a margin of 1 or more cost nothing, also when there are no others."""
    assert_matches(student.hinge_loss, reference.hinge_loss, at=problem)


@points(2, exercise="hinge_subgradient")
@given(problem=margin_problems())
def test_hinge_subgradient_is_the_slope(student, reference, problem):
    """Away from the kink, it agrees with finite differences of the loss."""
    assert_gradient(student.hinge_subgradient, of=reference.hinge_loss, at=problem, wrt=(0, 1))


@points(1, exercise="hinge_subgradient")
@few
@given(problem=margin_problems())
@example(problem=LARGE_BIAS)
def test_hinge_subgradient_supports_the_loss(student, reference, problem):
    """Its plane stays below the loss."""
    slope, loss = student.hinge_subgradient, reference.hinge_loss
    assert_subgradient_inequality(slope, of=loss, at=problem, wrt=(0, 1))


@points(0.5, exercise="hinge_subgradient", edge=True)
@settings(max_examples=10)
@given(problem=kink_problems())
def test_hinge_subgradient_at_the_kink(student, reference, problem):
    """At a margin of exactly 1, it is a true subgradient."""
    w, b, X, y = problem
    on_kink = np.flatnonzero(y * (X @ w + b) == 1)
    spans = [(-y[row] * X[row] / len(y), -y[row] / len(y)) for row in on_kink]
    base = reference.hinge_subgradient(*problem)
    assert_subgradient(student.hinge_subgradient, at=problem, base=base, spans=spans)


@points(0.25, exercise="hinge_subgradient", edge=True)
@few
@given(problem=separated_problems())
def test_hinge_subgradient_at_rest(student, reference, problem):
    """With no margin below 1, dw is an array of zeros and db is 0."""
    assert_matches(student.hinge_subgradient, reference.hinge_subgradient, at=problem)


@points(0.5, exercise="hinge_loss", edge=True)
@in_every_shape(margin_problems)
def test_hinge_loss_keeps_form(student, reference, problems):
    """It is a single number for any n and d, and does not change its arguments."""
    for problem in problems:
        assert_well_behaved(student.hinge_loss, reference.hinge_loss, at=problem)


@points(0.25, exercise="hinge_subgradient", edge=True)
@in_every_shape(margin_problems)
def test_hinge_subgradient_keeps_form(student, reference, problems):
    """It has the stated shapes for any n and d, and does not change its arguments."""
    for problem in problems:
        assert_well_behaved(student.hinge_subgradient, reference.hinge_subgradient, at=problem)


def step_problem(rng):
    features = rng.integers(3, 7)
    return generic(rng, features), generic(rng, features, bound=8), abs(generic(rng, bound=1.5))


@points(2, exercise="gd_step")
@given(problem=built_with(step_problem))
def test_gd_step_values(student, reference, problem):
    """It moves lr times the gradient, against the gradient."""
    assert_matches(student.gd_step, reference.gd_step, at=problem)


@points(1, exercise="gd_step")
@few
@given(problem=descents)
def test_gd_step_goes_downhill(student, problem):
    """A small step lowers a convex loss."""
    A, centre, w, rate, _ = problem
    slope, loss = bowl(A, centre)
    for start in (w, centre + (w - centre) / 100):
        assert loss(student.gd_step(start, slope(start), rate / 4)) < loss(start), "The loss rose."


@points(1, exercise="gd_step", edge=True)
@settings(max_examples=2)
@given(values=built_with(lambda rng: generic(rng, 2, 6)))
def test_gd_step_keeps_form(student, reference, values):
    """It returns a new array of the same shape, and does not change its arguments."""
    for shape in [(3,), (1,), (2, 3)]:
        w, grad = (np.resize(row, shape) for row in values)
        assert_well_behaved(student.gd_step, reference.gd_step, at=(w, grad, 0.25))


@points(2, exercise="gradient_descent")
@settings(max_examples=8)
@given(problem=descents)
@example(problem=(np.diag([1.0, 2, 3]), np.ones(3), np.array([2.0, -1, 3]), 0.02, 25))
def test_gradient_descent_values(student, reference, problem):
    """It takes exactly n_steps steps, each with a fresh gradient."""
    A, centre, *start = problem
    slope, loss = bowl(A, centre)
    at = (slope, *start)
    assert_same_descent(student.gradient_descent, reference.gradient_descent, at=at, loss=loss)


@points(1, exercise="gradient_descent")
@settings(max_examples=3)
@given(problem=descents)
def test_gradient_descent_goes_downhill(student, problem):
    """More small steps lower a convex loss further."""
    A, centre, w0, rate, _ = problem
    slope, loss = bowl(A, centre)
    sooner, later = (loss(student.gradient_descent(slope, w0, rate / 8, n)) for n in (2, 3))
    assert later < sooner < loss(w0), "The loss did not fall with each step."


@points(0.5, exercise="gradient_descent", edge=True)
@settings(max_examples=3)
@given(problem=descents.map(lambda problem: (*problem[:-1], 0)))
@example(problem=(np.eye(2), np.ones(2), np.array([0.0, 0.1]), 1e-5, 3))
@example(problem=(np.eye(2) / 10**7, np.ones(2), np.array([0.0, 0.1]), 1e6, 2))
def test_gradient_descent_counts_its_steps(student, reference, problem):
    """It takes no step for n_steps = 0, and every step however small it or the gradient is."""
    A, centre, *start = problem
    at = (bowl(A, centre)[0], *start)
    assert_matches(student.gradient_descent, reference.gradient_descent, at=at)


@points(0.5, exercise="gradient_descent", edge=True)
@settings(max_examples=2)
@given(problem=descents)
@example(problem=(np.eye(1), np.ones(1), np.array([3.0]), 0.25, 1))
def test_gradient_descent_keeps_form(student, reference, problem):
    """It has the shape of w0, also after one step, and does not change w0."""
    A, centre, w0, rate, _ = problem
    at = (bowl(A, centre)[0], w0, rate, 1)
    assert_well_behaved(student.gradient_descent, reference.gradient_descent, at=at)
