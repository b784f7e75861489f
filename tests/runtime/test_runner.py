"""Which statements of a submission run, given the lesson that it came from."""

import sys

import pytest

import autograder
from autograder.runtime.notebook import Notebook
from autograder.runtime.plan import Given, plan_cells
from autograder.runtime.runner import Runner
from autograder.submission.model import parse
from tests.sandbox.classroom import code, saved

SETUP = "import math\nRATE = 1\nrows = [3, 1]\nran = []"
STUB = 'def f():\n    """Say why."""\n    raise NotImplementedError("yours")'
RELEASED = 'def f():\n    """Say why."""\n    # YOUR CODE HERE\n    raise NotImplementedError()'
CLASS_STUB = """class C:
    def given(self):
        return 0
    def n(self):
        raise NotImplementedError()"""
PLOT = "xs = [1, 2]\nprint(xs, file=Spy('plot'))\ncostly = Spy('costly').write('')\nxs.append(3)"
LATER_PLOT = "xs = 'again'\ndef twice(v):\n    return factor * v\nfactor = 2\nrows.sort()"
FAILING_PLOT = "curve = 1 / 0"
GIVEN = Given(
    setup=(
        ("setup-1", SETUP),
        (
            "setup-2",
            "class Spy:\n    def __init__(self, name):\n        ran.append(name)\n"
            "    def write(self, text):\n        pass",
        ),
    ),
    stubs=(("f", STUB), ("C", CLASS_STUB)),
    examples=(PLOT, LATER_PLOT, FAILING_PLOT),
)


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(autograder, "check", autograder.check)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def run(*cells, given=GIVEN):
        content = saved([code(cell) if isinstance(cell, str) else cell for cell in cells])
        notebook = Notebook()
        notebook.run_setup(source for _, source in given.setup)
        planned = plan_cells(parse(content, "a.ipynb", "ada"), given)
        for action in Runner(notebook, planned).actions():
            action.perform()
        return notebook

    return run


def returning(expression):
    return f"def f():\n    return {expression}"


@pytest.mark.parametrize("given", [GIVEN, Given()], ids=["with the lesson", "without it"])
@pytest.mark.parametrize(
    "cells",
    [
        [returning(7), RELEASED],
        [RELEASED, returning(7), RELEASED],
        [f"{returning(7)}\n\n{RELEASED}"],
        ["f = lambda: 7", "def f():\n    raise NotImplementedError"],
        [RELEASED, "def f(n=LATER):\n    return n", "LATER = 7"],
    ],
)
def test_a_stub_replaces_no_answer(run, cells, given):
    notebook = run(*cells, given=given)
    assert (notebook.namespace["f"](), notebook.problems) == (7, [])


def test_an_untouched_variable_replaces_no_answer(run):
    assert run("rate = 0", "rate = ...").namespace["rate"] == 0
    assert run("rate = ...").namespace["rate"] is ...


def test_an_untouched_class_replaces_no_answer_but_a_changed_one_does(run):
    answer = CLASS_STUB.replace("raise NotImplementedError()", "return 7")
    assert run(answer, CLASS_STUB).namespace["C"]().n() == 7
    assert run(answer, CLASS_STUB.replace("0", "1")).namespace["C"]().given() == 1


def test_a_stub_does_not_hide_the_syntax_error_above_it(run):
    assert run("def f(:\n    return 7", RELEASED).broken["f"].kind == "syntax"


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ([PLOT, returning("xs"), LATER_PLOT], [1, 2, 3]),
        ([PLOT, LATER_PLOT, returning("xs")], "again"),
        ([returning("xs"), PLOT], [1, 2, 3]),
        ([PLOT, LATER_PLOT, returning("twice(4)")], 8),
        ([PLOT, LATER_PLOT, returning("rows")], [1, 3]),
        ([PLOT, "%time n = len(xs)", returning("n")], 3),
        ([PLOT, returning("[n * len(xs) for n in [2]]")], [6]),
        (["xs = 'mine'", returning("xs"), PLOT, LATER_PLOT], "mine"),
        ([PLOT, "def f(xs=5):\n    costly = xs\n    return costly"], 5),
    ],
)
def test_only_what_an_answer_needs_of_the_examples_runs(run, cells, value):
    notebook = run(*cells)
    assert notebook.namespace["f"]() == value
    assert (notebook.namespace["ran"], notebook.problems) == ([], [])


def test_code_that_looks_variables_up_by_name_finds_those_of_the_examples(run):
    assert run(PLOT, returning("globals()['xs']")).namespace["f"]() == [1, 2, 3]


def test_a_failing_example_is_not_held_against_the_student(run):
    notebook = run(FAILING_PLOT, returning("curve"))
    assert notebook.problems == []


def test_a_change_to_the_setup_holds_unless_it_breaks_the_cell(run):
    changed = SETUP.replace("RATE = 1", "RATE = 5")
    assert run(code(changed, id="setup-1")).namespace["RATE"] == 5
    assert run(code(f"{changed}\n1 / 0", id="setup-1")).namespace["RATE"] == 1


def test_the_setup_undoes_what_the_cells_above_it_did(run):
    assert run("RATE = 5", SETUP).namespace["RATE"] == 1
    assert run(SETUP, "RATE = 5").namespace["RATE"] == 5


@pytest.mark.parametrize(
    "cells",
    [
        [code(returning(7), cell_type="markdown", id="f")],
        [code(returning(7), cell_type="raw"), "check('f')"],
        [code(f"```python\n{returning(7)}\n```", cell_type="markdown", id="f")],
        [code("f = lambda: 7", cell_type="markdown", id="f"), "check('f')"],
        [code(returning(7), cell_type="markdown", id="f"), RELEASED],
        [returning(7), code(returning("'old'"), cell_type="raw", id="f")],
        ["globals()['f'] = lambda: 7", code(returning("'old'"), cell_type="raw", id="f")],
    ],
)
def test_an_answer_saved_as_text_counts_where_there_is_no_other(run, cells):
    notebook = run("check = len", *cells)
    assert (notebook.namespace["f"](), notebook.problems) == (7, [])
