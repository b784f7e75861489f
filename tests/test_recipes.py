"""Runs the recipes of docs/authoring.md, put together as an author would put them."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import write_files
from autograder.settings.course import load_course
from tests.engines.checks.workshop import ID, cell, graded, pool_for
from tests.support import ROOT, run

GUIDE = (ROOT / "docs/authoring.md").read_text().partition("\n## Recipes\n")[2]
RULES = re.findall(r"^```toml\n(.*?)^```$", GUIDE, re.M | re.S)
PYTHON = re.findall(r"^```python\n(.*?)^```$", GUIDE, re.M | re.S)
USUAL = "\n".join(each for each in PYTHON if "torch" not in each)
TORCH = "\n".join(each for each in PYTHON if "torch" in each)
LIBRARIES = """\
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
"""
FOR_CHECKS = """\
from pathlib import Path

import pytest
from hypothesis import given

from autograder.checks import *
from autograder.checks.strategies import *
"""

SPLIT = "train, test = train_test_split(houses, test_size=0.25, random_state=0)"
TABLE = 'houses.groupby("town")[["area", "price"]].mean()'
MODEL = "make_pipeline(StandardScaler(), Ridge())"
FIT = '.fit(train[["area", "rooms"]], train["price"])'
BARS, HISTOGRAM = "plt.bar(totals.index, totals)", "plt.hist(values, bins=4)"
SCATTER = "plt.scatter(x, y)"
COUNTS = "n, edges = np.histogram(values, 4); "
LOSS = "torch.mean((predicted - y) ** 2)"
STEP = "    optimiser.step()"

# Other right ways to write a piece of the solution.
RIGHT = {
    '= "convex"': ['= " Convex"'],
    TABLE: [
        f"{TABLE}.reset_index()",
        f'{TABLE}.sort_values("price", ascending=False)',
        'houses.groupby("town", as_index=False, sort=False)[["area", "price"]].mean()[::-1]',
        'houses.pivot_table(["area", "price"], "town")',
        'houses.groupby("town")[["price", "area"]].mean()',
    ],
    SPLIT: [
        "test = houses.sample(frac=0.25); train = houses.drop(test.index)",
        "test, train = houses[:16].reset_index(drop=True), houses[16:].reset_index()",
        'train, test = train_test_split(houses, train_size=0.75, stratify=houses["town"])',
    ],
    MODEL: [
        "Pipeline([('scale', StandardScaler()), ('fit', Ridge(0.1))])",
        "type('Mine', (Pipeline,), {})([('fit', Ridge())])",
    ],
    BARS: [
        "plt.barh(totals.index, totals.values); plt.show()",
        "return totals.sort_values().plot.barh()",
        "totals.to_frame().plot(kind='bar', rot=0)",
        "plt.bar([0, 1, 2], totals); plt.xticks([0, 1, 2], totals.index)",
        "for name in totals.index: plt.bar(name, totals[name])",
    ],
    HISTOGRAM: [
        "pd.Series(values).hist(bins=4, rwidth=0.8)",
        "return pd.DataFrame(values).hist(bins=4)",
        "pd.Series(values).plot.hist(bins=[1, 3, 5, 7, 9], histtype='step')",
        COUNTS + "plt.bar(edges[:-1], n, np.diff(edges), align='edge')",
        COUNTS + "plt.stairs(n, edges, fill=True)",
    ],
    SCATTER: [
        "plt.plot(x, y, 'o'); plt.plot([50, 80], [1, 3], '--')",
        "pd.DataFrame({'x': x, 'y': y}).sort_values('x').plot.scatter('x', 'y')",
        "for point in zip(x, y): plt.scatter(*point)",
        "pd.Series(y, x).plot(style='.')",
    ],
    "self.values.append(value)": ["self.values = [*self.values, value]"],
    "np.linalg.svd(X)[2][0]": ["-np.linalg.eigh(X.T @ X)[1][:, -1]"],
    "rng.binomial(1, share, n)": ["(rng.random(n) < share) * 1"],
    "x**2, x\n\ndef backward(upstream, cache):\n    return 2 * cache": [
        "x * x, {'slope': 2 * x}\n\ndef backward(upstream, cache):\n    return cache['slope']"
    ],
    LOSS: [
        "torch.nn.functional.mse_loss(predicted, y)",
        "(predicted - y).pow(2).sum() / y.numel()",
    ],
    STEP: [
        f"{STEP}\n    return net",
        "    for each in net.parameters(): each.data -= optimiser.defaults['lr'] * each.grad",
    ],
}
# An exercise, an edit of the solution that makes it wrong, and what the student is told.
WRONG = [
    ("best_rate", "= 0.25\n", "= -0.25\n", "best_rate"),
    ("curvature", '= "convex"', '= "Concave"', "second derivative"),
    ("by_town", TABLE, TABLE.replace("mean", "median") + ".reset_index()", "'area'"),
    ("by_town", TABLE, TABLE + ".reset_index(drop=True)", "town"),
    ("by_count", "lambda item: item[1]", "lambda item: item[0]", "keys in the order"),
    ("train", SPLIT, "train, test = houses[:50], houses[-16:]", "share 4 rows"),
    ("train", SPLIT, "train, test = houses[:31], houses[31:]", "has 31 rows, and should have 16"),
    ("train", SPLIT, "train = ...\ntest = ...", "is still `...`"),
    ("baseline", 'train["price"].mean()', 'houses["price"].mean()', "your own training set"),
    ("model", MODEL, "Ridge()", "in a Pipeline"),
    ("model", "Ridge()", "Ridge(500)", "It must be at least 0.8."),
    ("model", FIT, "", "not fitted"),
    ("draw_totals", BARS, "plt.bar(totals.index, sorted(totals))", "'south' shows 5, and should"),
    ("draw_totals", BARS, "totals.plot()", "no bars"),
    ("draw_spread", "bins=4", "bins=10", "has 10 bins, and should have 4"),
    ("draw_spread", "bins=4", "bins=4, density=True", "a density, and should show counts"),
    ("draw_pairs", SCATTER, "plt.scatter(y, x)", "axes swapped"),
    ("draw_pairs", SCATTER, "plt.plot(x, y)", "a line, and should have separate points"),
    ("draw_pairs", 'plt.xlabel("area")', "", "Label the horizontal axis"),
    ("Average-add", "self.values.append(value)", "self.values = [value]", "Average.values lacks"),
    ("Average-add", "ValueError", "KeyError", "KeyError"),
    ("Average-mean", "np.mean(self.values)", "np.sum(self.values)", "Average.mean"),
    ("main_axis", "[2][0]", "[2][0] * 2", "2 times"),
    ("keep_mask", "1, share", "1, 1 - share", "keep_mask"),
    ("twice", "f(f(x))", "2 * f(x)", "twice"),
    ("forward", "x**2, x", "x**3, x", "forward"),
    ("backward", "2 * cache", "cache", "backward"),
    ("backward", "2 * cache", "np.array([2 * each for each in cache])", "without loops"),
]
WRONG_IN_TORCH = [
    ("Net", "torch.tanh", "torch.relu", "Net"),
    ("loss", LOSS, f"2 * {LOSS}", "2 times"),
    ("loss", LOSS, f"{LOSS}.item()", "No gradient flows back"),
    ("loss", LOSS, f"torch.tensor({LOSS}.item(), requires_grad=True)", "No gradient flows back"),
    ("loss", LOSS, "torch.mean((predicted - y) * (predicted.detach() - y))", "The gradient of"),
    ("train_step", STEP, "", "does not change the network's weights"),
    ("train_step", "    optimiser.zero_grad()\n", "", "whatever gradients"),
]


def houses(seed):
    """Simulated sales, of which a quarter is no whole number."""
    rng = np.random.default_rng(seed)
    area, rooms = rng.uniform(40, 160, 62).round(1), rng.integers(1, 7, 62)
    price = (3 * area + 20 * rooms + rng.normal(0, 15, 62)).round(3)
    town = rng.choice(["Elm", "Ash", "Oak"], 62)
    return pd.DataFrame({"town": town, "area": area, "rooms": rooms, "price": price})


def assemble(root, recipes, imports):
    """Write one notebook that holds these recipes, and return the assignment."""
    lines = recipes.split("\n")
    source = cell(f"{imports}from autograder import check", 'tags=["setup"]')
    metric = "from sklearn.metrics import r2_score" if "sklearn" in imports else ""
    source += cell(FOR_CHECKS + metric, 'tags=["hidden"]')
    for node in ast.parse(recipes).body:
        marks = getattr(node, "decorator_list", [])
        text = "\n".join(lines[min(each.lineno for each in (node, *marks)) - 1 : node.end_lineno])
        if marks or text.endswith("# set-up"):
            source += cell(text, 'tags=["hidden"]' if marks else 'tags=["setup"]')
        else:
            source += cell(with_markers(*text.split("  # ")))
    files = {
        "course_config.py": 'course_id = "simulated"\n',
        f"reference/{ID}/source.md": source,
        f"reference/{ID}/secret.csv": houses(1).to_csv(index=False),
        f"assignments/{ID}/houses.csv": houses(0).to_csv(index=False),
        f"assignments/{ID}/rules.toml": "".join(RULES) * ("def backward" in recipes),
    }
    write_files(root, {name: text.encode() for name, text in files.items()})
    return load_lesson(load_course(root), ID)


def with_markers(code, options=""):
    """Mark an assignment as the solution, or else the body of each function but `__init__`."""
    tree, lines = ast.parse(code), code.split("\n")
    functions = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)]
    for body in [each.body for each in functions if each.name != "__init__"][::-1] or [tree.body]:
        indent = " " * body[0].col_offset
        lines.insert(body[-1].end_lineno, f"{indent}### END SOLUTION")
        lines.insert(body[0].lineno - 1, f"{indent}### BEGIN SOLUTION {options}".rstrip())
    return "\n".join(lines)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    with pool_for(assemble(tmp_path_factory.mktemp("usual"), USUAL, LIBRARIES)) as pool:
        yield pool


@pytest.fixture(scope="module")
def with_torch(tmp_path_factory):
    with pool_for(assemble(tmp_path_factory.mktemp("torch"), TORCH, "import torch\n")) as pool:
        yield pool


@pytest.fixture(
    params=[
        pytest.param("usual", marks=pytest.mark.slow),
        pytest.param("with_torch", marks=pytest.mark.frameworks),
    ]
)
def pool(request):
    return request.getfixturevalue(request.param)


def solution_of(pool):
    return (pool.job.assignment.secret / "solution.py").read_text()


def test_every_exercise_of_every_recipe_has_a_wrong_answer_here(tmp_path):
    exercises = assemble(tmp_path, USUAL + TORCH, "").exercises
    assert set(exercises) == {name for name, *_ in WRONG + WRONG_IN_TORCH}
    assert [old for old in RIGHT if (USUAL + TORCH).count(old) == 0] == []
    assert len(PYTHON) + len(RULES) == GUIDE.count("\n### ")


def test_the_recipes_pass_the_audit(pool):
    run(pool.job.assignment.root, "audit", ID, "--jobs", 1)


def in_style(pool, style):
    code = solution_of(pool)
    for old, others in RIGHT.items():
        code = code.replace(old, others[style % len(others)], 1)
    return code


@pytest.mark.parametrize("style", range(max(map(len, RIGHT.values()))))
def test_right_answers_in_other_styles_earn_everything(pool, style):
    result = graded(pool, in_style(pool, style))
    assert [each.message for each in result.exercises.values() if not each.passed] == []


def test_check_passes_right_answers_and_the_release_has_no_secret_row(pool, tmp_path):
    root = pool.job.assignment.root
    run(root, "build", ID)
    (tmp_path / "work.py").write_text(in_style(pool, 1))
    assert "FAILS" not in run(root, "check", tmp_path / "work.py")
    released = b"".join(each.read_bytes() for each in (root / "grading/release" / ID).iterdir())
    assert b"secret.csv" not in released
    for column in ("area", "price"):
        assert houses(1)[column].to_numpy()[:2].tobytes() not in released


def assert_told(pool, exercise, old, new, words):
    assert solution_of(pool).count(old) == 1
    result = graded(pool, solution_of(pool).replace(old, new))
    failed = {name: each for name, each in result.exercises.items() if not each.passed}
    assert (list(failed), result.doubts) == ([exercise], ())
    assert words in failed[exercise].message
    assert not re.search(r"get_\w|<\w+[ \d]*>", repr(failed[exercise].findings))


@pytest.mark.slow
@pytest.mark.parametrize(("exercise", "old", "new", "words"), WRONG)
def test_a_wrong_answer_loses_its_own_points_alone(usual, exercise, old, new, words):
    assert_told(usual, exercise, old, new, words)


@pytest.mark.frameworks
@pytest.mark.parametrize(("exercise", "old", "new", "words"), WRONG_IN_TORCH)
def test_so_does_a_wrong_answer_in_pytorch(with_torch, exercise, old, new, words):
    assert_told(with_torch, exercise, old, new, words)


@pytest.mark.slow
def test_a_model_is_sent_only_the_rows_to_predict_and_feedback_shows_none(usual):
    reporter = """
class Reporter:
    def predict(self, *args, **kwargs):
        raise ValueError(f"given {[list(each) for each in args]} and {kwargs}")

model = Pipeline([("only", Ridge())])
model.predict = Reporter().predict
"""
    told = graded(usual, solution_of(usual) + reporter).exercises["model"]
    assert "given [['area', 'rooms']] and {}" in told.message
    weak = graded(usual, solution_of(usual).replace("Ridge()", "Ridge(500)")).exercises["model"]
    for finding in (*told.findings, *weak.findings):
        assert not (finding.lines or finding.got or finding.expected or finding.plot)
