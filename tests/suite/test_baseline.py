"""A check that is not run, because its baseline accepts the replies, would have passed."""

import numpy as np
import pytest

from autograder.checks import assert_descends
from autograder.checks.calling import Watched
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.outcomes import Outcome
from autograder.suite.baseline import Baseline
from autograder.values import wire
from tests.engines.checks.workshop import assess, suite_of, write_course

SOLUTION = """
import numpy as np

def loss(w, X, y):
    return np.mean((X @ w - y) ** 2)

def slope(w, X, y):
    return 2 * X.T @ (X @ w - y) / len(y)

def signs(w):
    return np.sign(w)

def pair(w):
    return w * 2, w.sum()
"""
DATA = """
w = np.array([0.5, -1.0])
at = w, np.array([[1.0, 2.0], [3.0, -1.0], [0.5, 0.25]]), np.array([1.0, 0.0, 2.0])
"""
# The exercise and the body of each check. These leave a right answer some leeway.
WITH_LEEWAY = {
    "matches": ("pair", "assert_matches(student.pair, reference.pair, at=(w,))"),
    "at_the_edge": ("signs", "assert_matches(student.signs, np.sign(w) + 9e-6, at=(w,))"),
    "well_behaved": ("slope", "assert_well_behaved(student.slope, reference.slope, at=at)"),
    "unchanged": ("signs", "assert_unchanged(student.signs, at=(w,))"),
    "gradient": ("slope", "assert_gradient(student.slope, of=reference.loss, at=at)"),
    "row_order": ("loss", "assert_row_order_ignored(student.loss, at=at)"),
    "descends": ("loss", "assert_descends(loss=student.loss, gradient=reference.slope, at=at)"),
    "steps": ("slope", "assert_descends(loss=reference.loss, gradient=student.slope, at=at)"),
    "kink": ("signs", "assert_subgradient(student.signs, at=(0.0,), base=0.0, spans=[1.0])"),
    "plane": ("signs", "assert_subgradient_inequality(student.signs, of=abs, at=(0.75,))"),
}
# These see a reply themselves, go on from it, or compare it exactly.
WITHOUT = {
    "seen": ("loss", "np.testing.assert_equal(student.loss(*at), reference.loss(*at))"),
    "seen_and_matched": (
        "loss",
        "seen = student.loss(*at); assert_matches(student.loss, reference.loss, at=at); "
        "np.testing.assert_equal(seen, reference.loss(*at))",
    ),
    "wrapped": (
        "signs",
        "assert_matches(lambda w: student.signs(w) * 1e9, 1e9, at=(1.0,), rtol=0)",
    ),
    "integers": ("signs", "assert_matches(student.signs, np.array([1, -1]), at=(w,))"),
    "both_theirs": ("slope", "assert_descends(loss=student.loss, gradient=student.slope, at=at)"),
    "their_loss": ("loss", "assert_gradient(reference.slope, of=student.loss, at=at)"),
}
CHECKS = WITH_LEEWAY | WITHOUT
ALTERED = """
right, rng = {name}, np.random.default_rng({seed})

def moved(value):
    if isinstance(value, tuple):
        return tuple(map(moved, value))
    return value + {size} * rng.choice([-1, 1], np.shape(value))

def {name}(*arguments):
    value = moved(right(*arguments))
    return {returned}
"""
OTHER_FORMS = [
    "(value[0], np.nan) if type(value) is tuple else value * np.nan",
    "[value]",
    "np.atleast_2d(value[0] if type(value) is tuple else value)",
    "value[::-1] if type(value) is tuple else np.float16(value)",
    "(np.asarray(arguments[0]).__imul__(2), value)[1]",
    "1 / 0",
]


def altered(exercise, size, seed=0, returned="value"):
    return SOLUTION + ALTERED.format(name=exercise, size=size, seed=seed, returned=returned)


@pytest.fixture(scope="module")
def suites(tmp_path_factory):
    """The checks as they are, and the same with no baseline to go by."""
    hidden = DATA
    for name in ("loss", "slope", "signs", "pair"):
        hidden += f"@points(0, exercise='{name}')\ndef test_{name}(student):\n"
        hidden += f"    try: student.{name}()\n    except TypeError: pass\n"
    for name, (exercise, body) in CHECKS.items():
        hidden += f"@points(1, exercise='{exercise}', edge=True)\n"
        hidden += f"def test_{name}(student, reference):\n    {body}\n"
    assignment = write_course(tmp_path_factory.mktemp("course"), SOLUTION, hidden)
    usual, thorough = suite_of(assignment), suite_of(assignment)
    for check in thorough.checks:
        check.baseline = None
    return usual, thorough


def is_vouched_for(suite, name, code):
    [check] = (each for each in suite.checks if each.id == f"test_{name}")
    exec(code, namespace := {})
    student = Respondent.of(namespace)
    student.fetch(check.script)
    return check.baseline.accepts(student.known)


@pytest.mark.parametrize("name", CHECKS)
def test_only_a_reply_that_an_assertion_alone_saw_may_differ(suites, name):
    assert is_vouched_for(suites[0], name, SOLUTION)
    is_vouched = is_vouched_for(suites[0], name, altered(CHECKS[name][0], 1e-13))
    assert is_vouched == (name in WITH_LEEWAY)


@pytest.mark.parametrize("exercise", ["loss", "slope", "signs", "pair"])
def test_results_are_those_of_running_every_check(suites, exercise):
    sizes = np.geomspace(1e-7, 3, 40)
    answers = [altered(exercise, size, seed) for seed, size in enumerate(sizes)]
    answers += [altered(exercise, 1e-13, returned=form) for form in OTHER_FORMS]
    scores = set()
    for code in answers:
        usual, thorough = (assess(suite, exercise, code) for suite in suites)
        assert usual == thorough, code
        scores.add(usual.score)
    assert len(scores) > 1


def test_a_slope_within_its_leeway_leads_to_the_very_same_steps():
    class Noting(Watched):
        _is_solution = True

        def __init__(self, function):
            self.function, self.points = function, []

        def __call__(self, w):
            self.points.append(w.tobytes())
            return self.function(w)

        def note_leeway(self, measure, calls):
            self.leeway = measure()

    def steps_and_leeway(w, slope):
        loss, gradient = Noting(lambda w: w @ w), Noting(lambda w: slope)
        assert_descends(loss=loss, gradient=gradient, at=(w,))
        return loss.points, gradient.leeway

    rng = np.random.default_rng(0)
    for size in rng.integers(2, 30, 300):
        w = rng.normal(size=size) * 10 ** rng.uniform(0, 2)
        steps, leeway = steps_and_leeway(w, 2 * w)
        assert leeway > 0
        assert steps_and_leeway(w, 2 * w + leeway * rng.choice([-1, 1], size))[0] == steps


NUMBERS = {
    "float": float,
    "NumPy's float": np.float64,
    "array": lambda number: np.full((2, 3), number),
    "array in a tuple": lambda number: (np.full(2, number),),
    "pair": lambda number: (np.full(2, number), number),
    "large array": lambda number: np.full(10_000, number),
}


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize("right", [0.0, 2.5])
def test_numbers_are_read_rightly_from_the_bytes_of_any_form(name, right):
    call, make = Call().then("f", [], {}, None), NUMBERS[name]
    baseline = Baseline({call: Outcome(wire.encode(make(right)))}, {call: 1e-6})

    def vouches(data):
        return baseline.accepts({call: Outcome(data)})

    near = wire.encode(make(right + 1e-7))
    assert vouches(near)
    assert not any(vouches(wire.encode(make(right + off))) for off in (1e-5, 1.0, np.nan))
    assert not any(map(vouches, [near[:-8], near + bytes(8), near[1:]]))
