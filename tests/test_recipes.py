"""Runs the recipes of docs/authoring.md, put together as an author would put them."""

import ast
import re
from collections import defaultdict

import pytest

from autograder.source.notebooks import Cell
from autograder.submission.model import Submission
from autograder.suite.reference import load_reference
from tests.engines.checks.workshop import IMPORTS, cell, pool_for, write_course
from tests.support import ROOT

GUIDE = (ROOT / "docs/authoring.md").read_text().partition("\n## Recipes\n")[2]
RECIPES = dict(re.findall(r"^### ([^\n]+)\n.*?^```python\n(.*?)^```$", GUIDE, re.M | re.S))
FRAMEWORKS = "PyTorch and JAX"
SETUP = "import matplotlib.pyplot as plt\nimport numpy as np\n"
DRAWING = "from hypothesis import given\nfrom autograder.checks.strategies import *\n"

# For each recipe: an exercise, an edit of the solution that is wrong, and what it is told.
WRONG = {
    "A variable": ("best_rate", "0.25", "0.5", "overshoots"),
    "A fitted model": ("model", "Regression()", "Regression(fit_intercept=False)", "predict"),
    "Multiple choice": ("curvature", '"convex"', '"Concave"', "second derivative"),
    "A rule on code": ("length", "np.sqrt(v @ v)", "np.linalg.norm(v)", "numpy.linalg.norm"),
    "A figure": ("draw_square", 'plt.xlabel("x")', "", "Label the horizontal axis"),
    "Many right answers": ("principal_axes", "axis=0))[2]", "axis=0))[2] * 2", "2 times"),
    "A random answer": ("dropout", ">= share", "< share", "dropout"),
    "A forward and a backward pass": ("backward", "2 * cache", "cache", "backward"),
    "A class, and an error for bad input": ("Average", "ValueError", "KeyError", "KeyError"),
    "A function as an argument": ("slope_at", "/ 2e-5", "/ 1e-5", "slope_at"),
    "Stubs in a module": ("relu", "np.maximum(x, 0)", "np.abs(x)", "relu"),
    FRAMEWORKS: ("Net", "torch.tanh", "", "one of its function calls is left out"),
}


def assemble(root, titles):
    """Write one assignment that holds these recipes."""
    files, lesson = defaultdict(str), cell(SETUP, 'tags=["setup"]')
    for title in titles:
        _, *pieces = re.split(r"^# (a cell of .*|\w+\.\w+)\n", RECIPES[title], flags=re.M)
        parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
        lesson += cells_for(parts)
        for name, text in parts.items():
            files[name] += text + "\n"
    public = {name: files[name] for name in ("rules.toml", "layers.py") if files[name]}
    assignment = write_course(
        root,
        SETUP + files["solution.py"],
        DRAWING + files["test_hidden.py"],
        lesson=lesson,
        mistakes=files["mistakes.py"],
        public=public,
    )
    (assignment.secret / "alternatives.py").write_text(IMPORTS + files["alternatives.py"])
    return assignment


def cells_for(parts):
    for heading, source in parts.items():
        if heading.startswith("a cell"):
            name = re.search(r"import (\w+)|(\w+) = ", source)
            options = heading.partition(", with ")[2]
            return cell(source.strip(), options) + cell(f'check("{name[1] or name[2]}")')
    names = [each.name for each in ast.parse(parts["solution.py"]).body if hasattr(each, "name")]
    stub = "def {}():\n    raise NotImplementedError()"
    return "".join(cell(stub.format(name)) + cell(f'check("{name}")') for name in names)


def grade(pool, code):
    """Hand in some code, with its relu in layers.py."""
    relu = re.search(r"def relu.*\n.*\n|$", code)[0]
    modules = {"layers.py": SETUP + relu} if relu else {}
    code = code.replace(relu, "from layers import relu\n") if relu else code
    result = pool.grade(Submission.of("simulated", "work.ipynb", (Cell("code", code, 1),), modules))
    assert result.status == "graded", result.message
    return result


def solution_of(pool):
    return (pool.job.assignment.secret / "solution.py").read_text()


def assert_told(pool, title):
    exercise, old, new, told = WRONG[title]
    assert solution_of(pool).count(old) == 1
    results = grade(pool, solution_of(pool).replace(old, new)).exercises
    assert [name for name, each in results.items() if not each.passed] == [exercise]
    assert told in results[exercise].message


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    titles = [title for title in RECIPES if title != FRAMEWORKS]
    with pool_for(assemble(tmp_path_factory.mktemp("recipes"), titles)) as pool:
        yield pool


def test_every_recipe_is_tried():
    assert RECIPES.keys() == WRONG.keys()
    assert len(RECIPES) == GUIDE.count("\n### ")


@pytest.mark.slow
def test_the_solutions_and_the_alternatives_earn_everything(pool):
    pair = [each for each in load_reference(pool.job.assignment.secret).answers if not each.hint]
    assert len(pair) == 2
    for extra in ("", "\n".join(each.source() for each in pair)):
        result = grade(pool, f"{solution_of(pool)}\n{extra}")
        assert result.score == result.max_score == 20


@pytest.mark.slow
@pytest.mark.parametrize("title", [title for title in WRONG if title != FRAMEWORKS])
def test_a_wrong_answer_loses_its_own_points_alone(pool, title):
    assert_told(pool, title)


@pytest.mark.frameworks
def test_the_recipe_for_a_network(tmp_path):
    with pool_for(assemble(tmp_path, [FRAMEWORKS])) as pool:
        assert grade(pool, solution_of(pool)).score == 2
        assert_told(pool, FRAMEWORKS)
