"""With every shortcut switched off, and in any order of students, results are the same."""

import os
import random
import shutil
from pathlib import Path

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.reports.notebooks import source_notebook
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workflow.simulated import AnswerBank, filled_in, filled_modules
from tests.engines.checks.workshop import cell, lesson_for, pool_for, write_course
from tests.support import ROOT

# Each is a solution, its checks, and a listed mistake. `K` stands for a constant that is drawn.
EXERCISES = {
    "scaled": (
        "def scaled(x):\n    return K * x + 1",
        [
            "assert_matches(student.scaled, reference.scaled, at=(x,))",
            "assert_well_behaved(student.scaled, K * x + 1, at=(x,), rtol=1e-3)",
            "assert np.allclose(student.scaled(x), reference.scaled(x))",
            "y = RNG.normal(size=3); assert_matches(student.scaled, K * y + 1, at=(y,))",
        ],
        "def wrong(x):\n    return K * x",
    ),
    "cost": (
        "def cost(x):\n    return K * np.mean(x**2)",
        [
            "assert_matches(student.cost, reference.cost, at=(x,))",
            "assert_row_order_ignored(student.cost, at=(x,), rows=(0,))",
            "assert_descends(loss=student.cost, gradient=lambda x: x, at=(x,))",
            "rows.append(student.cost(x)); assert len(rows) < 4 and rows[-1] > 0",
        ],
        "def wrong(x, seen=[]):\n    seen.append(x)\n    return K * np.mean(seen[0] ** 2)",
    ),
    "slope": (
        "def slope(x):\n    return K * np.cos(x)",
        [
            "assert_gradient(student.slope, of=lambda x: K * np.sin(x), at=(x,))",
            "assert_descends(loss=reference.wave, gradient=student.slope, at=(x,))",
            "y = np.random.rand(4); assert_matches(student.slope, reference.slope, at=(y,))",
        ],
        "def wrong(x):\n    return K * np.sin(x)",
    ),
    "twice": (
        "def twice(f, x):\n    return f(f(x))",
        [
            "assert_matches(student.twice, K * K * x, at=(formula('lambda x: a * x', a=K), x))",
            "f = formula('lambda x: x + next(n)', n=iter(range(1, 9)))\n"
            "    assert_matches(student.twice(f, x), x + 3)",
            "assert_matches(student.twice, np.sin(np.sin(x)), at=(np.sin, x))",
        ],
        "def wrong(f, x):\n    return f(x)",
    ),
    "Total": (
        "class Total:\n    def __init__(self):\n        self.sum = K\n\n"
        "    def add(self, x):\n        self.sum = self.sum + x\n        return self.sum",
        [
            "total = student.Total(); total.add(x); assert_matches(total.add(x), K + 2 * x)",
            "assert_matches(student.Total().add, reference.Total().add, at=(x,))",
        ],
        "class wrong:\n    sums = [K]\n\n    def add(self, x):\n"
        "        self.sums.append(self.sums[-1] + x[0])\n        return self.sums[-1] + 0 * x",
    ),
    "noise": (
        "def noise(n):\n    return K * np.random.rand(n)",
        [
            "assert_distribution(student.noise, reference.noise, at=(500,), draws=1000)",
            "assert not np.array_equal(student.noise(3), student.noise(3))",
        ],
        "def wrong(n):\n    return np.random.rand(n) - K",
    ),
    "sample": (
        "sample = np.arange(4.0) * K",
        [
            "assert len(student.sample) == 4",
            "assert_matches(student.sample, reference.sample)",
            "assert_matches(student.sample.sum(), reference.log.pop())",
        ],
        "def wrong():\n    return np.arange(5.0) * K",
    ),
}
SUPPORT = "import numpy as np\n\nwave = lambda x: np.sum(np.sin(x))\n"
PRELUDE = """
from hypothesis import given, settings
from autograder.checks.strategies import built_with, generic

RNG = np.random.default_rng(0)

@pytest.fixture(scope="module")
def rows():
    return []
"""
CHECK = """
@points({points}, exercise="{name}", edge={edge})
@settings(max_examples=3)
@given(x=built_with(lambda rng: generic(rng, rng.integers(3, 6))))
def test_{name}_{number}(student, reference, rows, x):
    {body}
"""
# What a student may do to each number of a result: nothing that counts, next to nothing, and more.
ALTERATIONS = [
    "value * (1 + {tiny}e-13)",
    "value * (1 + {tiny}e-13)",
    "value * (1 + {tiny}e-6)",
    "value + {tiny}e-6",
    "np.float32(value)",
    "np.asarray(value).tolist()",
    "np.stack([value, value])",
    "value * 2",
    "value + np.sin(value)",
    "None",
]
ALTERED = """
def _altered(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(_altered, value))
    return {alteration} if isinstance(value, (float, np.ndarray)) else value
"""
WRAPPED = "{name} = (lambda own, alter: lambda *a: alter(own(*a)))({name}, _altered)"


def generated(root, rng):
    """Write an assignment with five of the exercises, and some checks for each in any order."""
    solution, hidden, mistakes, lesson = SUPPORT, PRELUDE, "", lesson_for("")
    for name in rng.sample(list(EXERCISES), 5):
        constant = str(rng.choice([0.5, 2.0, 3.0]))
        right, bodies, wrong = EXERCISES[name]
        solution += f"\n{right}\n".replace("K", constant)
        mistakes += f"\n@mistake('{name}', 'A hint.')\n{wrong}\n".replace("K", constant)
        mistakes = mistakes.replace(" wrong", f" bad_{name}")
        for number, body in enumerate(rng.sample(bodies, rng.randint(2, len(bodies)))):
            edge = number > 0 and rng.random() < 0.4
            body = body.replace("K", constant)
            hidden += CHECK.format(name=name, number=number, points=2**number, edge=edge, body=body)
        if name == "sample":
            solution += "log = [sample.sum()] * 3\n"
            lesson += cell("sample = ...") + cell('check("sample")')
        else:
            lesson += lesson_for(right).removeprefix(lesson_for(""))
    return write_course(root, solution, hidden, lesson=lesson, mistakes=mistakes)


def simulated_class(assignment, rng, count):
    """Make students from the listed answers. Some are alike, and some alter a result a little."""
    bank = AnswerBank.of(assignment)
    released = source_notebook(assignment, dict.fromkeys(assignment.exercises, 1))
    functions = [name for name in bank.right if f"def {name}(" in bank.right[name][0]]
    submissions, answers = [], {}
    for number in range(count):
        if number % 3 != 1:  # or else they start from the previous student's work
            answers = bank.draw(rng, mistakes=rng.randrange(3))
        for name in rng.sample(functions, 2):
            alteration = rng.choice(ALTERATIONS).format(tiny=rng.randint(1, 20))
            wrapper = ALTERED.format(alteration=alteration) + WRAPPED.format(name=name)
            wrapper = wrapper.replace("_altered", f"_altered_{name}_{number}")
            answers = answers | {name: f"{answers[name]}\n{wrapper}"}
        modules = {
            name: text.decode() for name, text in filled_modules(assignment, answers).items()
        }
        work = parse(filled_in(released, answers), "work.ipynb", f"simulated{number}")
        submissions.append(work.with_modules(modules))
    return submissions


def assert_same_results(assignment, rng, count, folder, monkeypatch):
    submissions = simulated_class(assignment, rng, count)

    def in_some_order(pool):
        return {each.student: pool.grade(each) for each in rng.sample(submissions, count)}

    with pool_for(assignment) as pool:
        usual, again = in_some_order(pool), in_some_order(pool)
    shutil.copy(Path(__file__).with_name("without_shortcuts.py"), folder / "sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    with pool_for(assignment) as pool:
        plain = in_some_order(pool)
    assert (folder / "worker").exists() and (folder / "parent").exists()
    for student, result in plain.items():
        assert result.status == "graded", result.message
        assert usual[student] == result
        assert again[student] == result
    assert len({result.score for result in plain.values()}) > 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_on_a_generated_assignment(seed, tmp_path, tmp_path_factory, monkeypatch):
    rng = random.Random(seed)
    assignment = generated(tmp_path, rng)
    assert_same_results(assignment, rng, 12, tmp_path_factory.mktemp("site"), monkeypatch)


@pytest.mark.course
@pytest.mark.parametrize("id", load_course(ROOT).lesson_ids())
def test_on_a_shipped_assignment(id, tmp_path, monkeypatch):
    assignment = load_lesson(load_course(ROOT), id)
    assert_same_results(assignment, random.Random(id), 4, tmp_path, monkeypatch)
