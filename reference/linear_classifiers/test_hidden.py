"""Each exercise is worth 4: its values 2, a property 1, and its stated edge cases 1 together.

nonconvex_pair has no one right value, so its property is worth 3.
"""

import numpy as np
import pytest
from convexity import assert_shows_nonconvexity
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit

from autograder.checks import (
    assert_matches,
    assert_row_order_ignored,
    assert_same_descent,
    assert_unchanged,
    assert_well_behaved,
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
few = settings(max_examples=4)
once = settings(max_examples=1)

CLEARANCE = 0.005  # of every margin that a graded run meets, from the one at which it would update


def on_the_boundary(problem):
    """A problem in exact quarters, with its bias moved so that the first row scores 0."""
    w, _, X, y = problem
    return w, float(-X[0] @ w), X, y


def margins_met(w, b, X, y, lr, n_passes, threshold):
    """The margins in the order in which a per-sample run meets them, one row for each pass."""
    met = np.empty((n_passes, len(y)))
    for done, i in np.ndindex(met.shape):
        met[done, i] = y[i] * (X[i] @ w + b)
        if met[done, i] <= threshold:
            w, b = w + lr * y[i] * X[i], b + lr * y[i]
    return met


def runs(threshold, *, shape=None, separable=False, settles=False):
    """`(w, b, X, y, lr, n_passes)` for a rule that updates below `threshold`, clear of its kink.

    The last pass still updates. With `settles` it does not, though two passes before it did.
    """

    def build(rng):
        rows, features = shape or sizes(rng)
        w, b = generic(rng, features, bound=1), generic(rng, bound=1)
        X, y = generic(rng, rows, features), rng.choice([-1.0, 1.0], rows)
        if separable:
            y = np.where(X @ generic(rng, features) + generic(rng) > 0, 1.0, -1.0)
        lr, n_passes = round(rng.uniform(0.03, 0.3), 2), 6 if settles else int(rng.integers(2, 5))
        met = margins_met(w, b, X, y, lr, n_passes, threshold)
        busy = (met < threshold).any(axis=1)
        clear = np.abs(met - threshold).min() > CLEARANCE and np.abs(met).max() <= 5
        varied = shape or (y.min() < y.max() and set(np.digitize(met.flat, [0, 1])) == {0, 1, 2})
        if clear and varied and (busy[1] and not busy[-1] if settles else busy[-1]):
            return w, b, X, y, lr, n_passes

    return built_with(build)


def with_bias(problem):
    """`(w_start, X, y)`, where w_start has one entry more than X has columns."""
    w, X, y = problem
    return np.append(round(w[-1] / 2, 2), w / 2), X, y


def fits(shape=None):
    """`(w_start, X, y, lr, n_steps)`, with a rate at which every step lowers the loss."""
    schedule = built_with(lambda rng: (round(rng.uniform(0.1, 0.4), 2), int(rng.integers(2, 6))))
    parts = st.tuples(logistic_problems(shape=shape).map(with_bias), schedule)
    return parts.map(lambda each: (*each[0], *each[1]))


def cross_entropy_on(X, y):
    return lambda w: np.mean(np.logaddexp(0, (1 - 2 * y) * (w[0] + X @ w[1:])))


@points(2, exercise="classify")
@given(problem=margin_problems())
def test_classify_values(student, reference, problem):
    """It is the sign of each row's score."""
    assert_matches(student.classify, reference.classify, at=problem[:3])


@points(1, exercise="classify")
@settings(max_examples=8)
@given(problem=margin_problems())
def test_classify_reverses(student, problem):
    """Each label is -1 or +1, and turns over when w and b both change sign."""
    w, b, X, _ = problem
    turned, labels = student.classify(-w, -b, X), student.classify(w, b, X)
    assert np.allclose(np.abs(labels), 1), "Some label is neither."
    assert np.allclose(turned, -labels), f"With -w and -b, the labels are {turned}."


@points(0.5, exercise="classify", edge=True)
@few
@given(problem=kink_problems().map(on_the_boundary))
def test_classify_on_the_boundary(student, reference, problem):
    """A score of exactly 0 gets the label 0, and a tiny score does not."""
    w, b, X, _ = problem
    for scale in (1, 2**-8, 2**-32):  # powers of 2 keep every sum exact
        assert_matches(student.classify, reference.classify, at=(scale * w, scale * b, X))


@points(0.5, exercise="classify", edge=True)
@in_every_shape(margin_problems)
def test_classify_keeps_form(student, reference, problems):
    """It has shape (n,) for any n and d, and does not change its arguments."""
    for problem in problems:
        assert_well_behaved(student.classify, reference.classify, at=problem[:3])


@points(2, exercise="signed_margins")
@settings(max_examples=10)
@given(problem=margin_problems())
def test_signed_margins_values(student, reference, problem):
    """It is each row's score times its label."""
    assert_matches(student.signed_margins, reference.signed_margins, at=problem)


@points(1, exercise="signed_margins")
@few
@given(problem=margin_problems())
def test_signed_margins_reverse(student, problem):
    """Off the boundary a margin is not 0, and changes sign with its label."""
    w, b, X, y = problem
    turned, margins = student.signed_margins(w, b, X, -y), student.signed_margins(*problem)
    assert np.all(margins != 0), "Some margin is 0."
    assert np.allclose(turned, -margins), f"With -y, the margins are {turned}."


@points(1, exercise="signed_margins", edge=True)
@in_every_shape(margin_problems)
def test_signed_margins_keep_form(student, reference, problems):
    """It has shape (n,) for any n and d, and does not change its arguments."""
    for problem in problems:
        assert_well_behaved(student.signed_margins, reference.signed_margins, at=problem)


# The first row has a margin of 0.95, and the update of w alone would take it past 1.
JUST_INSIDE = (
    np.array([0.5, -0.3, 0.2]),
    0.15,
    np.array([[1.0, -0.6, 0.6], [-0.4, 1.2, 0.7], [1.3, 0.9, -1.1], [-1.5, 0.4, -0.8]]),
    np.array([1.0, -1, -1, 1]),
    0.12,
    3,
)


@points(2, exercise="svm_descent")
@settings(max_examples=10)
@given(run=runs(1) | runs(1, separable=True, settles=True))
@example(run=JUST_INSIDE)
@example(run=(*JUST_INSIDE[:4], 0.007, 25))
def test_svm_descent_values(student, reference, run):
    """It updates row by row, in order, when the margin is below 1."""
    X, y = run[2:4]
    assert np.abs(margins_met(*run, 1) - 1).min() > 1e-4, "This example is too near the kink."

    def hinge(result):
        return np.mean(np.maximum(0, 1 - y * (X @ result[0] + result[1])))

    assert_same_descent(student.svm_descent, reference.svm_descent, at=run, loss=hinge)


@points(1, exercise="svm_descent")
@few
@given(run=runs(1))
@example(run=(JUST_INSIDE[0] / 2, 0.1, JUST_INSIDE[2][:2], JUST_INSIDE[3][:2], 0.05, 3))
def test_svm_descent_resumes(student, run):
    """It moves, and two runs in a row end where a single one of their joint length does."""
    w, b, X, y, lr, n_passes = run
    resumed = student.svm_descent(*student.svm_descent(w, b, X, y, lr, 1), X, y, lr, n_passes - 1)
    whole = student.svm_descent(*run)
    assert not np.allclose(whole[0], w), "w has not moved."
    assert np.allclose(np.append(*resumed), np.append(*whole), atol=1e-5), (
        f"One pass and then {n_passes - 1} more end at w = {resumed[0]}, b = {resumed[1]:.6g}."
    )


@points(2, exercise="perceptron")
@settings(max_examples=12)
@given(run=runs(0) | runs(0, separable=True) | runs(0, separable=True, settles=True))
def test_perceptron_values(student, reference, run):
    """It updates row by row, in order, on each mistake, and counts the updates."""
    assert_matches(student.perceptron, reference.perceptron, at=run)


# The perceptron soon separates these. With the SVM's test, or a fixed bias, 20 passes do not.
NARROW_GAP = (
    np.array([0.3, -0.6, 0.4]),
    -0.8,
    np.array(
        [[0.7, 0.8, 1.8], [-1.8, 1.2, -0.3], [0.6, -1.6, -0.8], [-1.9, 0.8, 2], [-1.4, 0.6, -1.1]]
    ),
    np.array([1.0, 1, 1, 1, -1]),
    0.1,
    6,
)


@points(1, exercise="perceptron")
@settings(max_examples=6)
@given(run=runs(0, separable=True, settles=True))
@example(run=NARROW_GAP)
def test_perceptron_separates(student, run):
    """On separable data, given passes enough, it ends with every row on its own side."""
    X, y = run[2:4]
    w, b, _ = student.perceptron(*run[:-1], 20)
    wrong = np.flatnonzero(y * (X @ w + b) <= 0)
    assert not wrong.size, f"Row {wrong[0]} is still on the wrong side."


# On XOR, each pass makes four updates and ends where it began.
CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
IN_A_CIRCLE = np.zeros(2), 0.0, CORNERS, np.array([-1.0, 1, 1, -1]), 1.0, 3


@points(0.25, exercise="perceptron", edge=True)
@few
@given(problem=kink_problems().map(on_the_boundary))
def test_perceptron_on_the_boundary(student, reference, problem):
    """A margin of exactly 0 is a mistake, so it can start from zero, and come back there."""
    w, b, X, y = problem  # in quarters, and with this rate, every sum is exact
    for start in [(w, b, X, y), (w, b, X, -y), (np.zeros(len(w)), 0.0, X, y)]:
        assert_matches(student.perceptron, reference.perceptron, at=(*start, 0.5, 2))
    assert_matches(student.perceptron, reference.perceptron, at=IN_A_CIRCLE)


@points(0.25, exercise=["svm_descent", "perceptron"], edge=True)
@settings(max_examples=2)
@given(separated=separated_problems(), mixed=margin_problems())
def test_nothing_to_do(student, reference, exercise, separated, mixed):
    """After 0 passes, or with every margin above 1, it is still at the start."""
    for at in [(*separated, 0.1, 2), (*mixed, 0.1, 0)]:
        assert_matches(getattr(student, exercise), getattr(reference, exercise), at=at)


@points(0.75, exercise="svm_descent", edge=True)
@in_every_shape(lambda shape: runs(1, shape=shape))
def test_svm_descent_keeps_form(student, reference, problems):
    """It has the stated shapes for any n and d, and does not change its arguments."""
    for run in problems:
        assert_well_behaved(student.svm_descent, reference.svm_descent, at=run)


@points(0.5, exercise="perceptron", edge=True)
@in_every_shape(lambda shape: runs(0, shape=shape))
def test_perceptron_keeps_form(student, reference, problems):
    """It has the stated shapes for any n and d, and does not change its arguments."""
    for run in problems:
        assert_well_behaved(student.perceptron, reference.perceptron, at=run)


# Every row starts on its own side, and the weights must move all the same.
ALREADY_RIGHT = np.array([0.3, 0.5, -0.4, 0.2]), JUST_INSIDE[2], np.array([1.0, 0, 1, 0]), 0.05, 30


@points(2, exercise="fit_logistic")
@settings(max_examples=8)
@given(fit=fits())
@example(fit=ALREADY_RIGHT)
def test_fit_logistic_values(student, reference, fit):
    """It takes exactly n_steps steps down the mean BCE, with the bias first."""
    loss = cross_entropy_on(*fit[1:3])
    assert_same_descent(student.fit_logistic, reference.fit_logistic, at=fit, loss=loss)


@points(1, exercise="fit_logistic")
@few
@given(fit=fits())
@example(fit=ALREADY_RIGHT)
def test_fit_logistic_properties(student, fit):
    """It ignores the order of the rows, and more small steps take it further."""
    w, X, y, lr, _ = fit
    assert_row_order_ignored(student.fit_logistic, at=fit, rows=(1, 2))
    sooner, later = (student.fit_logistic(w, X, y, lr / 8, n) for n in (2, 3))
    assert np.linalg.norm(later - w) > np.linalg.norm(sooner - w), "A third step gained nothing."


@points(0.5, exercise="fit_logistic", edge=True)
@settings(max_examples=2)
@given(fit=fits().map(lambda fit: (*fit[:-1], 0)))
@example(fit=(np.zeros(2), np.array([[1.0], [-2]]), np.array([1.0, 0]), 1e-4, 5))
@example(fit=(np.array([0.0, 8]), np.array([[1.0], [-2]]), np.array([1.0, 0]), 100.0, 3))
def test_fit_logistic_counts_its_steps(student, reference, fit):
    """It takes no step for n_steps = 0, and every step however small it or the gradient is."""
    assert_matches(student.fit_logistic, reference.fit_logistic, at=fit)


@points(0.5, exercise="fit_logistic", edge=True)
@in_every_shape(fits)
def test_fit_logistic_keeps_form(student, reference, problems):
    """It has shape (d + 1,) for any n and d, and does not change its arguments."""
    for fit in problems:
        assert_well_behaved(student.fit_logistic, reference.fit_logistic, at=fit)


def line_problem(rng):
    w, p = generic(rng, 3), round(rng.uniform(0.05, 0.95), 2)
    if abs(p - 0.5) > 0.05 and len({1.0, *np.abs(w)}) == 4 and abs(w[2]) > 0.3:
        return w, generic(rng, rng.integers(4, 7), bound=4), p


lines = built_with(line_problem)


@points(2, exercise="boundary_line")
@settings(max_examples=10)
@given(line=lines)
def test_boundary_line_values(student, reference, line):
    """It gives the x2 at which the probability is p."""
    assert_matches(student.boundary_line, reference.boundary_line, at=line, atol=1e-5)


@points(1, exercise="boundary_line")
@few
@given(line=lines)
def test_boundary_line_is_undecided(student, line):
    """For p = 0.5, the model is undecided all along it."""
    w, x1, _ = line
    found = expit(w[0] + w[1] * x1 + w[2] * student.boundary_line(w, x1, 0.5))
    assert np.allclose(found, 0.5, atol=1e-5), f"The probabilities there are {found.round(4)}."


@points(0.5, exercise="boundary_line", edge=True)
@settings(max_examples=2)
@given(line=lines)
def test_boundary_line_of_a_float(student, reference, line):
    """It takes a single float, and returns one."""
    w, x1, p = line
    at = (w, float(x1[0]), p)
    assert_matches(
        student.boundary_line, reference.boundary_line, at=at, atol=1e-5, exact_shape=True
    )


@points(0.5, exercise="boundary_line", edge=True)
@once
@given(line=lines)
def test_boundary_line_keeps_form(student, reference, line):
    """It has the shape of x1, also for a level line, and does not change its arguments."""
    w, x1, p = line
    for at in [(w, x1[:1], p), (w, x1[:3], p), (w * [1, 0, 1], x1, p)]:
        assert_well_behaved(student.boundary_line, reference.boundary_line, at=at, atol=1e-5)


def class_problem(rng):
    """Every class occurs, in no order, and the table of weights is not square."""
    n_classes, features = int(rng.integers(3, 6)), int(rng.integers(3, 6))
    labels = rng.integers(0, n_classes, rng.integers(7, 11))
    if len(set(labels)) == n_classes and n_classes not in (features, features + 1) and labels[0]:
        X = generic(rng, len(labels), features)
        return X, labels, n_classes, round(rng.uniform(0.1, 0.4), 2), int(rng.integers(2, 6))


classes = built_with(class_problem)


@points(2, exercise="one_against_rest")
@settings(max_examples=6)
@given(problem=classes)
def test_one_against_rest_values(student, reference, problem):
    """Row k is the fit of class k against all the others."""
    assert_matches(student.one_against_rest, reference.one_against_rest, at=problem)


@points(1, exercise="one_against_rest")
@settings(max_examples=3)
@given(problem=classes)
def test_one_against_rest_treats_classes_alike(student, problem):
    """Each class has weights of its own, which follow it when the classes are renumbered."""
    X, labels, n_classes, *schedule = problem
    shifted = student.one_against_rest(X, (labels + 1) % n_classes, n_classes, *schedule)
    table = student.one_against_rest(*problem)
    assert not np.allclose(table, table[0]), "All the rows are the same."
    assert np.allclose(shifted, np.roll(table, 1, axis=0), atol=1e-5), (
        "With (labels + 1) % n_classes for the labels, the same rows do not come back one lower."
    )


@points(0.5, exercise="one_against_rest", edge=True)
@once
@given(problem=classes)
def test_one_against_rest_with_an_empty_class(student, reference, problem):
    """A class with no examples still gets its row."""
    X, labels, n_classes, *schedule = problem
    for renumbered in (labels, labels + (labels > 0)):
        at = (X, renumbered, n_classes + 1, *schedule)
        assert_matches(student.one_against_rest, reference.one_against_rest, at=at)


@points(0.5, exercise="one_against_rest", edge=True)
@once
@given(problem=classes)
def test_one_against_rest_keeps_form(student, reference, problem):
    """It has the stated shape, also for 2 classes or 0 steps, and does not change its arguments."""
    X, labels, n_classes, lr, _ = problem
    for at in [
        (X, labels % 2, 2, lr, 2),
        (X[:, :1], labels, n_classes, lr, 1),
        (X, labels, n_classes, lr, 0),
    ]:
        assert_well_behaved(student.one_against_rest, reference.one_against_rest, at=at)


def labelled_points(rng):
    x = generic(rng, rng.integers(4, 10), bound=5)
    y = rng.integers(0, 2, len(x)).astype(float)
    if y.min() < y.max():
        return x, y


# Students hold the solution's pairs for the visible data. Each of those fails on MOSTLY_ONES.
SPREAD = np.array([-4.5, -4, -3.6, -3.1, -2.7, -2.2, -1.8, -1.3, -0.9, -0.4, 0.7, 1.6])
MOSTLY_ONES = np.array([1.0] * 11 + [0.0])


def at_the_stated_limits(test):
    """Add the data that is hardest for a fixed pair: one rare label among 100, and only 2 rows.

    The rise above the chord is a mean over the rows. So it is least where nearly all of them have
    one label, and lie close together: at either end of the range of x, or around 0.
    """
    for low, high in [(-10, 10), (-10, -9), (-0.1, 0.1), (9, 10)]:
        for rare in (0.0, 1.0):
            y = np.where(np.arange(100) == 37, rare, 1 - rare)
            test = example(data=(np.linspace(low, high, 100), y))(test)
    return example(data=(np.array([-10.0, 10.0]), np.array([1.0, 0.0])))(test)


@points(3, exercise="nonconvex_pair")
@few
@at_the_stated_limits
@given(data=built_with(labelled_points))
@example(data=(SPREAD, MOSTLY_ONES))
@example(data=(SPREAD, 1 - MOSTLY_ONES))
def test_nonconvex_pair_is_valid(student, data):
    """The loss at the midpoint lies above the chord."""
    assert_shows_nonconvexity(student.nonconvex_pair, *data)


@points(1, exercise="nonconvex_pair", edge=True)
@once
@given(data=built_with(labelled_points))
def test_nonconvex_pair_leaves_its_arguments(student, data):
    """It does not change its arguments."""
    assert_unchanged(student.nonconvex_pair, at=data)
