"""A rewrite that keeps a notebook's meaning keeps its score. Every student here is simulated."""

import random

import nbformat
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.workflow.simulated import AnswerBank
from tests.engines.checks.workshop import cell, pool_for, write_course
from tests.source.rewrites import REWRITES
from tests.support import ROOT

SETUP = """import numpy as np
from autograder import check

data = np.array([1.0, 2.0, 4.0, 9.0])


def total(values):
    found = 0
    for each in values:
        found += each
    return found"""
EXAMPLE = "data = data[:2]\nprint(data)"


def generated(root, rng):
    """Write a chain of exercises that each build on an earlier one. Return the right answers."""
    right, stubs, checks, rules = {}, [], [], []
    earlier = "total(data)"
    for number in range(4):
        kind, factor = rng.choice(["value", "function", "Model"]), rng.randrange(2, 9)
        name = f"{kind}_{number}"
        if kind == "value":
            right[name], stub, use = f"{name} = {factor} * {earlier}", f"{name} = ...", ""
        elif kind == "function":
            right[name] = f"def {name}(x):\n    y = {factor} * {earlier}\n    return x + y"
            stub, use = f"def {name}(x):\n    raise NotImplementedError()", "(2.0)"
            rules.append(f"[{name}]\nmax_loop_depth = 0\nforbid = ['numpy.linalg']")
        else:
            start = f"class {name}:\n    def at(self, x):\n        "
            right[name] = f"{start}return x + {factor} * {earlier}"
            stub, use = f"{start}raise NotImplementedError()", "().at(2.0)"
        stubs.append(stub)
        checks.append(
            f'@points(1, exercise="{name}")\ndef test_{name}(student, reference):\n'
            f"    assert_matches(student.{name}{use}, reference.{name}{use})"
        )
        earlier = rng.choice([earlier, name + use, name + use])
    cells = [cell(stub) + cell(f'check("{name}")') for name, stub in zip(right, stubs, strict=True)]
    assignment = write_course(
        root,
        "\n\n".join([SETUP, *right.values()]),
        "\n\n".join(checks),
        lesson=cell(SETUP, 'tags=["setup"]') + "".join(cells) + cell(EXAMPLE),
        public={"rules.toml": "\n".join(rules)},
    )
    return assignment, right, dict(zip(right, stubs, strict=True))


def attempt(right, stubs, rng):
    """A student's cells, and the exercises that should lose their point."""
    cells, lost = [SETUP], []
    for name, answer in right.items():
        how = rng.choice(["right", "right", "reused", "stub below", "wrong", "stub", "rule"])
        if how == "rule" and name.startswith("function"):
            answer = answer.replace(
                "    return", "    la = np.linalg\n    la.norm([x])\n    return"
            )
        elif how in ("wrong", "stub"):
            answer = answer.replace(" * ", " * 1.5 * ") if how == "wrong" else stubs[name]
        lost += [name] if answer != right[name] else []
        cells += [answer, f'check("{name}")', *([stubs[name]] if how == "stub below" else [])]
        if how == "reused":
            cells.append(f"kept = {name}\n{name} = 0\n{name} = kept")
    return [*cells, EXAMPLE, f"{rng.choice(list(right))} = 'used for something else'"], lost


def scores(pool, cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    result = pool.grade(parse(nbformat.writes(notebook).encode(), "work.ipynb", "simulated"))
    assert result.status == "graded", result.message
    return {name: each.score for name, each in result.exercises.items()}


def assert_rewrites_keep(expected, pool, cells, rng, count):
    for _ in range(count):
        rewritten = cells
        for rewrite in rng.sample(REWRITES, rng.choice([1, 2, 4])):
            rewritten = rewrite(rewritten, rng)
        assert scores(pool, rewritten) == expected, "\n# next cell\n".join(rewritten)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 5))]
)
def test_a_generated_assignment_scores_every_spelling_alike(tmp_path, seed):
    rng = random.Random(seed)
    assignment, right, stubs = generated(tmp_path, rng)
    with pool_for(assignment) as pool:
        for _ in range(6):
            cells, lost = attempt(right, stubs, rng)
            expected = {name: float(name not in lost) for name in right}
            assert scores(pool, cells) == expected, "\n# next cell\n".join(cells)
            assert_rewrites_keep(expected, pool, cells, rng, 4)


@pytest.mark.course
@pytest.mark.parametrize("assignment_id", load_course(ROOT).lesson_ids())
def test_a_shipped_assignment_scores_every_spelling_alike(assignment_id):
    rng = random.Random(0)
    assignment = load_lesson(load_course(ROOT), assignment_id)
    bank = AnswerBank.of(assignment)
    with pool_for(assignment) as pool:
        for mistakes in (0, 2):
            answers = bank.draw(rng, mistakes)
            cells = [
                answers[each.name] if each.role == "exercise" else each.source
                for each in assignment.having("setup", "exercise", "check", "example")
            ]
            assert_rewrites_keep(scores(pool, cells), pool, cells, rng, 3)


@pytest.mark.parametrize(
    "answer",
    [
        "rate = 0.5",
        "rate: float = 0.5",
        "rate, steps = 0.5, 20",
        "if True:\n    rate = 0.5",
        "for rate in [0.5]: pass",
        "print(rate := 0.5)",
        "%time rate = 0.5",
        "globals()['rate'] = 0.5",
        "def choose():\n    global rate\n    rate = 0.5\nchoose()",
    ],
)
def test_an_answer_counts_as_it_was_checked_however_it_was_bound(one_rate, answer):
    for checking in ('check("rate")', "check(exercise='rate')", "check(rate)"):
        assert scores(one_rate, [answer, checking, "rate = 2"]) == {"rate": 1}
    assert scores(one_rate, [f'{answer}\ncheck("rate")\nrate = 2']) == {"rate": 1}
    assert scores(one_rate, [answer, "rate = 2", 'check("rate")']) == {"rate": 0}


def test_an_example_that_sets_a_seed_or_writes_a_file_is_run(one_rate):
    answer = "rate = float(open('half.txt').read()) * (np.random.randint(100) == 51)"
    assert scores(one_rate, [*WITH_EFFECTS, answer]) == {"rate": 1}


WITH_EFFECTS = ["np.random.seed(42)", "np.savetxt('half.txt', [0.5])"]


@pytest.fixture(scope="module")
def one_rate(tmp_path_factory):
    lesson = [cell(SETUP, 'tags=["setup"]'), *map(cell, WITH_EFFECTS), cell("rate: float = ...")]
    assignment = write_course(
        tmp_path_factory.mktemp("rate"),
        "rate = 0.5",
        '@points(1, exercise="rate")\ndef test_it(student):\n    assert student.rate == 0.5',
        lesson="".join(lesson) + cell('check("rate")  # run this'),
    )
    with pool_for(assignment) as pool:
        yield pool
