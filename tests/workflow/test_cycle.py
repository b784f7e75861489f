"""The main job, with stock nbgrader on the student's side and a real kernel."""

import json
import re
import shutil
from html import unescape

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from autograder.assignment.lesson import load_lesson
from autograder.settings.course import load_course
from tests.support import BASE, copy_of, edit, exported, grade, gradebook, program, run

ID = "gradient_descent"
MARKERS = (b"SOLUTION_MARKER", b"HIDDEN_MARKER", b"MISTAKE_MARKER")
WRITING = {"likelihood": "A product.", "update_rule": "By the chain rule."}
SUMMED = "def bce_gradient(w, X, y):\n    return X.T @ (sigmoid(X @ w) - y)"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = copy_of(ID, tmp_path_factory.mktemp("course"))
    secret = root / "reference" / ID
    edit(secret / "solution.py", "/ len(X)\n", '/ len(X) + 0 * len("SOLUTION_MARKER")\n')
    edit(
        secret / "test_hidden.py",
        "of=reference.bce_loss, at=problem)",
        "of=reference.bce_loss, at=problem)  # HIDDEN_MARKER",
    )
    edit(
        secret / "mistakes.py", "(sigmoid(X @ w) - y)\n", "(sigmoid(X @ w) - y)  # MISTAKE_MARKER\n"
    )
    run(root, "release", ID, "--force")
    return root


@pytest.fixture(scope="module")
def home(course, tmp_path_factory):
    """A student's folder, after the whole cycle."""
    home = tmp_path_factory.mktemp("home")
    (home / "nbgrader_config.py").write_text(
        "c = get_config()\nc.CourseDirectory.course_id = 'simulated'\n"
        f"c.Exchange.root = {str(course / 'exchange')!r}\n"
        f"c.Exchange.cache = {str(home / 'cache')!r}\n"
    )
    program(home, "nbgrader", "fetch_assignment", ID)
    path = home / ID / f"{ID}.ipynb"
    shutil.copy(path, home / "untouched.ipynb")
    notebook = nbformat.read(path, 4)
    answers = {re.match(r"def (\w+)", each)[1]: each for each in BASE.split("\n\n\n")[1:]}
    for cell in notebook.cells:
        cell.source = (answers | {"bce_gradient": SUMMED} | WRITING).get(cell.id, cell.source)
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    nbformat.write(notebook, path)
    program(home, "nbgrader", "submit", ID, "--student=simulated1")
    assert "Collected 1" in run(course, "collect", ID)
    grade(course, assignment=ID)
    assert "Released: 1" in run(course, "feedback", ID, "--release")
    program(home, "nbgrader", "fetch_feedback", ID)
    return home


def test_fetched_feedback_shows_the_failing_input_and_it_runs_when_pasted(home):
    (page,) = home.glob(f"{ID}/feedback/*/{ID}.html")
    html = page.read_text()
    assert "25 / 34 so far" in html
    assert "You add up the rows&#39; gradients" in html
    lines, got = (
        unescape(re.search(f'class="{name}">(.*?)</', html, re.S)[1]) for name in ("try-it", "got")
    )
    exec(f"{BASE}\n{SUMMED}", namespace := {})
    assert np.allclose(eval(lines, namespace), json.loads(got), rtol=1e-6)


def test_check_names_the_mistake_in_the_notebook(home):
    cells = {cell.id: cell for cell in nbformat.read(home / ID / f"{ID}.ipynb", 4).cells}
    right, wrong = (cells[f"check-{name}"].outputs[0].data for name in ("sigmoid", "bce_gradient"))
    assert "sigmoid: passes" in right["text/plain"]
    assert "hidden checks follow" in right["text/html"]
    assert "You add up the rows' gradients" in wrong["text/plain"]
    assert "<img" in wrong["text/html"]


def test_check_on_the_saved_file_says_the_same_and_imports_no_nbgrader(home):
    output = program(
        home, "autograder", "check", f"{ID}/{ID}.ipynb", code=1, PYTHONPROFILEIMPORTTIME="1"
    )
    assert "You add up the rows' gradients" in output
    assert output.count(": passes") == 6
    assert not re.search(r"\|\s+nbgrader", output)


def test_validate_reports_the_one_failing_check(home):
    output = program(home, "nbgrader", "validate", f"{ID}/{ID}.ipynb")
    assert "VALIDATION FAILED ON 1 CELL(S)" in output
    assert "You add up the rows' gradients" in output


def test_the_untouched_release_earns_nothing(course, home):
    assert "0 of 28" in run(course, "score", ID, home / "untouched.ipynb")


def test_nbgrader_reads_our_grades(course, home):
    with gradebook(course) as book:
        submission = book.find_submission(ID, "simulated1")
        assert (submission.score, submission.max_score) == (25, 34)
        assert submission.needs_manual_grade
        stamp = (course / "grading/submitted/simulated1" / ID / "timestamp.txt").read_text()
        assert f"{submission.timestamp:%F %T.%f} UTC" == stamp
    nbformat.validate(
        nbformat.read(course / "grading/autograded/simulated1" / ID / f"{ID}.ipynb", 4)
    )
    assert exported(course, ID)["simulated1"]["score"] == ""
    assert exported(course, ID, "--pending-as-zero")["simulated1"]["score"] == "25.0"


def test_no_marker_of_the_reference_gets_out(course, home):
    run(course, "report", ID)
    secrets = b"".join(load_lesson(load_course(course), ID).files().values())
    assert all(marker in secrets for marker in MARKERS)
    folders = (course / "grading", course / "exchange", home)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert {"gradebook.db", "hints.dat", f"{ID}.html"} <= {path.name for path in files}
    assert not [path for path in files if any(each in path.read_bytes() for each in MARKERS)]


def test_the_work_folder_is_private(course):
    assert (course / "grading").stat().st_mode & 0o777 == 0o700
