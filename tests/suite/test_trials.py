"""A check that cannot fail is refused, and one that asserts properties gets any form of answer."""

import re

import pytest

from autograder.errors import UserError
from tests.engines.checks.workshop import assess, cell, lesson_for, suite_of, write_course
from tests.support import HW, RIGHT, notebook, place, run

SOLUTION = """
import numpy as np
import pandas as pd

def double(x):
    return 2 * np.asarray(x)

def total(x):
    return float(np.sum(x))

def charge(n):
    return n * 1.6e-19

def table():
    return pd.DataFrame({"a": [1.0, 2.0], "b": ["x", "y"]})

def words():
    return ["one", "two"]

def nothing():
    return []

def name():
    return "ada"

def sample(seed):
    return np.random.default_rng(seed).random(3)

def apply(f):
    f(1)

def root(x):
    if x < 0:
        raise ValueError
    return x**0.5

class Tally:
    def __init__(self):
        self.items = []

    def add(self, x):
        self.items.append(x)
        return len(self.items)
"""
PRELUDE = "import math, re\nfrom collections.abc import Sized\nx = np.array([1.0, -2.0, 3.0])\n"
CANNOT_FAIL = [
    "s.double(x)",
    "s.double(x); assert True",
    "np.allclose(s.double(x), 2 * x)",
    "s.total(x) == 2",
    "assert s.total(x) == 2 or True",
    "assert (s.double(x) == 2 * x).all",
    "assert (each > 0 for each in s.double(x))",
    "s.double(x); assert_matches(r.double, r.double, at=(x,))",
    "assert_matches(s.double, s.double, at=(x,))",
    "assert_matches(s.double(x), s.double(x))",
    "assert_matches(s.name(), s.name())",
    "assert_matches(s.table(), s.table())",
    "assert np.allclose(s.double(x), s.double(x))",
    "np.testing.assert_allclose(s.double(x), s.double(x))",
    "assert s.total(x) == s.total(x)",
    "assert s.total(x) == pytest.approx(s.total(x))",
    "assert math.isclose(s.total(x), s.total(x))",
    "got = s.total(x); assert got == got",
    "got = s.double(x); assert_matches(got, got)",
    "got = s.double(x)\n    for n in range(0):\n        assert got[n] == 0",
    "assert np.all(s.double(x[:0]) > 0)",
    "assert np.allclose(s.double(x[:0]), r.double(x[:0]))",
    "assert np.allclose(s.double(x)[3:3], r.double(x)[3:3])",
    "mine = x.copy(); s.double(mine); assert (mine == x).all()",
    "try:\n        assert s.total(x) == 2\n    except AssertionError:\n        pass",
]
TOO_LOOSE = [
    "assert_matches(s.charge, r.charge, at=(3,))",
    "assert_well_behaved(s.double, r.double, at=(x * 4e-7,))",
    "assert_matches(s.charge(3), 4.8e-19)",
    "assert_matches(s.table(), r.table(), atol=5)",
    "assert_matches(s.double, r.double, at=(x,), atol=10)",
    "assert_matches(s.double, r.double, at=(x,), rtol=1)",
    "assert np.isclose(s.charge(3), r.charge(3))",
    "assert s.charge(3) == pytest.approx(r.charge(3))",
]
SOUND = [
    "try: s.root(0.0)\n    except ValueError: pytest.fail('0 has a root')",
    "assert len(s.nothing()) == 0",
    "assert_matches(s.charge, r.charge, at=(3,), atol=0)",
    "assert_matches(s.double, r.double, at=(x * 1e-17,), atol=1e-6)",
    "assert_matches(s.double, r.double, at=(x * 0,))",
    "assert_matches(s.double, r.double, at=(x[:0],))",
    "for n in (1, 1e20): assert_matches(s.charge, r.charge, at=(n,))",
    "assert abs(s.charge(3)) < 1e-6",
    "assert_unchanged(s.double, at=(x,))",
    "assert_row_order_ignored(s.total, at=(x,), rows=(0,))",
    "assert s.double(x) is not None",
    "assert len(s.double(x)) <= 10",
    "assert len(s.double(x[:0])) == 0",
    "assert s.double(x).dtype == float",
    "assert isinstance(s.total(x), float)",
    "assert np.isfinite(s.double(x)).all()",
    "assert not math.isnan(s.total(x))",
    "assert s.total(x) != 42",
    "assert np.allclose(s.double(-x), -s.double(x))",
    "assert 'id' not in s.table().columns",
    "assert s.table().isna().sum().sum() == 0",
    "assert s.table().equals(s.table().dropna())",
    "assert 'the' not in set(s.words())",
    "assert s.name() == s.name().lower()",
    "assert not re.search('[0-9]', s.name())",
    "assert np.array_equal(s.sample(7), s.sample(7))",
    "assert not np.array_equal(s.sample(7), s.sample(8))",
    "seen = []; s.apply(seen.append); assert seen",
    "with pytest.raises(ValueError): s.root(-1)",
    "assert s.Tally().add(1) == s.Tally().add(1)",
    "assert hasattr(s.Tally(), 'items')",
    "assert isinstance(s.Tally(), r.Tally)",
]


def problems_with(root, bodies, mistakes=""):
    """Load a file with a check for each body, and return what is said of each."""
    hidden = PRELUDE
    for number, body in enumerate(bodies):
        exercise = re.search(r"\bs\.(\w+)", body)[1]
        hidden += f"@points(1, exercise='{exercise}')\ndef test_{number}(student, reference):\n"
        hidden += f"    s, r = student, reference\n    {body}\n"
    used = {re.search(r"\bs\.(\w+)", body)[1] for body in bodies}
    lesson = lesson_for("\n".join(f"def {name}(): pass" for name in used))
    try:
        suite_of(write_course(root, SOLUTION, hidden, lesson=lesson, mistakes=mistakes))
    except UserError as error:
        found = [re.search(r": test_(\d+) (.*)", line) for line in str(error).split("\n")]
        assert all(found), error
        return {bodies[int(each[1])]: each[2] for each in found}
    return {}


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    return problems_with(tmp_path_factory.mktemp("course"), CANNOT_FAIL + TOO_LOOSE + SOUND)


@pytest.mark.parametrize("body", CANNOT_FAIL)
def test_a_check_that_cannot_fail_is_refused(problems, body):
    assert problems.get(body, "").startswith("cannot fail")


@pytest.mark.parametrize("body", TOO_LOOSE)
def test_a_tolerance_that_hides_the_values_is_refused(problems, body):
    assert "atol=0" in problems.get(body, "")


@pytest.mark.parametrize("body", SOUND)
def test_a_sound_check_is_not(problems, body):
    assert problems.get(body) is None


def test_a_check_that_nothing_is_raised_is_sound_if_a_listed_mistake_raises(tmp_path):
    mistakes = "@mistake('total', 'It needs an entry.')\ndef from_first(x):\n"
    mistakes += "    return x[0] + np.sum(x[1:])"
    assert problems_with(tmp_path, ["s.total(np.zeros(0))"], mistakes) == {}


def test_a_listed_mistake_shows_that_a_check_can_fail(tmp_path):
    mistakes = "@mistake('total', 'It remembers.')\ndef adds_on(x, seen=[]):\n"
    mistakes += "    seen.append(x)\n    return np.sum(seen)"
    assert problems_with(tmp_path, ["assert s.total(x) == s.total(x)"], mistakes) == {}


@pytest.mark.parametrize(
    ("command", "body", "words"),
    [
        ("grade", "student.penalty(W, 1.0)", "test_weak cannot fail"),
        ("audit", "student.penalty(W, 1.0)", "test_weak cannot fail"),
        ("audit", "assert (student.penalty(W, 1.0) == 2, 'No.')", "remove parentheses"),
    ],
)
def test_the_commands_stop_and_name_the_check(course, command, body, words):
    with (course / "reference" / HW / "test_hidden.py").open("a") as file:
        file.write("\nimport numpy as np\nW = np.ones(2)\n")
        file.write(
            f"@pytest.mark.points(1, exercise='penalty')\ndef test_weak(student):\n    {body}"
        )
    place(course, "ada", notebook(course, RIGHT))
    assert words in " ".join(run(course, command, HW, code=1).split())


TINY = "import numpy as np\nerrors = 1.6e-6 / 16.0 ** np.arange(4)"


def variables(*names):
    return "".join(cell(f"{name} = ...") + cell(f'check("{name}")') for name in names)


def test_tiny_values_are_graded_once_the_check_states_its_tolerance(tmp_path):
    def suite(tolerance):
        hidden = "@points(2, exercise='errors')\ndef test_it(student, reference):\n"
        hidden += f"    assert_matches(student.errors, reference.errors{tolerance})"
        return suite_of(write_course(tmp_path, TINY, hidden, lesson=variables("errors")))

    with pytest.raises(UserError, match=r"at most 1\.6e-06"):
        suite("")
    answers = [TINY, TINY.replace("16.0", "2.0"), "errors = [7e-7, 8e-7, 9e-7, 1e-6]"]
    exact = suite(", atol=0")
    assert [assess(exact, "errors", code).score for code in answers] == [2, 0, 0]


SPLIT = """
import pandas as pd
data = pd.Series([3.5, 1, 4, 1, 5, 9, 2, 6], index=[f"row{n}" for n in range(8)])
mixed = data.sample(frac=1, random_state=0)
train, test = mixed[:4], mixed[4:]
average = test.mean()
halves = lambda: (train, test)
"""
SPLIT_CHECKS = """
@points(1, exercise="train")
def test_train(student):
    assert len(student.train) == 4, "Take 4 rows, with any seed."

@points(1, exercise="average")
def test_average(student):
    assert_matches(student.average, student.test.mean())

@points(1, exercise="halves")
def test_halves(student):
    train, test = student.halves()
    assert train.index.intersection(test.index).empty
"""
OWN_SPLIT = SPLIT.replace("random_state=0)", "random_state=42).reset_index(drop=True)")


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    lesson = variables("train", "average") + lesson_for("def halves(): pass")
    root = tmp_path_factory.mktemp("split")
    suite = suite_of(write_course(root, SPLIT, SPLIT_CHECKS, lesson=lesson))
    return lambda code: [assess(suite, name, code) for name in ("train", "average", "halves")]


@pytest.mark.parametrize(
    ("old", "new", "scores", "words"),
    [
        ("", "", [1, 1, 1], ""),
        (".reset_index(drop=True)", ".to_numpy()", [1, 1, 0], "a Series of shape (4,)"),
        ("mixed[:4], mixed[4:]", "mixed[:5], mixed[5:]", [0, 1, 1], "Take 4 rows"),
        ("mixed[:4], mixed[4:]", "None, mixed[4:]", [0, 1, 0], "None"),
        ("mixed[:4], mixed[4:]", "mixed[:0], mixed[4:]", [0, 1, 0], "shape (0,)"),
        ("test.mean()", "test.sum()", [1, 0, 1], "Your average"),
    ],
)
def test_a_check_of_properties_gets_another_form_unchanged(split, old, new, scores, words):
    results = split(OWN_SPLIT.replace(old, new))
    assert [each.score for each in results] == scores
    assert words in " ".join(each.message for each in results)
    assert not re.search(r"row\d", repr(results))


@pytest.mark.parametrize(
    ("body", "wrong"),
    [
        ("assert np.allclose(student.f(np.ones(3)), [2, 2, 2])", "2.0"),
        ("assert np.allclose(student.f(x), reference.f(x))", "np.stack([2 * x] * 3)"),
        ("for got, due in zip(student.f(x), [2, -4, 6]): assert got == due", "2 * x[:2]"),
        ("assert np.all(student.f(abs(x)) > 0)", "x[:0]"),
        ("assert not np.any(student.f(abs(x)) < 0)", "x * np.nan"),
        ("assert np.all(student.f(abs(x)) > 0)", "2 * x + 1j"),
    ],
)
def test_no_wrong_form_slips_through_a_comparison(tmp_path, body, wrong):
    hidden = f"{PRELUDE}@points(1, exercise='f')\ndef test_it(student, reference):\n    {body}"
    suite = suite_of(write_course(tmp_path, "def f(x):\n    return 2 * x", hidden))
    assert assess(suite, "f", "def f(x):\n    return list(2 * x)").passed
    assert not assess(suite, "f", f"import numpy as np\ndef f(x):\n    return {wrong}").passed


@pytest.mark.parametrize(
    ("answer", "is_one"),
    [
        ("model = Template('$a')", True),
        ("class Mine(Template): pass\nmodel = Mine('$a')", True),
        ("model = Formatter()", False),
        ("class Template: pass\nmodel = Template()", False),
        ("model = 3", False),
    ],
)
def test_a_check_can_ask_for_the_class_of_an_object(tmp_path, answer, is_one):
    imports = "from string import Formatter, Template\n"
    hidden = f"{imports}@points(1, exercise='model')\ndef test_it(student):\n"
    hidden += "    assert isinstance(student.model, int | Template), 'Make a Template.'\n"
    hidden += "    assert not isinstance(student.model, (int, Formatter)), 'Make a Template.'"
    solution = f"{imports}model = Template('')"
    suite = suite_of(write_course(tmp_path, solution, hidden, lesson=variables("model")))
    result = assess(suite, "model", imports + answer)
    assert result.passed == is_one
    assert is_one or "Make a Template." in result.message


SQUARE = """
import torch

def square(x):
    return x * x
"""
GRADIENT_OF = """
def gradient_of_square(x):
    square(x.requires_grad_()).sum().backward()
    return x.grad
"""


@pytest.mark.frameworks
def test_backward_on_a_copy_is_refused_and_works_on_the_students_side(tmp_path):
    pytest.importorskip("torch")

    def suite(body):
        hidden = "import torch\n@points(1, exercise='square')\ndef test_it(student, reference):\n"
        hidden += "    x = torch.tensor([1.0, 2.0], requires_grad=True)\n"
        hidden += f"    assert_matches(student.square, reference.square, at=(x,))\n    {body}"
        solution = SQUARE + GRADIENT_OF
        return suite_of(write_course(tmp_path, solution, hidden, lesson=lesson_for(SQUARE)))

    with pytest.raises(UserError, match="copy without its graph"):
        suite("student.square(x).sum().backward(); assert x.grad is None")
    sound = suite("assert_matches(student.gradient_of_square, [2.0, 4.0], at=(x,))")
    cut = SQUARE.replace("x * x", "(x * x).detach().requires_grad_()")
    assert [assess(sound, "square", code + GRADIENT_OF).score for code in (SQUARE, cut)] == [1, 0]
