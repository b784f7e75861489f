"""The kinds of value in a real assignment, graded across the process boundary."""

from contextlib import closing

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.job import Job
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workers.pool import Pool
from tests.audit.courses import stubs_and_checks, write_course
from tests.support import run

pytestmark = pytest.mark.slow

IMPORTS = """
import datetime as dt
from collections import deque
from fractions import Fraction
import numpy as np
import pandas as pd
from scipy import sparse
"""
# The argument, the solution, another right answer, a wrong one, and what that one is told.
EXERCISES = {
    "spectrum": (
        "np.array([1.0, 2, 4])",
        "np.fft.fft(x)",
        "[sum(v * np.exp(-2j * np.pi * k * n / 3) for n, v in enumerate(x)) for k in range(3)]",
        "np.fft.fft(x).conj()",
        "",
    ),
    "power": ("70", "3**x", "Fraction(3) ** x", "3.0**x", ""),
    "letters": ("'abba c'", "set(x)", "frozenset(x)", "set(x) - {' '}", "It lacks ' '."),
    "due": (
        "dt.date(2027, 2, 27)",
        "x + dt.timedelta(2)",
        "np.datetime64(x) + 2",
        "x + dt.timedelta(3)",
        "",
    ),
    "doubled": (
        "sparse.csr_array(np.eye(3))",
        "2 * x",
        "sparse.dok_matrix(x + x)",
        "2 * x.toarray()",
        "a sparse array of shape (3, 3)",
    ),
    "hidden": (
        "np.array([1.0, -2, 3])",
        "np.ma.masked_less(x, 0)",
        "np.ma.array(abs(x), mask=x < 0)",
        "np.ma.array(x)",
        "should be masked",
    ),
    "totals": (
        "pd.DataFrame({'city': ['Oslo', 'Lima', 'Oslo'], 'rain': [1.5, 0.25, 2.0]})",
        "x.groupby('city').rain.sum()",
        "pd.Series({c: x.rain[x.city == c].sum() for c in sorted(set(x.city))})",
        "x.groupby('city').rain.sum().reset_index(drop=True)",
        "the labels 'Lima', 'Oslo'",
    ),
    "squares": ("4", "(n * n for n in range(x))", "np.arange(x) ** 2", "iter(range(x))", ""),
    "halves": ("4", "np.arange(x) / 2", "(n / 2 for n in range(x))", "iter(range(x))", ""),
    "seen": (
        "'abba c'",
        "set(x)",
        "dict.fromkeys(x).keys()",
        "dict.fromkeys(x[:4]).keys()",
        "lacks ' ', 'c'",
    ),
    "window": ("[1, 2, 3]", "x[-2:]", "deque(x, maxlen=2)", "deque(x)", "extra"),
    "products": (
        "[1, 2, 3]",
        "[[a * b for b in x] for a in x]",
        "((a * b for b in x) for a in x)",
        "[(a * b for b in x) for a in x]",
        "",
    ),
    "named": (
        "np.array(['cat', 'dog', 'cat'])",
        "(x == 'cat').sum()",
        "float(list(x).count('cat'))",
        "len(x)",
        "",
    ),
}


def definitions(column):
    bodies = (f"def {name}(x):\n    return {row[column]}\n" for name, row in EXERCISES.items())
    return IMPORTS + "\n".join(bodies)


def course_with(root, solution):
    arguments = ", ".join(f"'{name}': {row[0]}" for name, row in EXERCISES.items())
    head = f"{IMPORTS}import pytest\nfrom autograder.checks import *\nX = {{{arguments}}}\n"
    visible = f"""{head}
@pytest.mark.visible({list(EXERCISES)})
def test_kept(student, exercise):
    '''It leaves its argument alone.'''
    assert_unchanged(getattr(student, exercise), at=(X[exercise],))
"""
    hidden = f"""{head}
@pytest.mark.points(1, exercise={list(EXERCISES)})
def test_same(student, reference, exercise):
    '''It agrees with the solution.'''
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(X[exercise],))
"""
    cells = stubs_and_checks(EXERCISES, "x")
    return write_course(root, cells, solution=solution, visible=visible, hidden=hidden)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    course = load_course(course_with(tmp_path_factory.mktemp("course"), definitions(1)))
    with closing(Pool(Job.of(course, load_lesson(course, "hw")), 1)) as pool:
        return [pool.grade(parse(definitions(column).encode(), "a.py", "a")) for column in (2, 3)]


@pytest.mark.parametrize("name", EXERCISES)
def test_another_right_answer_earns_everything_and_a_wrong_one_is_told(results, name):
    right, wrong = (result.exercises[name] for result in results)
    assert right.passed, right.message
    assert wrong.score == 0
    assert EXERCISES[name][4] in wrong.message
    (finding,) = wrong.findings
    assert finding.got != finding.expected
    exec(f"import numpy as np\ndef {name}(x): pass\n{finding.lines}", {})


@pytest.mark.parametrize("command", ["audit", "score"])
def test_comparing_an_unknown_kind_stops_the_author_and_names_the_check(tmp_path, command):
    root = course_with(tmp_path, definitions(1) + "def power(x):\n    return 1, slice(x)\n")
    files = [root / "reference/hw/solution.py"] if command == "score" else []
    output = " ".join(run(root, command, "hw", *files, code=1).split())
    assert "reference/hw/test_hidden.py:" in output
    assert "compares an object of type slice" in output
