"""Written answers reach the TA, and only what cannot be an answer counts as blank."""

import base64
import hashlib
import json
import shutil

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.gradebook.work import LessonWorkReader, remember_lesson
from autograder.reports.formgrader import formgrader_notebook
from autograder.settings.course import load_course
from autograder.submission import attachments
from autograder.submission.model import parse
from autograder.submission.result import Result
from autograder.submission.written import same_answer, written_answers
from tests.support import HW, RIGHT, ROOT, WRONG, copy_of, edit, notebook, place

CASES = ROOT / "tests/data/written"


def text(source):
    return {"cell_type": "markdown", "source": source}


def solved(course, answers=RIGHT):
    """The notebook's cells, up to the question and the cell for its answer."""
    cells = json.loads(notebook(course, answers))["cells"]
    return cells[: [each["id"] for each in cells].index("shrinking") + 1]


EDITS = {
    "in its cell": lambda cells: [*cells[:-1], cells[-1] | {"source": "Mine."}],
    "with no metadata": lambda cells: [*cells[:-1], text("Mine.")],
    "in a new cell below": lambda cells: [*cells, text("Mine.")],
    "as comments": lambda cells: [*cells, {"cell_type": "code", "source": "# Mine."}],
    "inside the question": lambda cells: [*cells[:-2], text("Question. Mine."), cells[-1]],
    "at the top": lambda cells: [text("Mine."), *cells],
}


@pytest.fixture
def writing(released_course):
    def of(change):
        cells = change(solved(released_course))
        submission = parse(json.dumps({"cells": cells}).encode(), "a.ipynb", "a")
        return written_answers(submission, load_lesson(load_course(released_course), HW))

    return of


@pytest.mark.parametrize("where", EDITS)
def test_an_answer_reaches_a_human_wherever_it_is(writing, where):
    found = writing(EDITS[where])
    assert not found.is_blank("shrinking")
    assert any("Mine." in cell.source for cell in (*found.answers["shrinking"], *found.elsewhere))


def test_a_notebook_with_no_writing_of_the_students_is_blank(writing):
    assert writing(lambda cells: cells).is_blank("shrinking")
    assert writing(lambda cells: cells[:-1]).is_blank("shrinking")


# The first bytes say what a picture is, and nothing here looks further.
PHOTO = b"\x89PNG simulated"
SAVED = base64.b64encode(PHOTO).decode()


def code(source, **more):
    return {"cell_type": "code", "source": source, **more}


def attached(source, name="a.png"):
    return text(source) | {"attachments": {name: {"image/png": [SAVED[:8], SAVED[8:]]}}}


@pytest.fixture
def hand_in(course):
    """Hands in the solved notebook, edited, with `files` beside it. Gives the work as read."""

    def hand_in(change=lambda cells: cells, files=None, answers=RIGHT):
        shutil.rmtree(course / "grading/submitted", ignore_errors=True)
        cells = change(solved(course, answers))
        folder = place(course, "a", json.dumps({"cells": cells}).encode(), "2027-01-01 10:00")
        for name, content in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return read(course)

    return hand_in


def read(course, assignment=HW):
    settings = load_course(course)
    return LessonWorkReader(settings, load_lesson(settings, assignment)).read("a")


def answer_html(work, question="shrinking"):
    points = dict.fromkeys(work.assignment.exercises, 1.0)
    cells = json.loads(formgrader_notebook(work, points, Result("a", "graded")))["cells"]
    return next(each["source"] for each in cells if each["id"] == question)


PICTURES = {
    "attached": (attached("![](attachment:a.png)"), {}),
    "attached, with a space": (attached("![x](attachment:my a.png)", "my a.png"), {}),
    "attached, percent-encoded": (attached("![x](attachment:%C3%A9.png 't')", "e\u0301.png"), {}),
    "attached under another name": (attached("![x](attachment:gone.png)"), {}),
    "attached to an empty cell": (attached(""), {}),
    "attached to the placeholder": (attached("YOUR ANSWER HERE"), {}),
    "in an img tag": (attached('<img width=300 src="attachment:a.png">'), {}),
    "pasted, as Colab does": (text(f"![a.png](data:image/png;base64,{SAVED})"), {}),
    "a file": (text("![](./scans/A.PNG)"), {"a.png": PHOTO}),
    "a file, by its path at home": (text(r"![](C:\Users\a\my a.png)"), {"in/my a.png": PHOTO}),
    "a file that code shows": (code("Image('a.jpg')"), {"a.jpg": PHOTO}),
}


@pytest.mark.parametrize("how", PICTURES)
def test_a_picture_shows_under_its_question_however_it_came(hand_in, how):
    cell, files = PICTURES[how]
    work = hand_in(lambda cells: [*cells[:-1], cell], files)
    assert answer_html(work).count(f'<img src="data:image/png;base64,{SAVED}"') == 1
    assert work.writing.files == []


@pytest.mark.parametrize(
    ("cell", "files"),
    [
        (code("# It shrinks."), {}),
        (code("# w is scaled down\nx = 1"), {}),
        (code("def f():\n    return 1  # Q1: shrinks"), {}),
        (code('"""Shrinks."""'), {}),
        (code("print('one step multiplies w by a factor that is below one')"), {}),
        (None, {"answers.py": b"# One step shrinks w."}),
        (None, {"answers.pdf": b"%PDF-1.4"}),
        (None, {"scans/IMG_1.HEIC": b"simulated"}),
        (None, {"answers.ipynb": json.dumps({"cells": [text("Mine.")]}).encode()}),
    ],
)
def test_whatever_could_be_an_answer_waits_for_a_human(hand_in, cell, files):
    work = hand_in(lambda cells: [cell, *cells] if cell else cells, files)
    assert not work.writing.is_blank("shrinking")
    assert "#other-writing" in answer_html(work)


def test_what_cannot_be_an_answer_leaves_a_blank_blank(hand_in, course):
    commented = {
        "penalty": "def penalty(w, s):\n    # YOUR CODE HERE\n    return s * w @ w  # fast"
    }
    files = {
        "Untitled.ipynb": json.dumps({"cells": [code("1 + 1"), text("")]}).encode(),
        "copy.ipynb": notebook(course, {}),
        "data.csv": b"1,2",
        "empty.txt": b"",
        ".ipynb_checkpoints/a.png": PHOTO,
        "env/pyvenv.cfg": b"home",
        "env/README.md": b"A tool's.",
    }
    assert hand_in(files=files, answers=RIGHT | commented).writing.is_blank("shrinking")


def test_a_link_among_the_files_is_not_followed(hand_in, course):
    hand_in()
    (course / f"grading/submitted/a/{HW}/a.txt").symlink_to(course / "course_config.py")
    assert read(course).writing.files == []


def test_a_file_too_large_for_a_page_is_named(hand_in, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_ATTACHMENT_MB", 0)
    work = hand_in(lambda cells: [*cells, text("![](a.png)")], {"a.png": PHOTO})
    assert "a.png, of 0 MB, is too large" in answer_html(work)


def test_an_edit_of_the_lesson_leaves_a_blank_blank(hand_in, course):
    settings = load_course(course)
    remember_lesson(settings, hand_in().assignment)
    shutil.rmtree(course / "grading/release")
    lesson = course / "assignments" / HW / "lesson.md"
    edit(lesson, "What does one step", "What does a single step")
    edit(lesson, "# ", "# On ")
    assert read(course).writing.is_blank("shrinking")


def test_the_answer_to_a_question_since_renamed_and_reworded_is_not_lost(hand_in, course):
    hand_in(lambda cells: [*cells[:-1], cells[-1] | {"source": "Mine."}])
    lesson = course / "assignments" / HW / "lesson.md"
    edit(lesson, 'question="shrinking"', 'question="decay"')
    assert [each.source for each in read(course).writing.answers["decay"]] == ["Mine."]
    edit(lesson, "What does one step", "What does a single step")
    assert not read(course).writing.is_blank("decay")


def test_a_digest_changes_with_its_own_answer_alone(hand_in):
    def digests(files=None, **answers):
        helper = code(answers.pop("helper", "def half(w):\n    return w / 2"))
        penalty = {"penalty": "def penalty(w, s):\n    return half(w)"}
        change = lambda cells: [helper, *cells, text("See a.pdf")]  # noqa: E731
        work = hand_in(change, files or {"a.pdf": b"1"}, RIGHT | penalty | answers)
        return {name: work.code_digest(name) for name in RIGHT} | {
            "shrinking": work.writing.digest("shrinking")
        }

    def changed(**edits):
        return [name for name, new in digests(**edits).items() if not same_answer(first[name], new)]

    first = digests()
    assert changed() == []
    assert changed(files={"a.pdf": b"2"}) == ["shrinking"]
    assert changed(penalty_gradient=WRONG["penalty_gradient"]) == ["penalty_gradient"]
    assert changed(helper="def half(w):\n    return w / 3") == ["penalty"]


def test_a_digest_of_the_first_format_still_fits(hand_in):
    stored = hashlib.sha256(b"Mine.").hexdigest()[:16]
    for answer, is_same in (("Mine.", True), ("Mended.", False)):
        writing = hand_in(lambda cells, answer=answer: [*cells, text(answer)]).writing
        assert same_answer(stored, writing.digest("shrinking")) == is_same


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_the_simulated_cases(case, tmp_path):
    course = copy_of("gradient_descent", tmp_path)
    shutil.copytree(CASES / case, course / "grading/submitted/a/gradient_descent")
    work = read(course, "gradient_descent")
    if case == "answer_in_comments":
        assert not work.writing.is_blank("update_rule")
    else:
        assert answer_html(work, "likelihood").count('<img src="data:image/png') == 1
        assert work.writing.is_blank("update_rule")


def test_a_saved_output_shows_under_its_question(hand_in):
    output = {"output_type": "display_data", "data": {"image/png": SAVED}}
    work = hand_in(lambda cells: [*cells, code("show(photo)", outputs=[output])])
    assert f'<img src="data:image/png;base64,{SAVED}"' in answer_html(work)


def test_the_plots_of_the_lessons_own_cells_are_no_answer(hand_in):
    outputs = {"outputs": [{"output_type": "display_data", "data": {"image/png": SAVED}}]}
    work = hand_in(lambda cells: [c | outputs if "plt.show" in c["source"] else c for c in cells])
    assert work.writing.is_blank("shrinking")


def test_the_code_of_a_renamed_exercise_is_shown(hand_in, course):
    assignment = hand_in().assignment
    work = LessonWorkReader(load_course(course), assignment, {"penalty": "ridge"}).read("a")
    assert work.code("ridge").source.startswith(RIGHT["penalty"] + "\n")


def test_an_exercise_that_only_names_another_function_shows_that_function(hand_in):
    mine = code("def mine(w, s):\n    return 0")
    work = hand_in(lambda cells: [mine, *cells], answers={"penalty": "penalty = mine"})
    assert work.code("penalty").source == mine["source"]
