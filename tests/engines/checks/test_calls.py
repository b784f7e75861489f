"""What crosses between a check and an answer: objects, repeated calls, exceptions, generators."""

import pytest

from autograder.engines.checks import judge
from autograder.errors import UserError
from tests.engines.checks.workshop import assess, graded, pool_for, suite_of, write_course

SOLUTION = """
import itertools

import numpy as np


class ShapeError(Exception):
    pass


def forward(x, w):
    return x * w, (x, w)


def backward(dout, cache):
    x, w = cache
    return dout * w


def noisy(x):
    mask = np.random.default_rng().random(x.shape) < 0.5
    return x * mask, mask


def unnoisy(dout, mask):
    return dout * mask


def collect(x, seen=None):
    return [*(seen or []), x]


def sample(seed):
    return np.random.default_rng(seed).random(3)


def dropout(x, rng):
    return x * (rng.random(x.shape) < 0.5)


def invert(A):
    if A.ndim != 2:
        raise ShapeError("no matrix")
    assert len(A) == len(A.T)
    if not A.any():
        raise RuntimeError("all zero")
    return np.linalg.inv(A)


class Tally:
    def __init__(self):
        self.total = 0.0

    def add(self, x):
        self.total += x

    def absorb(self, other):
        self.total += other.total


def counters(n):
    return [Tally() for _ in range(n)], n


def halvings(x):
    for count in itertools.count():
        if x / 2.0**min(count, 1000) < 1:
            return count + x / 100


def shrink(x):
    return x / 2


class _Secret:
    def __init__(self):
        self.number = np.random.default_rng().random()

    def is_near(self, guess):
        return abs(guess - self.number) < 1e-6


def secret():
    return _Secret()
"""
HIDDEN = """
x, w = np.array([1.0, 2.0, 3.0]), np.array([0.5, -1.0, 2.0])


@points(1, exercise="forward")
def test_forward(student):
    out, _ = student.forward(x, w)
    assert_matches(x * w, out)  # the student's on the expected side, as in a test of symmetry
    assert np.allclose(out, x * w)


@points(1, exercise="backward")
def test_backward(student):
    _, cache = student.forward(x, w)
    assert_matches(student.backward, 2 * w, at=(np.full(3, 2.0), cache))


@points(1, exercise=["noisy", "unnoisy"])
def test_noise(student, exercise):
    out, cache = student.noisy(np.ones(64))
    assert np.array_equal(student.unnoisy(np.ones(64), cache), out)
    assert not np.array_equal(student.noisy(np.ones(64))[0], out)


@points(1, exercise="collect")
def test_no_memory(student):
    assert list(student.collect.raw(1)) == list(student.collect.raw(1)) == [1]


@points(1, exercise="sample")
def test_one_seed_one_result(student):
    assert np.array_equal(student.sample(7), student.sample(7))


@points(1, exercise="dropout")
def test_generator(student):
    rng = np.random.default_rng(0)
    first, second = (student.dropout(np.ones(64), rng) for _ in range(2))
    assert not np.array_equal(first, second)
    assert np.array_equal(student.dropout(np.ones(64), np.random.default_rng(0)), first)


@points(1, exercise="invert")
def test_runtime_error(student):
    with pytest.raises(RuntimeError):
        student.invert(np.zeros((2, 2)))


@points(2, exercise="invert")
def test_library_error(student):
    with pytest.raises(np.linalg.LinAlgError, match="^Singular matrix$"):
        student.invert(np.ones((2, 2)))


@points(4, exercise="invert")
def test_own_error(student, reference):
    with pytest.raises(reference.ShapeError):
        student.invert(np.ones(2))


@points(8, exercise="invert")
def test_assertion(student):
    with pytest.raises(AssertionError):
        student.invert(np.ones((2, 3)))


@points(1, exercise="Tally")
def test_two_objects(student):
    one, other = student.Tally(), student.Tally()
    one.add(1.0)
    other.add(2.0)
    one.absorb(other)
    other.add(4.0)
    one.absorb(other)
    assert (one.total, other.total) == (9.0, 6.0)


@points(1, exercise="counters")
def test_objects_in_a_list(student):
    (first, second), _ = student.counters(2)
    first.total = 2.0
    first.add(1.0)
    assert (first.total, second.total) == (3.0, 0.0)


@points(1, exercise="halvings")
@pytest.mark.parametrize("unused", [0])
@given(x=st.sampled_from([3.0, 9.0, 20.0, 70.0]))
def test_halvings(student, reference, x, unused):
    assert_matches(student.halvings, reference.halvings, at=(x,))


@points(1, exercise="shrink")
def test_until_small(student):
    size = 8.0
    while size > 1:
        size = student.shrink(size)


@points(1, exercise="shrink", edge=True)
def test_through_map(student):
    for got, due in zip(map(student.shrink, [-2.0]), [-1.0]):
        assert got == due


@points(1, exercise="secret")
def test_with_a_random_object_of_the_reference(student, reference):
    student.secret()
    hidden = reference.secret()
    assert hidden.is_near(student.shrink(2 * hidden.number))
"""
SLOPE = """
@points(1, exercise="backward")
def test_slope(student, reference):
    def slope(x):
        return student.backward(np.ones(3), student.forward(x, w)[1])

    assert_gradient(slope, of=lambda x: reference.forward(x, w)[0], at=(x,))
    _, cache = student.forward(x, w)
    assert_matches(lambda dout, kept: student.backward(dout, kept), w, at=(np.ones(3), cache))
"""
MISTAKES = """
@mistake("collect", "The default list is shared between calls.")
def shared_default(x, seen=[]):
    seen.append(x)
    return seen
"""


def caching(prelude, made, read):
    return (
        f"{prelude}\ndef forward(x, w):\n    return x * w, {made}\n"
        f"def backward(dout, cache):\n    return dout * {read}"
    )


CACHES = {
    "tuple": caching("", "(x, w)", "cache[1]"),
    "other order": caching("", "(w, x)", "cache[0]"),
    "longer tuple": caching("", "(x, w, x.shape)", "cache[1]"),
    "dict": caching("", "{'x': x, 'w': w}", "cache['w']"),
    "list": caching("", "[x, w]", "cache.pop()"),
    "array": caching("", "w", "cache"),
    "nothing": caching("W = np.array([0.5, -1.0, 2.0])", "None", "W"),
    "named tuple": caching(
        "from collections import namedtuple\nC = namedtuple('C', 'x w')", "C(x, w)", "cache.w"
    ),
    "object": caching("from types import SimpleNamespace as S", "S(w=w)", "cache.w"),
    "object in a tuple": caching(
        "from types import SimpleNamespace as S", "(x, S(w=w))", "cache[1].w"
    ),
    "closure": caching("", "lambda: w", "cache()"),
}
RANDOM_OBJECT = """
def noisy(x):
    mask = np.random.default_rng().random(x.shape) < 0.5
    return x * mask, lambda dout: dout * mask
def unnoisy(dout, cache):
    return cache(dout)
"""
SHARED_DEFAULT = "def collect(x, seen=[]):\n    seen.append(x)\n    return seen"
IGNORED_SEED = "def sample(seed):\n    return np.random.random(3)"
WRONG_HALVINGS = "def halvings(x):\n    return np.sin(x)"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    hidden = f"from hypothesis import given, strategies as st\n{HIDDEN}"
    return write_course(tmp_path_factory.mktemp("calls"), SOLUTION, hidden, mistakes=MISTAKES)


@pytest.fixture(scope="module")
def suite(assignment):
    return suite_of(assignment)


@pytest.fixture(scope="module")
def result_of(suite):
    return lambda exercise, code="": assess(suite, exercise, f"{SOLUTION}\n{code}")


def test_the_solution_earns_everything(assignment, result_of):
    assert [name for name in assignment.exercises if not result_of(name).passed] == []


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_of_any_form_can_be_passed_back(result_of, cache):
    assert result_of("forward", CACHES[cache]).passed
    assert result_of("backward", CACHES[cache]).passed


@pytest.mark.parametrize("solved", ["tuple", "dict", "array", "named tuple", "object"])
def test_the_solutions_own_cache_may_have_any_form_too(tmp_path, solved):
    hidden = HIDDEN[: HIDDEN.index('@points(1, exercise=["noisy"')] + SLOPE
    suite = suite_of(write_course(tmp_path, f"import numpy as np\n{CACHES[solved]}", hidden))
    for cache, code in CACHES.items():
        for exercise in ("forward", "backward"):
            assert assess(suite, exercise, f"import numpy as np\n{code}").passed, cache


@pytest.mark.parametrize("out", ["x + w", "None", "(x * w)[:2]", "x * np.nan", "object()", "3.0"])
def test_the_part_that_the_check_looks_at_is_judged(result_of, out):
    assert not result_of("forward", f"def forward(x, w):\n    return {out}, {{}}").passed


def test_the_lines_for_a_passed_back_object_reproduce_the_failure(result_of):
    code = caching("from types import SimpleNamespace as S", "S(w=w)", "-cache.w")
    finding = result_of("backward", code).findings[0]
    assert finding.mistake == "sign"
    making, call = finding.lines.split("\nbackward")
    exec(f"{SOLUTION}\n{code}\n{making}", namespace := {})
    assert list(eval(f"backward{call}", namespace)) == [-1, 2, -4]


def test_a_random_object_is_the_same_one_when_it_is_passed_back(result_of):
    assert result_of("unnoisy", RANDOM_OBJECT).passed


def test_objects_can_be_handed_to_each_other(result_of):
    assert not result_of("Tally", "Tally.absorb = lambda self, other: None").passed
    assert not result_of("counters", "def counters(n):\n    return [Tally()] * n, n").passed


def test_a_repeated_call_is_a_new_call(result_of):
    assert result_of("collect", SHARED_DEFAULT).mistake == "shared_default"
    assert not result_of("sample", IGNORED_SEED).passed


def test_a_generator_goes_on_from_where_the_last_call_left_it(result_of):
    ignoring = "def dropout(x, rng):\n    return x * (np.random.default_rng(0).random(64) < 0.5)"
    assert not result_of("dropout", ignoring).passed


@pytest.mark.parametrize(
    ("statement", "score"),
    [
        ("raise RuntimeError", 1),
        ("raise RecursionError", 1),
        ("raise np.linalg.LinAlgError('Singular matrix')", 2),
        ("raise ShapeError", 4),
        ("assert False", 8),
        ("raise ValueError('Singular matrix')", 0),
        ("raise NotImplementedError", 0),
        ("raise SystemExit", 0),
        ("raise ExceptionGroup('several', [OSError()])", 0),
        ("b'\\xff'.decode()", 0),
        ("import pytest; pytest.skip()", 0),
        ("return A", 0),
    ],
)
def test_an_exception_counts_as_its_own_type_and_no_other(result_of, statement, score):
    assert result_of("invert", f"def invert(A):\n    {statement}").score == score


def test_a_check_that_waits_for_convergence_ends(suite, result_of, monkeypatch):
    (check,) = suite.stages["shrink"][0].checks
    assert check.max_calls == 5000
    monkeypatch.setattr(check, "max_calls", 50)
    assert "unfinished after 50 calls" in result_of("shrink", "shrink = lambda x: x").message


def test_a_stop_iteration_does_not_end_the_checks_loop(result_of):
    assert result_of("shrink", "shrink = lambda x: x / 2 if x > 0 else next(iter(()))").score == 1


def test_the_references_objects_agree_with_what_it_has_replied(result_of):
    for error in (1e-9, 2e-9):
        result_of("Tally")
        assert result_of("secret", f"shrink = lambda x: x / 2 + {error}").passed


def test_a_diagnosis_that_fails_costs_only_the_hint(result_of, monkeypatch):
    monkeypatch.setattr(judge, "diagnose", lambda *arguments: 1 / 0)
    result = result_of("invert", "def invert(A):\n    raise RuntimeError('another text')")
    assert (result.score, result.message) == (1, 'Your invert fails the check "library error"')


def test_comparing_an_object_is_the_authors_error(tmp_path):
    hidden = '@points(1, exercise="make")\ndef test_it(student):\n    assert student.make() != 1'
    assignment = write_course(tmp_path, "def make():\n    return object()", hidden)
    with pytest.raises(UserError, match="cannot be compared"):
        suite_of(assignment)


@pytest.mark.slow
def test_all_of_this_holds_in_the_sandbox(assignment):
    def failed(*code):
        result = graded(pool, "\n".join([SOLUTION, *code]))
        return [name for name, each in result.exercises.items() if not each.passed]

    with pool_for(assignment) as pool:
        for code in CACHES.values():
            assert failed(code, RANDOM_OBJECT) == []
        assert failed(SHARED_DEFAULT, IGNORED_SEED) == ["collect", "sample"]
        # Some edits to this answer never end, and the search tries them.
        assert failed(WRONG_HALVINGS) == ["halvings"]


@pytest.mark.slow
def test_the_ta_hears_of_a_backward_that_cannot_read_the_solutions_cache(tmp_path):
    solution = caching("import numpy as np", "(x, w)", "cache[1]")
    hidden = """
@points(1, exercise="forward")
def test_forward(student):
    assert student.forward(2.0, 3.0)[0] == 6

@points(1, exercise="backward")
def test_backward(student):
    assert student.backward(2.0, student.forward(2.0, 3.0)[1]) == 6
"""
    wrong = caching("", "{'w': -w}", "cache['w']").replace("x * w", "-x * w")
    with pool_for(write_course(tmp_path, solution, hidden)) as pool:
        result = graded(pool, wrong)
    assert "tuple indices" not in result.exercises["backward"].message
    assert "backward may lose its points only through the mistake in forward" in result.for_staff[0]
