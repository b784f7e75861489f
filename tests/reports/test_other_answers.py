"""Figures graded by hand, loose files and code in a module reach the TA and the student."""

import base64
import json

import pytest

from autograder.gradebook.work import LessonWorkReader
from autograder.reports.feedback import feedback_page, lesson_blocks
from autograder.reports.formgrader import formgrader_notebook
from autograder.reports.notebooks import source_notebook
from autograder.settings.course import load_course
from autograder.submission.result import CheckResult, ExerciseResult, Result
from autograder.submission.students import Mark, Standing, State, Student
from autograder.workflow.simulated import filled_in
from tests.engines.checks.workshop import cell, write_course

LESSON = (
    cell("from layers import relu")
    + cell('check("relu")')
    + '<!-- #region question="sketch" points=2 figure=true -->\nDraw it.\n<!-- #endregion -->\n'
)
STUB = "def relu(x):\n    raise NotImplementedError()\n"
LAYERS = "ZERO = 0\n\n\ndef relu(x):\n    return max(x, ZERO)\n\n\ndef other():\n    pass\n"
DRAWN, SAVED = b"\x89PNG drawn", b"\x89PNG saved"


@pytest.fixture
def hand_in(tmp_path):
    assignment = write_course(tmp_path, LAYERS, "", lesson=LESSON, public={"layers.py": STUB})
    course = load_course(tmp_path)

    def hand_in(code=None, drawn=None, layers=LAYERS):
        released = source_notebook(assignment, {"relu": 1})
        notebook = json.loads(filled_in(released, {"sketch": code} if code else {}))
        if code:
            data = {"image/png": base64.b64encode(SAVED).decode()}
            notebook["cells"][-1]["outputs"] = [{"output_type": "display_data", "data": data}]
        files = {
            ("submitted", "a.ipynb"): json.dumps(notebook).encode(),
            ("submitted", "layers.py"): layers.encode(),
        }
        if drawn:
            files["autograded", "sketch-1.png"] = drawn
        for (step, name), content in files.items():
            course.folder(step, "a", assignment.id).mkdir(parents=True, exist_ok=True)
            (course.folder(step, "a", assignment.id) / name).write_bytes(content)
        return LessonWorkReader(course, assignment).read("a")

    return hand_in


def both_pages(work):
    result = Result("a", "graded", {"relu": ExerciseResult((CheckResult("t", 1, True),))})
    marks = (Mark("relu", 1, 1), Mark("sketch", 2, 2))
    standing = Standing(work.assignment.id, Student("a"), State.GRADED, 3, marks)
    page = feedback_page(standing, result, lesson_blocks(work, standing, result))
    return page, formgrader_notebook(work, {}, result).decode()


def test_a_figure_is_shown_as_the_code_draws_it(hand_in):
    for page in both_pages(hand_in("plt.plot(relu(1))", DRAWN)):
        assert "plt.plot(relu(1))" in page
        assert base64.b64encode(DRAWN).decode() in page
        assert base64.b64encode(SAVED).decode() not in page


def test_a_saved_figure_that_the_code_does_not_draw_is_marked_as_such(hand_in):
    feedback, formgrader = both_pages(hand_in("x = 1"))
    assert "drew no figure" in feedback
    assert "No figure was drawn" in formgrader


def test_an_untouched_figure_cell_is_blank(hand_in):
    assert hand_in().writing.is_blank("sketch")


def test_another_figure_from_the_same_cell_is_another_answer(hand_in):
    first, second = (hand_in("draw()", each).writing.digest("sketch") for each in (DRAWN, SAVED))
    assert first != second


def test_code_in_a_module_is_shown_alone_under_its_own_line_numbers(hand_in):
    code = hand_in().code("relu")
    assert code.place == "layers.py"
    assert code.lines == [(4, "def relu(x):"), (5, "    return max(x, ZERO)")]


def test_code_in_a_module_changes_with_what_it_uses(hand_in):
    first, unrelated, changed = (
        hand_in(layers=each).code_digest("relu")
        for each in (LAYERS, LAYERS.replace("pass", "1"), LAYERS.replace("= 0", "= 1"))
    )
    assert first == unrelated != changed


def test_the_student_sees_what_may_have_been_graded_in_place_of_an_answer(hand_in, tmp_path):
    assignment = hand_in().assignment
    folder = load_course(tmp_path).folder("submitted", "a", assignment.id)
    (folder / "scan.png").write_bytes(SAVED)
    (folder / "proof.pdf").write_bytes(b"%PDF")
    for page in both_pages(hand_in()):
        assert base64.b64encode(SAVED).decode() in page
        assert "proof.pdf" in page
