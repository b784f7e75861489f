"""Figures: read by a check, or drawn for a person to grade."""

import io
import json
from unittest import mock

import matplotlib
import pytest
from matplotlib.image import imread

from autograder.reports.notebooks import source_notebook
from autograder.submission.model import parse
from autograder.workflow.simulated import filled_in
from tests.engines.checks.workshop import (
    assess,
    cell,
    graded,
    lesson_for,
    pool_for,
    suite_of,
    write_course,
)

SETUP = "import matplotlib.pyplot as plt\nimport numpy as np"
SOLUTION = f"""{SETUP}


def draw(x):
    _, ax = plt.subplots()
    ax.plot(x, x**2)
    ax.set_xlabel("x")
    return ax


def bars(heights):
    plt.bar(range(len(heights)), heights)
"""
HIDDEN = """
@points(1, exercise="draw")
@pytest.mark.parametrize("x", [np.array([1.0, 2.0, 4.0]), np.array([-1.0, 3.0])])
def test_curve(student, x):
    ax = student.draw(x)
    assert_matches(ax.get_lines()[0].get_ydata(), x**2)
    assert ax.get_xlabel(), "Label the horizontal axis."


@points(1, exercise="bars")
def test_bars(student):
    patches = student.bars([3.0, 1.0]).patches
    assert len(patches) == 2 and patches[1].get_height() == 1
    assert [each.get_height() for each in patches] == [3, 1]
"""
QUESTION = (
    '<!-- #region question="sketch" points=2 figure=true -->\nDraw it.\n<!-- #endregion -->\n'
)
CURVE = "plt.plot(x, x**2); plt.xlabel('x')"


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    matplotlib.use("Agg")
    lesson = f"{lesson_for(SOLUTION, SETUP)}{QUESTION}\n{cell('print(1)')}"
    return write_course(tmp_path_factory.mktemp("figures"), SOLUTION, HIDDEN, lesson=lesson)


@pytest.fixture(scope="module")
def drawing(assignment):
    suite = suite_of(assignment)
    return lambda body: assess(suite, "draw", f"{SOLUTION}\ndef draw(x):\n    {body}")


@pytest.mark.parametrize(
    "body",
    [
        CURVE,
        f"{CURVE}; plt.show(); plt.close()",
        f"{CURVE}; return plt.gcf()",
        f"{CURVE}; ax = plt.gca(); plt.show(); ax.clear(); return ax",
        f"{CURVE}; plt.show(); plt.title('late'); plt.show(); return plt.gca()",
        f"plt.hist(x); plt.show(); {CURVE}; plt.show()",
        f"plt.hist(x); plt.show(); {CURVE}; return plt.gca()",
        f"{CURVE}; return plt.axhline(0)",
        "plt.xlabel('x'); return plt.plot(list(x), [each * each for each in x])",
    ],
)
def test_a_right_figure_passes_whatever_is_returned(drawing, body):
    assert drawing(body).passed


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("pass", "draws nothing"),
        ("plt.plot(x, -(x**2))", "The y data of your line has the right size, but the wrong sign"),
        ("plt.plot(x, x**2)", "Label the horizontal axis."),
        ("plt.plot(x, x**2); plt.show(); plt.xlabel('x')", "Label the horizontal axis."),
        ("plt.plot(x, x**2); plt.show(); plt.xlabel('x'); return plt.gca()", "Label the"),
        ("ax = plt.gca(); ax.plot(x, x**2); plt.show(); ax.set_xlabel('x'); return ax", "Label"),
        ("plt.xlabel('x'); ax = plt.gca(); plt.show(); ax.plot(x, x**2)", "has 0 lines"),
        ("plt.plot([1]); plt.xlabel('x')", "Your line has 1 point, and should have 3."),
        ("plt.scatter(x, x**2)", "Your figure has 0 lines, and should have 1."),
    ],
)
def test_a_wrong_figure_is_told_why(drawing, body, words):
    result = drawing(body)
    assert result.score == 0
    assert words in result.message
    assert "get_" not in result.message.partition("\n")[0] + result.findings[0].lines


def test_show_counts_under_any_name(assignment):
    code = "from matplotlib.pyplot import show\ndef draw(x):\n    plt.plot(x, x**2); {}"
    suite = suite_of(assignment)
    assert assess(suite, "draw", f"{SOLUTION}\n" + code.format("plt.xlabel('x'); show()")).passed
    assert not assess(
        suite, "draw", f"{SOLUTION}\n" + code.format("show(); plt.xlabel('x')")
    ).passed


def test_a_late_label_is_not_on_axes_that_are_returned_in_a_tuple(tmp_path):
    code = f"{SETUP}\ndef draw():\n    fig, ax = plt.subplots()\n    {{}}\n    return fig, ax"
    hidden = "@points(1, exercise='draw')\ndef test_it(student):\n"
    hidden += "    assert student.draw()[1].get_title()"
    in_time = code.format("ax.set_title('t'); plt.show()")
    suite = suite_of(write_course(tmp_path, in_time, hidden))
    assert assess(suite, "draw", in_time).passed
    assert not assess(suite, "draw", code.format("plt.show(); ax.set_title('t')")).passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("loglog", "semilogx", "The scale of your vertical axis is 'linear', and should be 'log'."),
        ("xlabel", "title", "The label of your horizontal axis is empty, and should be 'n'."),
        ("ylabel", "title", "the check read was the label of your vertical axis."),
    ],
)
def test_a_plain_assert_on_a_figure_says_what_was_read(tmp_path, old, new, message):
    code = f"{SETUP}\ndef draw():\n    plt.loglog([1, 2]); plt.xlabel('n'); plt.ylabel('error')"
    hidden = "@points(1, exercise='draw')\ndef test_it(student):\n    ax = student.draw()\n"
    hidden += "    assert ax.get_xscale() == 'log' and ax.get_yscale() == 'log'\n"
    hidden += "    assert ax.get_xlabel() == 'n'\n    assert 'err' in ax.get_ylabel()"
    with mock.patch(
        "_pytest.assertion.rewrite.AssertionRewritingHook.find_spec", return_value=None
    ):
        suite = suite_of(write_course(tmp_path, code, hidden))
    assert message in assess(suite, "draw", code.replace(old, new)).message


def test_feedback_on_axes_that_a_variable_holds_names_no_accessor(tmp_path):
    code = f"{SETUP}\nax = plt.figure().gca()\nax.plot([1, 2, 4])\nplt.close()\n"
    hidden = "@points(1, exercise='ax')\ndef test_it(student):\n"
    hidden += "    assert_matches(student.ax.get_lines()[0].get_ydata(), [1.0, 2.0, 4.0])"
    lesson = cell(SETUP, 'tags=["setup"]') + cell("ax = ...") + cell('check("ax")')
    suite = suite_of(write_course(tmp_path, code, hidden, lesson=lesson))
    (finding,) = assess(suite, "ax", code.replace("2, 4", "2")).findings
    assert (finding.message, finding.lines) == ("Your line has 2 points, and should have 3.", "ax")


@pytest.mark.slow
def test_a_late_label_is_not_on_axes_that_a_variable_holds(tmp_path):
    code = f"{SETUP}\nax = plt.gca()\nax.plot([1, 2])\n"
    hidden = "@points(1, exercise='ax')\ndef test_it(student):\n    assert student.ax.get_title()"
    lesson = cell(SETUP, 'tags=["setup"]') + cell("ax = ...") + cell('check("ax")')
    endings = ["ax.set_title('t')\nplt.show()", "plt.title('t')"]
    endings += ["plt.show()\nax.set_title('t')", "plt.show()\nplt.title('t')"]
    with pool_for(write_course(tmp_path, code + endings[1], hidden, lesson=lesson)) as pool:
        assert [graded(pool, code + each).score for each in endings] == [1, 1, 0, 0]


def test_the_students_own_open_figure_is_left_alone(drawing):
    import matplotlib.pyplot as plt

    own = plt.figure()
    assert drawing(CURVE).passed
    assert (plt.get_fignums(), own.axes) == ([own.number], [])
    plt.close(own)


@pytest.mark.slow
def test_a_question_gets_the_pictures_that_its_cell_draws(assignment):
    def graded(code, earlier="plt.plot([1, 2])"):
        released = source_notebook(assignment, {"draw": 2, "bars": 1})
        answers = {"draw": f"{SOLUTION}\n{earlier}", "bars": "", "sketch": code}
        notebook = json.loads(filled_in(released, answers))
        result = pool.grade(parse(json.dumps(notebook).encode(), "a.ipynb", "simulated"))
        assert result.score == result.max_score == 3
        return result

    with pool_for(assignment) as pool:
        result = graded("plt.figure(facecolor='red')\nplt.plot([1])\nplt.show()\ndraw(np.ones(2))")
        corners = {name: imread(io.BytesIO(png))[0, 0, :3] for name, png in result.outputs.items()}
        assert {name: list(rgb) for name, rgb in corners.items()} == {
            "sketch-1.png": [1, 0, 0],
            "sketch-2.png": [1, 1, 1],
        }
        shown = "ax = plt.gca()\nax.plot([1, 2])\nplt.show()"
        assert graded(f"{shown}\nax.set_title('late')").outputs == graded(shown).outputs != {}
        assert graded("x = 1").outputs == {}
        first_to_draw = graded("plt.hist([1, 2])", earlier="")
        assert (list(first_to_draw.outputs), first_to_draw.notes) == (["sketch-1.png"], ())
        result = graded(r"plt.title(r'$\nonsense$')")
        assert not result.outputs
        assert "A figure for sketch cannot be shown" in result.for_staff[0]
