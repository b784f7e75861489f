"""The feedback page and the class report of a stock assignment, from what autograded/ holds."""

import base64

import pytest

from autograder.assignment.stock import load_stock
from autograder.gradebook.work import StockWorkReader
from autograder.reports.class_report import BY_TEST_CELL, report_page
from autograder.reports.feedback import feedback_page, stock_blocks
from autograder.reports.notebooks import cell, notebook_bytes
from autograder.settings.course import load_course
from autograder.source.places import Frame
from autograder.submission.result import CheckResult, ExerciseResult, Finding, Result
from autograder.submission.students import Mark, Standing, State, Student
from tests.engines.cells import courses
from tests.support import run

HIDING = "c.GenerateFeedback.preprocessors = ['nbgrader.preprocessors.ClearHiddenTests']"
TEST = "assert f(1) == 1\n### BEGIN HIDDEN TESTS\nassert f(731) == 731\n### END HIDDEN TESTS"
TASK = "Draw it.\n=== BEGIN MARK SCHEME ===\nA point for axes.\n=== END MARK SCHEME ==="
INTRODUCTION = '<b class="note">Read</b> $x^2$ <img src="map.png">'
PICTURE = b"\x89PNG simulated"
BARE_ERROR = Finding("The test fails.", frames=(Frame("cell 3", 1, "<module>", "assert"),))
FAILED = ExerciseResult((CheckResult("t", 2, False),), (Finding("Twice."), BARE_ERROR))
RESULT = Result("a", "graded", {"one/tested": FAILED})
STANDING = Standing(
    "ps1",
    Student("a"),
    State.GRADED,
    4,
    marks=(Mark("tested", 0, 2, notebook="one"), Mark("other", 0, 2, notebook="two")),
    remarks=(Mark("answer", None, 0, comment="Why *twice*?", notebook="one"),),
)


def cells(answer, outputs=()):
    task = cell("markdown", TASK, "task", points=0)
    task["metadata"]["nbgrader"] |= {"task": True, "grade": False}
    return [
        cell("markdown", INTRODUCTION),
        cell("code", answer, "answer", answer=True) | {"outputs": list(outputs)},
        cell("code", TEST, "tested", points=2),
        task,
    ]


@pytest.fixture
def reader(tmp_path):
    def reader(settings=""):
        (tmp_path / "nbgrader_config.py").write_text(f"c = get_config()\n{settings}\n")
        shown = [
            {
                "output_type": "display_data",
                "data": {"text/html": "<hr>", "text/plain": ["a", "b"]},
            },
            {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo="}},
            {"output_type": "stream", "name": "stderr", "text": "\x1b[31m<script>"},
        ]
        ran = [*cells("f = lambda x: 2 * x", shown), cell("markdown", "<b class='mine'>Mine</b>")]
        ran[2]["outputs"] = [{"output_type": "error", "traceback": ["at f(731)", "AssertionError"]}]
        files = {
            "source/ps1/one.ipynb": notebook_bytes(cells("f = abs  # the solution")),
            "source/ps1/two.ipynb": notebook_bytes([cell("code", "pass", "other", points=2)]),
            "autograded/a/ps1/one.ipynb": notebook_bytes(ran),
            "autograded/a/ps1/map.png": PICTURE,
        }
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        course = load_course(tmp_path)
        return StockWorkReader(course, load_stock(course, "ps1"))

    return reader


def page_for(work):
    return feedback_page(STANDING, RESULT, stock_blocks(work, STANDING, RESULT))


def test_the_page_shows_each_cell_with_its_outputs_hint_and_comment(reader):
    html = page_for(reader().read("a"))
    in_order = ["0 / 4", "2 * x", ">ab<", "iVBORw0KGgo=", ">&lt;script&gt;<", "<em>twice</em>"]
    in_order += ['id="one/tested"', "assert f(731)", "at f(731)\nAssertionError", "Twice."]
    places = [html.index(each) for each in in_order]
    assert places == sorted(places)
    assert 'two.ipynb <span class="aside">was not handed in' in html
    for absent in ("the solution", "A point for axes", "<hr>", BARE_ERROR.message):
        assert absent not in html


def test_the_authors_html_is_shown_and_the_students_stays_text(reader):
    html = page_for(reader().read("a"))
    assert '<b class="note">Read</b> <math' in html
    assert base64.b64encode(PICTURE).decode() in html
    assert "&lt;b class='mine'&gt;" in html


def test_hidden_tests_are_left_out_where_the_courses_feedback_leaves_them_out(reader):
    html = page_for(reader(HIDING).read("a"))
    assert "731" not in html
    assert "assert f(1) == 1" in html
    assert "This cell also has hidden tests." in html


def test_the_report_shows_the_answer_above_a_failed_test_cell(reader, tmp_path):
    html = report_page("ps1", [STANDING], [RESULT], reader(), tmp_path, BY_TEST_CELL)
    assert "<h3>one/tested: 1 student</h3>" in html
    assert "<pre>f = lambda x: 2 * x</pre>" in html
    assert "@mistake" not in html


@pytest.mark.slow
def test_grade_and_report_give_hints_with_no_work_from_the_author(tmp_path, page):
    source = [
        courses.cell("import numpy as np"),
        courses.answer("f", "def f(x):\n    return np.mean(x**2)\nw = np.array([1.0, 2, 5])"),
        courses.tested("of_f", "assert f(np.array([1.0, 2, 4])) == 7"),
        courses.tested("of_w", "assert w.sum() == 8"),
    ]
    answers = {
        "summed": "def f(x):\n    return np.sum(x**2)\nw = -np.array([1.0, 2, 5])",
        "dotted": "def f(x):\n    return x @ x\nw = np.array([1.0, 2, 5])",
        "fixed": "def f(x):\n    return 7\nw = np.array([1.0, 2, 5])",
        "right": "def f(x):\n    return x @ x / len(x)\nw = np.array([1.0, 2, 5])",
    }
    courses.make_course(tmp_path, {"p": source})
    for student, answer in answers.items():
        notebook = courses.changed(source, f=answer)
        courses.write_notebook(tmp_path / "submitted" / student / "ps/p.ipynb", notebook)
    run(tmp_path, "grade", "ps")
    run(tmp_path, "feedback", "ps", "--release")
    run(tmp_path, "report", "ps", "--output", tmp_path / "report.html")

    page.goto((tmp_path / "report.html").as_uri())
    (remark,) = page.locator("#attention li").all_inner_texts()
    assert remark.startswith("fixed: f passes its tests, but disagrees with the solution")
    assert page.inner_text("#mistakes tr").startswith("2\tof_f: sum for mean.")
    page.locator("#mistakes tr").first.get_by_text("summed").click()
    assert "times what it should be, and this input has" in page.inner_text(":target .message")
    assert "Your w has the right size, but the wrong sign" in page.inner_text("#of_w .message")


@pytest.mark.parametrize(
    ("quoted", "is_shown"),
    [
        ("    assert f(731) == 731", False),
        ("\x1b[32m----> 3\x1b[39m \x1b[38;5;28massert\x1b[39m f(731) == 731", False),
        ("      3 assert f(731) == 731", False),
        ("    assert f(1) == 1", True),
    ],
)
def test_no_other_cells_output_quotes_a_hidden_test(reader, quoted, is_shown):
    work = reader(HIDING).read("a")
    outputs = work.notebooks["one"][1].outputs
    outputs.append({"output_type": "error", "traceback": [quoted, "AssertionError: why"]})
    html = page_for(work)
    assert "731" not in html
    assert ("AssertionError: why" in html) == is_shown
    assert ("shows a hidden test" in html) != is_shown


@pytest.mark.slow
@pytest.mark.parametrize("config", [HIDING, "c.HTMLExporter.exclude_input = True"])
def test_a_notebook_that_runs_another_shows_none_of_its_hidden_tests(tmp_path, config):
    hidden = "### BEGIN HIDDEN TESTS\nassert f(7717) == 7717, 'SECRET'\n### END HIDDEN TESTS"
    one = [courses.answer("f", "def f(x):\n    return x"), courses.tested("of_f", hidden)]
    two = [
        courses.cell("%run one.ipynb"),
        courses.answer("mine", "pass"),
        courses.tested("again", "%run one.ipynb"),
        courses.answer("other", "pass"),
    ]
    courses.make_course(tmp_path, {"one": one, "two": two}, config=config)
    handed_in = {
        "one": courses.changed(one, f="def f(x):\n    return -x"),
        "two": courses.changed(two, mine="%run one.ipynb", other="{}['my own key']"),
    }
    for name, notebook in handed_in.items():
        courses.write_notebook(tmp_path / f"submitted/a/ps/{name}.ipynb", notebook)
    run(tmp_path, "grade", "ps")
    run(tmp_path, "feedback", "ps", "--release")

    assert "SECRET" in (tmp_path / "autograded/a/ps/two.ipynb").read_text()  # for the TA
    html = (tmp_path / "feedback/a/ps/two.html").read_text()
    assert "SECRET" not in html
    assert "f(7717)" not in html
    assert html.count("shows a hidden test") == 3
    assert "with AssertionError" in html
    assert "KeyError: &#39;my own key&#39;" in html
