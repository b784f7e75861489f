"""The checks that check("name") runs. They earn no points: hidden checks follow."""

import numpy as np
import pytest
from scipy.special import expit

from autograder.checks import (
    assert_gradient,
    assert_matches,
    assert_subgradient,
    assert_unchanged,
    assert_well_behaved,
    formula,
)
from autograder.checks.strategies import each

visible = pytest.mark.visible
array = np.array


def network(W1, b1, w2, b2):
    return {"W1": array(W1, float), "b1": array(b1, float), "w2": array(w2, float), "b2": b2}


ROWS = array([[0.5, 2, -1], [3, 1, 0.5], [-1, 0.5, 1], [2, -1.5, 1], [1, 1, -2], [-2, 0.5, 0.5]])
CLASSES = array([1.0, 0, 0, 1, 1, 0])
FIRST = network([[0.8, -0.5], [-0.4, 0.6], [0.3, 0.9]], [0.35, -0.3], [1.2, -0.7], -0.4)
SECOND = network([[-0.6, 0.4], [0.7, 0.2], [0.5, -0.8]], [-0.1, 0.4], [-0.9, 1.1], 0.3)
PROBLEMS = [(FIRST, ROWS[:4], CLASSES[:4]), (SECOND, ROWS[:5], CLASSES[:5]), (FIRST, ROWS, CLASSES)]
INPUTS = [array([-2.0, 0.5, 3]), array([4.0, -0.5, 1.5, -3]), array([0.25, -1, 5, -4, 2])]
TABLE = array([[1.0, -2, 0.5], [-1, 3, 2]])
SMOOTH = {"sigmoid_derivative": expit, "tanh_derivative": np.tanh}


@visible("relu")
@each((INPUTS[0], [0, 0.5, 3]), (INPUTS[1], [4, 0, 1.5, 0]), (INPUTS[2], [0.25, 0, 5, 0, 2]))
def test_relu_values(student, case):
    """It gives known values."""
    assert_matches(student.relu, case[1], at=(case[0],))


@visible("relu_derivative")
@each((INPUTS[0], [0.0, 1, 1]), (INPUTS[1], [1.0, 0, 1, 0]), (INPUTS[2], [1.0, 0, 1, 0, 1]))
def test_relu_derivative_values(student, case):
    """It gives known values."""
    assert_matches(student.relu_derivative, case[1], at=(case[0],))


@visible("relu_derivative", edge=True)
def test_relu_derivative_at_the_corner(student):
    """At exactly 0, it is a number from 0 to 1."""
    z, base, span = array([[-1.0, 0, 2], [0, 0, 1], [0, 1, 0]])
    assert_subgradient(student.relu_derivative, at=(z,), base=base, spans=[span])


@visible(list(SMOOTH))
@each(*INPUTS)
def test_derivative_is_a_slope(student, exercise, case):
    """It agrees with finite differences of the activation."""
    assert_gradient(getattr(student, exercise), of=SMOOTH[exercise], at=(case,))


@visible(list(SMOOTH), edge=True)
def test_derivative_far_out(student, exercise):
    """It is right far from 0."""
    assert_matches(getattr(student, exercise), np.zeros(4), at=(array([-1000.0, -50, 50, 1000]),))


ON_TABLE = {
    "relu": [[1, 0, 0.5], [0, 3, 2]],
    "relu_derivative": [[1.0, 0, 1], [0, 1, 1]],
    "sigmoid_derivative": [[0.1966119, 0.1049936, 0.2350037], [0.1966119, 0.0451767, 0.1049936]],
    "tanh_derivative": [[0.4199743, 0.0706508, 0.7864477], [0.4199743, 0.009866, 0.0706508]],
}


@visible(list(ON_TABLE), edge=True)
def test_activation_of_a_table(student, exercise):
    """It takes a table, keeps its shape, and does not change it."""
    assert_well_behaved(getattr(student, exercise), ON_TABLE[exercise], at=(TABLE,))


@visible("forward")
@each(
    (PROBLEMS[0][:2], [-0.4, 2.6, -1.38, 3.02]),
    (PROBLEMS[1][:2], [1.83, 1.84, -0.915, 0.41, 3.16]),
    (PROBLEMS[2][:2], [-0.4, 2.6, -1.38, 3.02, -0.22, -1.415]),
)
def test_forward_values(student, case):
    """It gives known values."""
    assert_matches(student.forward, case[1], at=case[0])


@visible("forward", edge=True)
def test_forward_of_one_row(student):
    """It has shape (n,), also when n is 1."""
    assert_matches(student.forward, [1.83], at=(SECOND, ROWS[:1]), exact_shape=True)


@visible("network_loss")
@each((PROBLEMS[0], 0.9641783), (PROBLEMS[1], 0.6047165), (PROBLEMS[2], 0.8138944))
def test_network_loss_values(student, case):
    """It gives known values."""
    assert_matches(student.network_loss, case[1], at=case[0], rtol=5e-4)


@visible("network_loss", edge=True)
@each((990.0, 495.1675), (100.0, 50.1675), (-990.0, 494.4))
def test_network_loss_far_out(student, case):
    """It is a single number, and is right for large logits."""
    problem = FIRST | {"b2": case[0]}, ROWS, CLASSES
    assert_matches(student.network_loss, case[1], at=problem, exact_shape=True)


GRADIENTS = [
    network(
        [[0.8098571, 0.0351766], [0.3001972, -0.0175883], [0.1256701, -0.0351766]],
        [0.2652993, -0.0351766],
        [0.5486355, 0.0703531],
        0.1216631,
    ),
    network(
        [[0.0639174, 0.3698648], [0.0240278, 0.2517111], [-0.0763589, 0.0554837]],
        [-0.0265931, 0.0627218],
        [0.0633902, 0.1627181],
        0.1142154,
    ),
    network(
        [[0.4289489, 0.0690553], [0.0891756, -0.0231266], [0.3056918, -0.0348521]],
        [0.0659104, -0.0462532],
        [0.3518875, 0.094135],
        0.02122,
    ),
]


@visible("backward")
@each(*zip(PROBLEMS, GRADIENTS, strict=True))
def test_backward_values(student, case):
    """It gives known values."""
    assert_matches(student.backward, case[1], at=case[0])


@visible("backward")
def test_backward_is_a_slope(student):
    """It agrees with finite differences of your own network_loss."""
    assert_gradient(student.backward, of=student.network_loss, at=(SECOND, ROWS, CLASSES))


@visible("backward", edge=True)
def test_backward_far_out(student):
    """Each entry has its parameter's shape, and is right for large logits."""
    for bias, expected in [
        (
            990.0,
            network(
                [[0.9, 0.175], [0.3, -0.0875], [0.15, -0.175]], [0.3, -0.175], [0.625, 0.35], 0.5
            ),
        ),
        (
            -990.0,
            network([[-0.6, 0.0], [0.45, 0.0], [-0.3, 0.0]], [-0.3, 0.0], [-0.7125, 0.0], -0.5),
        ),
    ]:
        problem = FIRST | {"b2": bias}, ROWS[:4], CLASSES[:4]
        assert_matches(student.backward, expected, at=problem, atol=5e-6, exact_shape=True)


@visible("backward", edge=True)
def test_backward_at_the_corner(student):
    """Where a unit's input is exactly 0, it uses one slope from 0 to 1."""
    problem = network([[1], [-1]], [-1], [2], 0.0), array([[3.0, 2]]), array([0.0])
    off, share = network([[0], [0]], [0], [0], 0.5), network([[3], [2]], [1], [0], 0.0)
    assert_subgradient(student.backward, at=problem, base=off, spans=[share])


# A stand-in for a gradient, which depends on every parameter and on the batch.
SLOPE = formula(
    "lambda params, X_batch, y_batch: {key: np.sin(value) + np.cos(sum(map(np.sum, "
    "params.values()))) * np.mean(np.transpose(X_batch) * np.add(y_batch, 1)) "
    "for key, value in params.items()}"
)
ORDER = array([3, 0, 5, 4, 1, 2])


@visible("sgd_epoch")
@each(
    (
        (3, 0.25),
        network(
            [[0.5522904, -0.2116333], [-0.1526217, 0.4243149], [0.2454869, 0.6198441]],
            [0.2744849, -0.0947361],
            [0.8406126, -0.3342438],
            -0.1526217,
        ),
    ),
    (
        (2, 0.3),
        network(
            [[0.2601247, -0.2168559], [-0.1803412, 0.176446], [0.0636654, 0.3055622]],
            [0.0816957, -0.1447657],
            [0.461414, -0.29385],
            -0.1803412,
        ),
    ),
    (
        (1, 0.05),
        network(
            [[0.6425907, -0.3333794], [-0.2581854, 0.4859165], [0.2590529, 0.7231235]],
            [0.2963599, -0.1836841],
            [0.9757794, -0.4865893],
            -0.2581854,
        ),
    ),
)
def test_sgd_epoch_values(student, case):
    """It gives known values."""
    assert_matches(student.sgd_epoch, case[1], at=(SLOPE, FIRST, ROWS, CLASSES, ORDER, *case[0]))


@visible("sgd_epoch", edge=True)
def test_sgd_epoch_with_a_short_batch(student):
    """It takes any keys, and a last batch that is smaller than the others."""
    at = (SLOPE, {"w": array([1.0, -2]), "b": 0.5}, ROWS, CLASSES, ORDER, 4, 0.25)
    expected = {"w": [0.4043063, -1.7579641], "b": 0.0843475}
    assert_matches(student.sgd_epoch, expected, at=at, exact_shape=True)


@visible("sgd_epoch", edge=True)
def test_sgd_epoch_looks_up_keys(student):
    """It takes a gradient whose keys come in another order."""
    swapped = formula("lambda params, X_batch, y_batch: {'b': 1.0, 'w': np.array([2.0, 4])}")
    at = (swapped, {"w": array([1.0, -2]), "b": 0.5}, ROWS, CLASSES, ORDER, 6, 0.25)
    assert_matches(student.sgd_epoch, {"w": [0.5, -3], "b": 0.25}, at=at, exact_shape=True)


SETTINGS = (0.25, 0.8, 0.95, 1e-8)
SLOPES = [SECOND, FIRST, network([[2, -1], [0.5, 3], [-2, 1]], [1, -4], [0.5, 2], -1.5)]
PATH = [
    FIRST,
    network([[1.05, -0.75], [-0.65, 0.35], [0.05, 1.15]], [0.6, -0.55], [1.45, -0.95], -0.65),
    network(
        [[0.9873705, -0.694939], [-0.6892366, 0.1163548], [-0.1872341, 1.1076533]],
        [0.4558676, -0.5578851],
        [1.3873705, -0.9772648],
        -0.5873705,
    ),
    network(
        [[0.811598, -0.5265356], [-0.8075117, -0.087524], [-0.0672206, 0.9712062]],
        [0.2575126, -0.3867558],
        [1.2875611, -1.1346439],
        -0.4085944,
    ),
]


@visible("Adam")
def test_adam_starts_afresh(student):
    """A new object knows nothing of earlier ones."""
    first = student.Adam(*SETTINGS).step(FIRST, SECOND)
    second = student.Adam(*SETTINGS).step(FIRST, SECOND)
    assert all(np.allclose(first[key], second[key]) for key in FIRST), (
        "Two new Adam objects take different first steps from the same input. Do they share "
        "their averages or their count? Create those in __init__, on self."
    )


@visible("Adam")
@each(1, 2, 3)
def test_adam_values(student, case):
    """It gives known values after 1, 2 and 3 steps."""
    opt = student.Adam(*SETTINGS)
    for step in range(case - 1):
        opt.step(PATH[step], SLOPES[step])
    assert_matches(opt.step, PATH[case], at=(PATH[case - 1], SLOPES[case - 1]))


@visible("Adam", edge=True)
def test_adam_with_tiny_gradients(student):
    """It takes any keys, and adds eps to the root of the corrected v."""
    at = {"w": array([1.0, 1, 1]), "b": 2.0}, {"w": array([0, 0.001, -0.003]), "b": 0.004}
    opt = student.Adam(0.5, 0.9, 0.999, 0.001)
    assert_matches(opt.step, {"w": [1, 0.75, 1.375], "b": 1.6}, at=at, exact_shape=True)


@visible("Adam", edge=True)
def test_adam_leaves_arguments_alone(student):
    """It has the stub's defaults, and does not change its arguments."""
    expected = network(
        [[0.801, -0.501], [-0.401, 0.599], [0.299, 0.901]], [0.351, -0.301], [1.201, -0.701], -0.401
    )
    assert_well_behaved(student.Adam().step, expected, at=(FIRST, SECOND))


ARGUMENTS = {
    "forward": (FIRST, ROWS),
    "network_loss": (FIRST, ROWS, CLASSES),
    "backward": (FIRST, ROWS, CLASSES),
    "sgd_epoch": (SLOPE, FIRST, ROWS, CLASSES, ORDER, 3, 0.1),
}


@visible(list(ARGUMENTS), edge=True)
def test_arguments_are_left_alone(student, exercise):
    """It does not change its arguments."""
    assert_unchanged(getattr(student, exercise), at=ARGUMENTS[exercise])
