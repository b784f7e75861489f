"""What a student is told under a failed test cell, from a real run of their notebook."""

import pytest

from tests.engines.cells.courses import (
    answer,
    cell,
    changed,
    grade_with_ours,
    make_course,
    tested,
    write_notebook,
)

STACK = """
class Stack:
    def __init__(self):
        self.items = []

    def push(self, item):
        self.items.append(item)

    def top(self):
        return self.items[-1]
"""
CUBE = "def cube(v):\n    return v ** 3\nfor k in range(6):\n    cube(k)"
SPREAD = "centred = heights - heights.mean()\nspread = (centred ** 2).mean() ** 0.5"
# By name: the solution, the student's answer, the test, and what the student reads.
CASES = {
    "cube": (
        CUBE,
        CUBE.replace("**", "*"),
        "for k in range(6):\n    assert cube(k) == k**3",
        "`return v * 3`",
    ),
    "loop_variable": ("", "", "assert cube(k + 1) > 100", "Your cube"),
    "syntax": (
        "squares = [0, 1, 4]",
        "n = 3\nsquares = [0, 1, 4",
        "assert squares == [0, 1, 4]",
        "has a syntax error in line 2, so `squares` was never defined.",
    ),
    "blank": ("data = 3", "raise NotImplementedError()", "assert data == 3", "so `data` was never"),
    "tuple": (
        "def ends(xs):\n    return [xs[0], xs[-1]]",
        "def ends(xs):\n    return xs[0], xs[-1]",
        "assert ends([1, 2, 3]) == [1, 3]",
        "Your ends returns a tuple, and should return a list.",
    ),
    "changed": (
        "def rest(xs):\n    return xs[1:]",
        "def rest(xs):\n    del xs[0]\n    return xs",
        "data = [1, 2]\nassert rest(data) == [2]\nassert data == [1, 2]",
        "Your rest changes the caller's xs.",
    ),
    "class": (
        STACK,
        STACK.replace("self.items.append(item)", "self.items = self.items.append(item)"),
        "s = Stack()\ns.push(4)\ns.push(7)\nassert s.top() == 7",
        "(`self.items = self.items.append(item)`): it uses the result of a method",
    ),
    "variable": (
        SPREAD,
        SPREAD.replace("s - h", "s + h"),
        "assert abs(spread - 0.3399) < 1e-3",
        "(`centred = heights + heights.mean()`): a sign is wrong.",
    ),
    "short": (
        "t = pd.DataFrame({'a': [1, 2, 3]})",
        "t = pd.DataFrame({'a': [1, 2]})",
        "assert len(t) == 3",
        "Your t has 2 rows, and should have 3.",
    ),
    "later": (
        "t['b'] = t.a * 2",
        "t.drop(0, inplace=True)",
        "assert 'b' in t",
        "lacks the column 'b'",
    ),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    cells = [cell("import numpy as np, pandas as pd\nheights = np.array([1.2, 1.8, 2.0])")]
    for name, (solution, _, test, _) in CASES.items():
        cells += [answer(f"a_{name}", solution or "pass"), tested(name, test)]
    root = make_course(tmp_path_factory.mktemp("causes"), {"p": cells})
    answers = {f"a_{name}": case[1] for name, case in CASES.items()}
    write_notebook(root / "submitted/simulated/ps/p.ipynb", changed(cells, **answers))
    return grade_with_ours(root)[0]["simulated"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_first_message_gives_the_cause_and_none_is_repeated(result, name):
    messages = [each.message for each in result.exercises[name].findings]
    assert CASES[name][3] in messages[0]
    assert len(set(messages)) == len(messages)
    assert not any("Your k" in each or "is defined" in each for each in messages)
