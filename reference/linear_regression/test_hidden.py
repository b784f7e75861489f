"""Each exercise is worth 4: its values 2, a property 1, and its stated edge cases 1 together."""

import numpy as np
import pytest
from hypothesis import example, given, settings

from autograder.checks import (
    assert_descends,
    assert_gradient,
    assert_matches,
    assert_row_order_ignored,
    assert_well_behaved,
)
from autograder.checks.strategies import built_with, generic

points = pytest.mark.points
several = settings(max_examples=10)
few = settings(max_examples=3)
once = settings(max_examples=1)

X_AND_Y = (2, 3)
MANY_POINTS = 0.5, -1.25, np.arange(-10, 30) / 8, np.round(3 * np.sin(np.arange(40)), 1)


def line_problem(rng):
    """`(a, b, x, y)`, with residuals of both signs and neither derivative near 0.

    The mean of x is clear of 0. If it were 0, updating a and b in turn would be right.
    """
    n = rng.integers(3, 10)
    a, b, x = generic(rng), generic(rng), generic(rng, n, bound=4)
    y = np.round(generic(rng, bound=3) + generic(rng) * x + generic(rng, n), 2)
    r = a + b * x - y
    clear = min(abs(a - b), abs(x.mean()), x.std(), abs(r.mean()), abs(np.mean(r * x))) > 0.5
    return (a, b, x, y) if clear and r.min() < 0 < r.max() else None


def safe_rate(x):
    """The curvature is at most 2 (1 + mean of x²), so no step at this rate overshoots."""
    return 0.5 / (1 + np.mean(x**2))


def step_problem(rng):
    if problem := line_problem(rng):
        return *problem, round(float(rng.uniform(0.3, 0.9) * safe_rate(problem[2])), 4)


def path_problem(rng):
    """The rates go up and down, so their order shows."""
    if problem := line_problem(rng):
        shares = rng.uniform(0.1, 0.6, rng.integers(3, 7))
        return *problem, np.round(shares * safe_rate(problem[2]), 4)


def schedule_problem(rng):
    return abs(generic(rng, bound=0.9)), abs(generic(rng, bound=1.5)), int(rng.integers(3, 9))


def first(n, problem):
    """The same problem, with only its first n points."""
    a, b, x, y, *rest = problem
    return a, b, x[:n], y[:n], *rest


def fixed(*problem):
    """An example that every seed includes, for the wrong answers that fail only some draws."""
    return example(problem=tuple(np.array(p) if isinstance(p, list) else p for p in problem))


lines = built_with(line_problem)
steps = built_with(step_problem)
paths = built_with(path_problem)
schedules = built_with(schedule_problem)


@points(2, exercise="predict")
@several
@given(problem=lines)
@example(problem=MANY_POINTS)
def test_predict_values(student, reference, problem):
    """It is right on arrays of floats."""
    assert_matches(student.predict, reference.predict, at=problem[:3])


@points(1, exercise="predict")
@few
@given(problem=lines)
def test_predict_is_a_line(student, problem):
    """It is a at x = 0, and changes by the same amount with each unit of x."""
    a, b = problem[:2]
    heights = student.predict(a, b, np.array([-1.0, 0, 1, 2]))
    assert abs(heights[1] - a) < 1e-4, "At x = 0 it is not a."
    assert np.ptp(np.diff(heights)) < 1e-3, "The values are not on a straight line."


@points(0.5, exercise="predict", edge=True)
@few
@given(problem=lines, x=built_with(lambda rng: rng.integers(-9, 10, rng.integers(3, 7))))
@example(problem=MANY_POINTS, x=np.array([-2, 0, 3]))
def test_predict_of_integers(student, reference, problem, x):
    """It takes an array of integers."""
    assert_matches(student.predict, reference.predict, at=(*problem[:2], x))


@points(0.5, exercise="predict", edge=True)
@once
@given(problem=lines)
def test_predict_keeps_form(student, reference, problem):
    """It has shape (n,) for any n, and does not change x."""
    for n in (3, 2, 1):
        assert_well_behaved(student.predict, reference.predict, at=first(n, problem)[:3])


@points(2, exercise="mse_loss")
@several
@given(problem=lines)
@example(problem=MANY_POINTS)
def test_mse_loss_values(student, reference, problem):
    """It is the mean of the squared residuals."""
    assert_matches(student.mse_loss, reference.mse_loss, at=problem)


@points(1, exercise="mse_loss")
@few
@given(problem=lines)
@fixed(0.92, -0.69, [-0.26, 2.01, -3.35], [0.32, -5.31, 3.48])
def test_mse_loss_properties(student, reference, problem):
    """It ignores the order of the points, and falls as the line improves."""
    assert_row_order_ignored(student.mse_loss, at=problem)
    assert_descends(loss=student.mse_loss, gradient=reference.mse_gradient, at=problem, wrt=(0, 1))


@points(2, exercise="mse_gradient")
@several
@given(problem=lines)
@example(problem=MANY_POINTS)
def test_mse_gradient_is_the_slope(student, reference, problem):
    """It agrees with finite differences of the loss."""
    assert_gradient(student.mse_gradient, of=reference.mse_loss, at=problem, wrt=(0, 1))


@points(1, exercise="mse_gradient")
@few
@given(problem=lines)
@fixed(-0.69, 1.5, [-1.93, 0.65, -1.61], [1.29, -1.01, -0.99])
def test_mse_gradient_properties(student, reference, problem):
    """It ignores the order of the points, and a small step against it lowers the loss."""
    assert_row_order_ignored(student.mse_gradient, at=problem)
    assert_descends(loss=reference.mse_loss, gradient=student.mse_gradient, at=problem, wrt=(0, 1))


@points(1, exercise=["mse_loss", "mse_gradient"], edge=True)
@once
@given(problem=lines)
def test_mse_keeps_form(student, reference, exercise, problem):
    """It gives single numbers for any n, and does not change its arguments."""
    theirs, ours = getattr(student, exercise), getattr(reference, exercise)
    for n in (3, 2, 1):
        assert_well_behaved(theirs, ours, at=first(n, problem), atol=1e-5)


@points(2, exercise="update_line")
@several
@given(problem=steps)
@example(problem=(*MANY_POINTS, 0.001))
def test_update_line_values(student, reference, problem):
    """It moves a and b against their derivatives, both taken at the old line."""
    assert_matches(student.update_line, reference.update_line, at=problem)


@points(1, exercise="update_line")
@few
@given(problem=steps)
@fixed(-1.61, 1.15, [3.51, -3.13, -2.61, -0.31], [4.68, -9.14, -7.83, -1.39], 0.0421)
def test_update_line_properties(student, reference, problem):
    """It ignores the order of the points, and a small step lowers the loss."""
    assert_row_order_ignored(student.update_line, at=problem, rows=X_AND_Y)
    a, b, x, y, _ = problem
    after = reference.mse_loss(*student.update_line(*problem), x, y)
    assert after < reference.mse_loss(a, b, x, y), "The loss did not fall."


@points(0.5, exercise="update_line", edge=True)
@few
@given(problem=lines)
def test_update_line_overshoots(student, reference, problem):
    """It takes the step even if the loss rises."""
    assert_matches(student.update_line, reference.update_line, at=(*problem, 3.0), atol=1e-4)


@points(0.5, exercise="update_line", edge=True)
@once
@given(problem=steps)
def test_update_line_keeps_form(student, reference, problem):
    """It gives two single numbers for any n, and does not change its arguments."""
    for n in (3, 2, 1):
        assert_well_behaved(student.update_line, reference.update_line, at=first(n, problem))


@points(2, exercise="best_line")
@several
@given(problem=lines)
@example(problem=MANY_POINTS)
def test_best_line_values(student, reference, problem):
    """It is the line with the lowest loss, the intercept first."""
    assert_matches(student.best_line, reference.best_line, at=problem[2:])


@points(1, exercise="best_line")
@few
@given(problem=lines)
@fixed(-0.38, -0.93, [2.64, -3.15, 2.3], [-3.05, 5.4, 0.16])
def test_best_line_properties(student, reference, problem):
    """It ignores the order of the points, and no line nearby has a lower loss."""
    data = problem[2:]
    assert_row_order_ignored(student.best_line, at=data)
    a, b = student.best_line(*data)
    lowest = reference.mse_loss(a, b, *data)
    for nearby in [(a + 0.01, b), (a - 0.01, b), (a, b + 0.01), (a, b - 0.01)]:
        assert lowest < reference.mse_loss(*nearby, *data), "A line nearby has a lower loss."


@points(0.5, exercise="best_line", edge=True)
@few
@given(problem=lines)
def test_best_line_with_repeats(student, reference, problem):
    """Every point counts, also where values repeat in x."""
    x, y = problem[2:]
    at = np.append(x, [x[0], x[0]]), np.append(y, [y[0], y[0] + 2])
    assert_matches(student.best_line, reference.best_line, at=at)


@points(0.5, exercise="best_line", edge=True)
@once
@given(problem=lines)
@fixed(0.0, 0.0, [3.0, -1], [0.5, 2.5])
def test_best_line_keeps_form(student, reference, problem):
    """It gives two single numbers for any n from 2, and does not change its arguments."""
    assert_well_behaved(student.best_line, reference.best_line, at=problem[2:])


@points(2, exercise="descent_path")
@settings(max_examples=8)
@given(problem=paths)
@example(problem=(*MANY_POINTS, np.full(25, 0.01)))
def test_descent_path_values(student, reference, problem):
    """It holds the start, and then the line after each step at that step's rate."""
    assert_matches(student.descent_path, reference.descent_path, at=problem)


@points(1, exercise="descent_path")
@few
@given(problem=paths)
@fixed(-1.58, 0.66, [-3.97, 1.49, 0.49], [-7.7, -0.14, -0.08], [0.035] * 6)
def test_descent_path_goes_downhill(student, reference, problem):
    """With small rates, each row has a lower loss than the one before."""
    x, y = problem[2:4]
    losses = [reference.mse_loss(a, b, x, y) for a, b in student.descent_path(*problem)]
    assert np.all(np.diff(losses) < 0), "The loss did not fall with each step."


@points(0.25, exercise="descent_path", edge=True)
@once
@given(problem=lines)
def test_descent_path_without_steps(student, reference, problem):
    """With no rates, the start is its only row."""
    at = (*problem, np.empty(0))
    assert_matches(student.descent_path, reference.descent_path, at=at, exact_shape=True)


@points(0.5, exercise="descent_path", edge=True)
def test_descent_path_takes_every_step(student, reference):
    """It takes every step, even if the loss rises or has stopped falling."""
    x, y = np.array([-1.0, 1, 3, 5]), np.array([2.0, 1, 2, 5])
    too_large = 1.0, -1.0, x, y, np.array([0.25, 0.5, 0.25, 0.5])
    at_the_bottom = 1.5, 0.5, x, y, np.array([0.01, 0.02, 0.01, 0.02])
    for at in (too_large, at_the_bottom):
        assert_matches(student.descent_path, reference.descent_path, at=at)


@points(0.25, exercise="descent_path", edge=True)
@once
@given(problem=paths)
def test_descent_path_keeps_form(student, reference, problem):
    """It has the stated shape for any n and n_steps, and does not change its arguments."""
    for at in (problem, first(1, problem), (*problem[:4], problem[4][:1])):
        assert_well_behaved(student.descent_path, reference.descent_path, at=at)


@points(2, exercise="decaying_rates")
@several
@given(problem=schedules)
@example(problem=(0.8, 0.3, 4))  # first, so that the feedback shows this one and not the next
@example(problem=(0.01, 0.05, 40))
def test_decaying_rates_values(student, reference, problem):
    """It follows the schedule from t = 0."""
    assert_matches(student.decaying_rates, reference.decaying_rates, at=problem)


@points(1, exercise="decaying_rates")
@few
@given(problem=schedules)
def test_decaying_rates_fall(student, problem):
    """It starts at lr0, falls with each step and stays above 0."""
    rates = student.decaying_rates(*problem)
    assert abs(rates[0] - problem[0]) < 1e-4, "The first rate is not lr0."
    assert np.all(np.diff(rates) < 0) and rates[-1] > 0, "The rates do not fall and stay above 0."


@points(0.5, exercise="decaying_rates", edge=True)
@few
@given(problem=schedules)
def test_decaying_rates_without_decay(student, reference, problem):
    """With a decay of 0, every rate is lr0."""
    lr0, _, n_steps = problem
    assert_matches(student.decaying_rates, reference.decaying_rates, at=(lr0, 0.0, n_steps))


@points(0.5, exercise="decaying_rates", edge=True)
@once
@given(problem=schedules)
def test_decaying_rates_keeps_form(student, reference, problem):
    """It has shape (n_steps,), also for 1 step and for none."""
    for n_steps in (3, 1, 0):
        at = (*problem[:2], n_steps)
        assert_well_behaved(student.decaying_rates, reference.decaying_rates, at=at)
