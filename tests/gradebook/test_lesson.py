"""A lesson can change after grading, and no manual grade or comment is lost."""

import re

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.gradebook.gradebook import open_gradebook
from autograder.gradebook.lesson import adopt_lesson, former_names, under_present_names
from autograder.reports.notebooks import source_notebook
from autograder.settings.course import load_course
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission
from tests.gradebook.term import SCORES, column
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    edit,
    grade,
    grade_by_hand,
    gradebook,
    notebook,
    page_of,
    place,
    run,
)

OTHER_QUESTION = (
    '\n<!-- #region question="sparse" points=1 -->\nIs it sparse?\n<!-- #endregion -->\n'
)


def rename(course, former, name):
    for path in [*course.glob(f"assignments/{HW}/*.*"), *course.glob(f"reference/{HW}/*.*")]:
        path.write_text(re.sub(rf"\b{former}\b", name, path.read_text()))


def comment_on(course, cell):
    with gradebook(course) as book:
        return book.find_comment(cell, HW, HW, "sample_a").comment


def change_the_lesson_back_and_forth(course):
    """Starts from the grades that tests.gradebook.term describes."""
    lesson = course / "assignments" / HW / "lesson.md"
    rename(course, "shrinking", "decay")
    rename(course, "penalty_gradient", "slope")
    assert "Totals that changed" not in grade(course)[1]
    assert column(course) == SCORES
    assert comment_on(course, "decay") == "Say by how much."

    with_question = lesson.read_text()
    lesson.write_text(with_question.partition("<!-- #region")[0] + OTHER_QUESTION)
    run(course, "build", HW)
    assert column(course)["sample_a"] == ""
    assert "sample_a: from 9.5 of 10 to 8 of 9" in grade(course)[1]
    assert "decay is gone" in run(course, "history", "sample_a")
    with gradebook(course) as book:
        assert book.find_grade("sparse", HW, HW, "sample_a").manual_score is None

    lesson.write_text(with_question)
    grade(course)
    assert column(course) == SCORES
    assert comment_on(course, "decay") == "Say by how much."


@pytest.mark.slow
def test_cells_can_be_renamed_dropped_added_and_brought_back(term):
    grade(term)
    change_the_lesson_back_and_forth(term)


@pytest.mark.slow
def test_an_exercise_can_be_made_worth_nothing(term):
    checks = term / "reference" / HW / "test_hidden.py"
    edit(checks, '3, exercise="penalty_gradient"', '0, exercise="penalty_gradient"')
    edit(checks, "points(1, exercise=[", "points(0, exercise=[")
    output = " ".join(grade(term)[1].split())
    assert "sample_a: from 9.5 of 10 to 4.5 of 5" in output
    assert "Grades held for a decision: 1." in output
    assert "A TA gave 3 of 0." in run(term, "doubts")
    assert column(term, "max_score")["sample_a"] == "5.0"
    assert "4.5 / 5" in page_of(term, "sample_a").read_text()


@pytest.mark.slow
def test_a_manual_grade_waits_only_if_its_own_answer_changed(term):
    grade(term)
    reworded = WRONG | {"penalty": "def penalty(w, strength):\n    return strength * sum(w * w)"}
    place(term, "sample_b", notebook(term, reworded, "It grows."))
    folder = place(term, "sample_c", notebook(term, RIGHT))
    (folder / "proof.pdf").write_bytes(b"%PDF-1.4 a derivation")
    grade(term)
    assert column(term) == SCORES | {"sample_c": ""}

    grade_by_hand(term, "sample_c", "shrinking", 2)
    (folder / "proof.pdf").write_bytes(b"%PDF-1.4 another one")
    place(term, "sample_b", notebook(term, RIGHT, "It grows."))
    grade(term)
    output = run(term, "export", "--output", term / "out.csv")
    held = "a manual mark may be for another answer (penalty_gradient)"
    assert f"sample_b: waits for a decision: {held}\n" in output
    assert column(term, "score", "--pending-as-zero") == SCORES | {"sample_b": "", "sample_c": ""}

    place(term, "sample_b", notebook(term, reworded, "It grows."))  # the answer that was graded
    grade(term)
    assert column(term) == SCORES | {"sample_c": ""}


def adopt(course, lesson, layers=""):
    """Give the gradebook a new lesson as `build` does, and return the names that it has seen go."""
    folder, release = course / "assignments" / HW, course / "grading/release" / HW
    (folder / "lesson.md").write_text(lesson)
    (folder / "layers.py").write_text(layers)
    assignment = load_lesson(load_course(course), HW)
    source = source_notebook(assignment, dict.fromkeys(assignment.exercises, 1.0))
    with open_gradebook(load_course(course)) as book:
        adopt_lesson(book, assignment, source)
        (release / f"{HW}.ipynb").write_bytes(source)
        (release / "layers.py").write_text(layers)
        return former_names(book, HW)


def variable(name, text):
    return (f'{text}\n\n```python\n{name} = ...\n```\n\n```python\ncheck("{name}")\n```\n',)


def in_module(name, text):
    lesson = f'```python\nfrom layers import {name}\n```\n\n```python\ncheck("{name}")\n```\n'
    return lesson, f'def {name}(x):\n    """{text}"""\n    raise NotImplementedError()\n'


@pytest.mark.parametrize("exercise", [variable, in_module])
def test_only_the_same_exercise_counts_as_renamed(term, exercise):
    assert adopt(term, *exercise("first", "Give the mean.")) == {}
    assert adopt(term, *exercise("second", "Give the median.")) == {}
    assert adopt(term, *exercise("third", "Give the median.")) == {"second": "third"}
    assert adopt(term, *exercise("last", "Give the median.")) == {"second": "last", "third": "last"}


def test_a_former_name_answers_only_where_the_new_one_is_missing():
    cells = (Cell("code", "def a(): return 1\ndef c(): return 2\ndef d(): return 3", 1),)
    work = Submission.of("sample", "", cells, modules={"layers.py": "def e(): return 4"})
    work = under_present_names(work, {"a": "b", "c": "d", "e": "f"})
    exec(f"{work.cells[0].source}\n{work.modules['layers.py']}", names := {})
    assert [names[name]() for name in "bdf"] == [1, 3, 4]
