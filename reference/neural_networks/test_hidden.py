"""An activation or its slope is worth 2: its values 1.5, and its stated edge cases 0.5 together.

Every other exercise is worth 4: its values and any property 3, and its edge cases 1 together.
"""

import numpy as np
import pytest
from hypothesis import example, given, settings
from scipy.special import expit

from autograder.checks import (
    assert_descends,
    assert_gradient,
    assert_matches,
    assert_row_order_ignored,
    assert_subgradient,
    assert_well_behaved,
    formula,
)
from autograder.checks.strategies import built_with, generic, sizes

points = pytest.mark.points
once, few, some = (settings(max_examples=count) for count in (1, 3, 6))

# An epsilon inside a logarithm is right enough on ordinary inputs. It costs at the extremes.
EPSILON_SLACK = {"rtol": 5e-4, "atol": 2e-5}
WITHIN_A_MILLIONTH = {"rtol": 0, "atol": 1e-6}
AWKWARD_SIZES = [(1, 3, 2), (4, 1, 2), (4, 3, 1), (3, 3, 3), (1, 1, 1), (30, 2, 8)]  # n, d, k
SMOOTH = {"sigmoid_derivative": expit, "tanh_derivative": np.tanh}


def both_signs(rng):
    z = generic(rng, rng.integers(3, 8), bound=5)
    return z if z.min() < 0 < z.max() else None


def network(rng, features, units):
    return {
        "W1": generic(rng, features, units, bound=1),
        "b1": generic(rng, units, bound=1),
        "w2": generic(rng, units, bound=1.5),
        "b2": generic(rng, bound=1),
    }


def layers(params, X):
    inputs = X @ params["W1"] + params["b1"]
    return inputs, inputs.clip(min=0) @ params["w2"] + params["b2"]


def network_problem(rng, size=None):
    """(params, X, y) with |logit| <= 5, clear of the kinks.

    Unless a size is given, n, d and k all differ, both labels and both signs of the logit occur,
    and each unit is on for some rows and off for others.
    """
    rows, features, units = size or (*sizes(rng), int(rng.integers(2, 5)))
    params, X = network(rng, features, units), generic(rng, rows, features)
    y = rng.integers(0, 2, rows).astype(float)
    inputs, logits = layers(params, X)
    on = inputs > 0
    mixed = (on.any(axis=0) & ~on.all(axis=0)).all() and logits.min() < 0 < logits.max()
    varied = on.any() if size else mixed and np.ptp(y) and units not in (rows, features)
    if varied and np.abs(inputs).min() > 0.02 and np.abs(logits).max() <= 5:
        return params, X, y


def awkward_problems(rng):
    """One problem of each awkward size, and one in which every unit is off."""
    problems = []
    for size in [*AWKWARD_SIZES, (4, 3, 2)]:
        while not (problem := network_problem(rng, size)):
            pass
        problems.append(problem)
    problems[-1][0]["b1"] -= 8
    return problems


def kink_problem(rng):
    """Every number is a multiple of 1/4, so an input is exactly 0 in any order of summation."""
    if problem := network_problem(rng):
        params, X, y = problem
        params = {key: np.ceil(4 * value) / 4 for key, value in params.items()}
        X = np.ceil(4 * X) / 4
        params["b1"][0] = -X[0] @ params["W1"][:, 0]
        if params["w2"].all() and X[0].all() and np.abs(layers(params, X)[1]).max() <= 4:
            return params | {"b2": float(params["b2"])}, X, y


inputs_of_both_signs = built_with(both_signs)
network_problems = built_with(network_problem)

# Several of the named mistakes lead downhill on most problems, but not on both of these.
TELLING = [
    (
        {
            "W1": np.array([[-0.29, -0.86], [0.98, 0.29], [-0.77, 0.96]]),
            "b1": np.array([-0.38, 0.4]),
            "w2": np.array([0.99, -1.4]),
            "b2": 0.89,
        },
        np.array(
            [[0.6, 0.51, -0.17], [1.58, 1.43, -0.8], [-1.86, -1.74, 0.72], [0.82, -1.81, -1.36]]
        ),
        np.array([1.0, 1.0, 0.0, 0.0]),
    ),
    (
        {
            "W1": np.array([[-0.47, 0.7], [-0.23, 0.31], [0.53, 0.28]]),
            "b1": np.array([-0.67, -0.13]),
            "w2": np.array([1.01, -0.32]),
            "b2": -0.35,
        },
        np.array(
            [[0.57, -1.98, 1.65], [-1.1, -1.95, -1.29], [-0.56, -0.49, -1.66], [1.6, -0.9, -1.91]]
        ),
        np.array([0.0, 1.0, 1.0, 1.0]),
    ),
]


def far_out(test):
    """Confident answers, some right and some wrong."""

    def biased(problem, bias):
        return problem[0] | {"b2": bias}, *problem[1:]

    for bias in (995.0, -995.0, 100.0, -100.0, 30.0, -30.0):
        test = example(problem=biased(TELLING[0], bias))(test)
    return once(given(problem=network_problems.map(lambda each: biased(each, -800.0)))(test))


@points(1.5, exercise="relu")
@some
@given(z=inputs_of_both_signs)
@example(z=np.array([-20.0, -0.01, 0.0, 0.01, 20.0]))
def test_relu_values(student, reference, z):
    """It keeps positive numbers, and turns the rest to 0."""
    assert_matches(student.relu, reference.relu, at=(z,))


@points(1.5, exercise="relu_derivative")
@some
@given(z=inputs_of_both_signs)
@example(z=np.array([-5.0, -0.01, 0.01, 0.5, 5.0]))
def test_relu_derivative_is_the_slope(student, reference, z):
    """Away from 0, it agrees with finite differences of relu."""
    assert_gradient(student.relu_derivative, of=reference.relu, at=(z,))


@points(0.25, exercise="relu_derivative", edge=True)
def test_relu_derivative_at_the_kink(student):
    """At exactly 0, it is a number from 0 to 1."""
    for z in np.array([[-1.5, 0, 2, 0], [0, 0, 0, 0]]):
        spans = list(np.eye(len(z))[z == 0])
        assert_subgradient(student.relu_derivative, at=(z,), base=1.0 * (z > 0), spans=spans)


@points(1.5, exercise=list(SMOOTH))
@some
@given(z=inputs_of_both_signs)
@example(z=np.array([-5.0, -1.0, 0.0, 0.5, 5.0]))
def test_derivative_is_the_slope(student, exercise, z):
    """It agrees with finite differences of the activation."""
    assert_gradient(getattr(student, exercise), of=SMOOTH[exercise], at=(z,))


@points(0.25, exercise=list(SMOOTH), edge=True)
@few
@given(z=built_with(lambda rng: generic(rng, 4, bound=1000)))
@example(z=np.array([-1000.0, -400.0, -40.0, 40.0, 400.0, 1000.0]))
@example(z=np.array([-20.0, -13.0, -9.0, -6.0, -1.0, 0.0, 1.0, 6.0, 9.0, 13.0, 20.0]))
def test_derivative_extremes(student, reference, exercise, z):
    """It is within 1e-6 for z up to ±1000."""
    theirs, ours = getattr(student, exercise), getattr(reference, exercise)
    assert_matches(theirs, ours, at=(z,), **WITHIN_A_MILLIONTH)


def assert_keeps_any_shape(theirs, ours, values):
    for shape in [(3,), (1,), (2, 3), (4, 1), (1, 2), (2, 2, 3)]:
        assert_well_behaved(theirs, ours, at=(np.resize(values, shape),))


@points(0.5, exercise="relu", edge=True)
@once
@given(values=inputs_of_both_signs)
def test_relu_keeps_form(student, reference, values):
    """It keeps any shape, and does not change its argument."""
    assert_keeps_any_shape(student.relu, reference.relu, values)


@points(0.25, exercise=["relu_derivative", *SMOOTH], edge=True)
@once
@given(values=inputs_of_both_signs)
def test_derivative_keeps_form(student, reference, exercise, values):
    """It keeps any shape, and does not change its argument."""
    assert_keeps_any_shape(getattr(student, exercise), getattr(reference, exercise), values)


@points(3, exercise="forward")
@some
@given(problem=network_problems)
def test_forward_values(student, reference, problem):
    """It gives each row's logit."""
    assert_matches(student.forward, reference.forward, at=problem[:2])


@points(1, exercise="forward", edge=True)
@once
@given(problems=built_with(awkward_problems))
def test_forward_keeps_form(student, reference, problems):
    """It has shape (n,) for any n, d and k, and does not change its arguments."""
    for problem in problems:
        assert_well_behaved(student.forward, reference.forward, at=problem[:2])


@points(2, exercise="network_loss")
@some
@given(problem=network_problems)
def test_network_loss_values(student, reference, problem):
    """It is the mean cross-entropy on ordinary inputs."""
    assert_matches(student.network_loss, reference.network_loss, at=problem, **EPSILON_SLACK)


@points(1, exercise="network_loss")
@few
@given(problem=network_problems)
@example(problem=TELLING[0])
@example(problem=TELLING[1])
def test_network_loss_properties(student, reference, problem):
    """It ignores the order of the rows, and falls as the parameters improve."""
    assert_row_order_ignored(student.network_loss, at=problem)
    assert_descends(loss=student.network_loss, gradient=reference.backward, at=problem)


@points(0.75, exercise="network_loss", edge=True)
@far_out
def test_network_loss_extremes(student, reference, problem):
    """It is finite and right for logits up to ±1000."""
    assert_matches(student.network_loss, reference.network_loss, at=problem, atol=5e-6)


@points(0.25, exercise=["network_loss", "backward"], edge=True)
@once
@given(problems=built_with(awkward_problems))
def test_network_keeps_form(student, reference, exercise, problems):
    """It has the stated shape for any n, d and k, and does not change its arguments."""
    theirs, ours = getattr(student, exercise), getattr(reference, exercise)
    for problem in problems:
        assert_well_behaved(theirs, ours, at=problem, **EPSILON_SLACK)


@points(2, exercise="backward")
@some
@given(problem=network_problems)
def test_backward_is_the_slope(student, reference, problem):
    """It agrees with finite differences of the loss, for every parameter."""
    assert_gradient(student.backward, of=reference.network_loss, at=problem)


@points(1, exercise="backward")
@few
@given(problem=network_problems)
@example(problem=TELLING[0])
@example(problem=TELLING[1])
def test_backward_properties(student, reference, problem):
    """It ignores the order of the rows, and a small step against it lowers the loss."""
    assert_row_order_ignored(student.backward, at=problem)
    assert_descends(loss=reference.network_loss, gradient=student.backward, at=problem)


@points(0.5, exercise="backward", edge=True)
@far_out
def test_backward_extremes(student, reference, problem):
    """It is finite and right for logits up to ±1000."""
    assert_matches(student.backward, reference.backward, at=problem, atol=5e-6)


@points(0.25, exercise="backward", edge=True)
@few
@given(problem=built_with(kink_problem))
def test_backward_at_the_kink(student, reference, problem):
    """Where a unit's input is exactly 0, it uses a slope from 0 to 1."""
    params, X, y = problem
    inputs, logits = layers(params, X)
    spans = []
    for row, unit in np.argwhere(inputs == 0):
        blame = np.eye(inputs.shape[1])[unit] * params["w2"] * (expit(logits) - y)[row] / len(y)
        spans.append({"W1": np.outer(X[row], blame), "b1": blame, "w2": 0 * blame, "b2": 0.0})
    base = reference.backward(*problem)
    assert_subgradient(student.backward, at=problem, base=base, spans=spans)


# The keys come in reverse, as they do from a backward pass that starts at the output.
SLOPE_BACKWARDS = formula(
    "lambda params, X_batch, y_batch: {key: np.sin(params[key]) + np.mean(X_batch) "
    "for key in reversed(params)}"
)
# Each entry depends on all the parameters, and on which label goes with which row.
SLOPE = formula(
    "lambda params, X_batch, y_batch: {key: np.sin(value) + np.cos(sum(map(np.sum, "
    "params.values()))) * np.mean(np.transpose(X_batch) * np.add(y_batch, 1)) "
    "for key, value in params.items()}"
)


def other_parameters(rng):
    return {"scale": generic(rng), "table": generic(rng, 2, 1, 3), "single": generic(rng, 1)}


def epoch_problem(rng):
    """(params, X, y, order, lr) with 6 rows. No batch of 1, 2 or 3 is as it would be unshuffled."""
    order, y = rng.permutation(6), rng.permutation([0.0, 0, 0, 1, 1, 1])
    unshuffled, inverted = np.arange(6), np.argsort(order)
    if all(set(order[:n]) != set(other[:n]) for n in (1, 2, 3) for other in (unshuffled, inverted)):
        rate = round(rng.uniform(0.05, 0.4), 3)
        return network(rng, 4, 2), generic(rng, 6, 4), y, order, rate


epoch_problems = built_with(epoch_problem)


def assert_same_epoch(student, reference, problem, batch_size):
    *data, rate = problem
    assert_matches(student.sgd_epoch, reference.sgd_epoch, at=(SLOPE, *data, batch_size, rate))


@points(2, exercise="sgd_epoch")
@settings(max_examples=2)
@given(problem=epoch_problems)
def test_sgd_epoch_values(student, reference, problem):
    """It takes one step for each batch, in the given order, each with a fresh gradient."""
    for batch_size in (2, 3, 1):
        assert_same_epoch(student, reference, problem, batch_size)


@points(1, exercise="sgd_epoch")
@few
@given(problem=epoch_problems)
def test_sgd_epoch_with_one_batch(student, reference, problem):
    """With all the rows in one batch, it is one step of gradient descent."""
    assert_same_epoch(student, reference, problem, 6)


@points(0.5, exercise="sgd_epoch", edge=True)
@once
@given(problem=epoch_problems)
def test_sgd_epoch_with_a_short_batch(student, reference, problem):
    """A last batch that is smaller than batch_size counts like any other."""
    for batch_size in (4, 5, 10):
        assert_same_epoch(student, reference, problem, batch_size)


@points(0.5, exercise="sgd_epoch", edge=True)
@once
@given(problem=epoch_problems, others=built_with(other_parameters))
def test_sgd_epoch_keeps_form(student, reference, problem, others):
    """It takes any keys, in any order, keeps shapes, and does not change its arguments."""
    params, X, y, order, rate = problem
    for slope, start in ((SLOPE, params), (SLOPE, others), (SLOPE_BACKWARDS, params)):
        at = (slope, start, X, y, order, 3, rate)
        assert_well_behaved(student.sgd_epoch, reference.sgd_epoch, at=at)


def adam_problem(rng):
    """The settings but eps, a start, and the gradients of four steps."""
    lr, beta1, beta2 = np.round(rng.uniform([0.12, 0.55, 0.9], [0.5, 0.85, 0.98]), 2).tolist()
    return (lr, beta1, beta2), network(rng, 3, 2), [network(rng, 3, 2) for _ in range(4)]


def other_run(rng):
    """A start and the gradients of two steps, under keys that are not a network's."""
    start, first, second = (other_parameters(rng) for _ in range(3))
    return start, first, dict(reversed(second.items()))


adam_problems = built_with(adam_problem)


def assert_same_steps(student, reference, options, params, gradients, last=assert_matches):
    """Only the last step is judged, so that a mistake is named from the whole run."""
    theirs, ours = student.Adam(*options), reference.Adam(*options)
    for grads in gradients[:-1]:
        theirs.step(params, grads)
        params = ours.step(params, grads)
    last(theirs.step, ours.step, at=(params, gradients[-1]))


def assert_starts_afresh(student, options, params, grads):
    first = student.Adam(*options).step(params, grads)
    second = student.Adam(*options).step(params, grads)
    assert all(np.allclose(first[key], second[key]) for key in params), (
        "Two new Adam objects take different first steps from the same input. Do they share "
        "their averages or their count? Create those in __init__, on self."
    )


@points(1, exercise="Adam")
@few
@given(problem=adam_problems)
def test_adam_first_step(student, reference, problem):
    """Each new object starts from averages of 0, and corrects for that."""
    options, params, gradients = problem
    assert_starts_afresh(student, (*options, 1e-8), params, gradients[0])
    assert_same_steps(student, reference, (*options, 1e-8), params, gradients[:1])


@points(2, exercise="Adam")
@few
@given(problem=adam_problems)
def test_adam_later_steps(student, reference, problem):
    """It carries its averages and its count from step to step."""
    options, params, gradients = problem
    for count in (2, 4):
        assert_same_steps(student, reference, (*options, 1e-8), params, gradients[:count])


@points(0.25, exercise="Adam", edge=True)
@once
@given(problem=adam_problems)
def test_adam_with_tiny_gradients(student, reference, problem):
    """eps, as given or by default, is added to the root of the corrected v. Tiny gradients tell."""
    options, params, gradients = problem
    tiny = [{key: 1e-4 * value for key, value in grads.items()} for grads in gradients[:2]]
    for grads in tiny:
        grads["W1"][0] = 0
    assert_same_steps(student, reference, (*options, 1e-4), params, tiny)
    tinier = {key: 1e-4 * value for key, value in tiny[0].items()}
    assert_same_steps(student, reference, options, params, [tinier])


@points(0.25, exercise="Adam", edge=True)
@once
@given(problem=adam_problems)
def test_adam_defaults(student, reference, problem):
    """Its settings have the stub's defaults."""
    options, params, gradients = problem
    assert_same_steps(student, reference, (), params, gradients[:1])
    assert_same_steps(student, reference, options[:1], params, gradients)


@points(0.5, exercise="Adam", edge=True)
@once
@given(problem=adam_problems, others=built_with(other_run))
def test_adam_keeps_form(student, reference, problem, others):
    """It takes any keys, in any order, keeps shapes, and does not change its arguments."""
    options, params, gradients = problem
    for start, *steps in ([params, gradients[0]], others):
        assert_same_steps(student, reference, (*options, 1e-8), start, steps, assert_well_behaved)
