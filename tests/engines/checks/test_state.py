"""Whatever state the author's code keeps, every student meets it as it was loaded."""

import pytest

from tests.engines.checks.workshop import (
    assess,
    cell,
    graded,
    lesson_for,
    pool_for,
    suite_of,
    write_course,
)

SOLUTION = "import numpy as np\n\ndef double(x):\n    return 2 * x\n"
# Slightly off, and each by another amount, so that no earlier judgement can be reused.
RIGHT = [f"def double(x):\n    return 2 * x + {number}e-12" for number in range(1, 4)]
PRELUDE = "import collections, functools, itertools, random\nimport pandas as pd\n"
# What the file defines, the check's other parameters, and an expression that is true only once.
STATES = {
    "list": ("seen = []", "", "seen.append(1) or len(seen) == 1"),
    "global": ("n = 0\ndef up():\n    global n\n    n += 1\n    return n", "", "up() == 1"),
    "new global": ("", "", "globals().setdefault('first', mine := object()) is mine"),
    "array": ("a = np.zeros(3)", "", "np.add(a, 1, out=a).sum() == 3"),
    "two names": ("a = [0]\nb = {'a': a}", "", "a.append(1) or b['a'] == [0, 1]"),
    "table": ("t = pd.DataFrame({'a': [1]})", "", "t.pop('a').sum() == 1"),
    "fixture": ("@pytest.fixture\ndef rows():\n    return [1, 2]", ", rows", "rows.pop() == 2"),
    "default": ("def up(s=[]):\n    s.append(1)\n    return s", "", "up() == [1]"),
    "closure": ("up = (lambda s: lambda: s.pop())([2, 1])", "", "up() == 1"),
    "class": ("class C:\n    s = [2, 1]", "", "C().s.pop() == 1"),
    "object": ("class C:\n    pass\nc = C()", "", "not hasattr(c, 'a') and not setattr(c, 'a', 1)"),
    "cache": ("@functools.cache\ndef rows():\n    return [1, 2]", "", "rows().pop() == 2"),
    "counter": ("c = itertools.count()", "", "next(c) == 0"),
    "generator": ("g = (n for n in range(99))", "", "next(g) == 0"),
    "rng": ("rng = np.random.default_rng(0)", "", "rng.integers(100) == 85"),
    "NumPy's own": ("from numpy.random import randint", "", "randint(100) == 44"),
    "Python's own": ("", "", "random.randrange(100) == 49"),
    "formula": ("f = formula('lambda i: s.pop(i)', s=[1, 2])", "", "f(0) == 1"),
    "helper module": ("import helper", "", "helper.rows.pop() == 2"),
}


def scores(suite, exercise, answers):
    return [assess(suite, exercise, code).score for code in answers]


@pytest.mark.parametrize("name", STATES)
def test_each_check_of_each_student_starts_afresh(tmp_path, name):
    definitions, parameters, is_fresh = STATES[name]
    hidden = PRELUDE + definitions
    for check in ("one", "other"):
        hidden += f"\n@points(1, exercise='double')\ndef test_{check}(student{parameters}):\n"
        hidden += f"    assert {is_fresh}\n    assert abs(student.double(2.0) - 4) < 1e-6\n"
    public = {"helper.py": "rows = [1, 2]"}
    suite = suite_of(write_course(tmp_path, SOLUTION, hidden, public=public))
    assert scores(suite, "double", [*RIGHT, "double = abs", *RIGHT]) == [2, 2, 2, 0, 2, 2, 2]


def test_so_does_the_object_of_a_method(tmp_path):
    hidden = """
class TestDouble:
    @points(1, exercise="double")
    def test_it(self, student):
        self.total = getattr(self, "total", 0) + student.double(2.0)
        assert abs(self.total - 4) < 1e-6
"""
    assert scores(suite_of(write_course(tmp_path, SOLUTION, hidden)), "double", RIGHT) == [1, 1, 1]


def test_so_do_the_solutions_variables_and_objects(tmp_path):
    solution = f"""{SOLUTION}
class _Account:
    total = 0.0

    def add(self, amount):
        self.total += amount
        return self.total

account = _Account()
"""
    hidden = """
@points(1, exercise="double")
def test_it(student, reference):
    assert_matches(reference.account.add(student.double(2.0)), 4.0)
"""
    assert scores(suite_of(write_course(tmp_path, solution, hidden)), "double", RIGHT) == [1, 1, 1]


def test_a_mistake_with_a_memory_is_named_whoever_came_before(tmp_path):
    solution = "def grow(size):\n    return {'x': 2 * size['x']}"
    hidden = """
@points(1, exercise="grow")
def test_it(student):
    assert student.grow(student.grow({"x": 1.0}))["x"] == 4
"""
    adding = "def {}(size, seen=[]):\n    seen.append(size['x'])\n    return dict(x=sum(seen) + {})"
    mistakes = f"@mistake('grow', 'The list is shared.')\n{adding.format('shared', 0.5)}"
    suite = suite_of(write_course(tmp_path, solution, hidden, mistakes=mistakes))
    for offset in (0.5, 0.5 + 1e-9, 0.5 + 2e-9):
        assert assess(suite, "grow", adding.format("grow", offset)).mistake == "shared"


WITH_FUNCTIONS = """
import numpy as np

def ticket(taken=[]):
    taken.append(1)
    return len(taken)

def greeting():
    return f"number {ticket()}"

def spread(f):
    return np.ptp([f(0.0) for _ in range(20)])

def twice(f, x):
    return f(f(x))
"""
WITH_FORMULAS = """
COUNTING = formula("lambda x: x + np.add(n, 1, out=n)[0]", n=np.zeros(1))

@points(1, exercise="ticket")
def test_ticket(student):
    assert student.ticket() + 1 == student.ticket()

@points(1, exercise="greeting")
def test_greeting(student):
    assert student.greeting() == "number 1"

@points(1, exercise="spread")
def test_noise(student):
    assert student.spread(formula("lambda x: x + np.random.normal()")) > 0
    noisy = formula("lambda x: rng.normal(x)", rng=np.random.default_rng(0))
    assert_matches(student.spread(noisy), np.ptp(np.random.default_rng(0).normal(size=20)))

@points(1, exercise="twice")
def test_counted(student):
    assert_matches(student.twice(COUNTING, 2.0), 5.0)

@points(1, exercise="twice")
def test_watched(student):
    seen = []
    student.twice(formula("lambda x: seen.append(x) or 2 * x", seen=seen), 2.0)
    assert_matches(seen, [2.0, 4.0])
"""


def test_formulas_and_working_helpers_are_fresh_for_each_student(tmp_path):
    def answer(number):
        code = WITH_FUNCTIONS.replace("return len(taken)", "return 7")
        return code.replace("f(f(x))", f"f(f(x + {number}e-12))")

    with pool_for(write_course(tmp_path, WITH_FUNCTIONS, WITH_FORMULAS)) as pool:
        results = [graded(pool, answer(number)) for number in range(3)]
        idle = graded(pool, WITH_FUNCTIONS.replace("f(f(x))", "8.0"))
    assert idle.exercises["twice"].score == 0
    for result in results:
        assert [each.score for each in result.exercises.values()] == [0, 1, 1, 2]


def test_the_solutions_model_is_fresh_after_a_student_was_helped_with_it(tmp_path):
    solution = "import collections\nmodel = collections.deque([1])\n"
    solution += "def size():\n    return len(model)"
    hidden = """
@points(1, exercise="model")
def test_model(student):
    assert len(student.model) == 1

@points(1, exercise="size")
def test_size(student):
    assert student.size() == 1
"""
    lesson = cell("model = ...") + cell('check("model")') + lesson_for("def size(): pass")
    meddling = solution.replace("[1]", "[1, 2]")
    meddling = meddling.replace("return len(model)", "model.append(0)\n    return len(model) - 1")
    with pool_for(write_course(tmp_path, solution, hidden, lesson=lesson)) as pool:
        assert [graded(pool, meddling).score for _ in range(2)] == [1, 1]
