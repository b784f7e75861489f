"""A lesson can change after grading, and no manual grade or comment is lost."""

import re

import pytest

from tests.store.term import SCORES, column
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

pytestmark = pytest.mark.slow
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
    """Starts from the grades that tests.store.term describes."""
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


def test_cells_can_be_renamed_dropped_added_and_brought_back(term):
    grade(term)
    change_the_lesson_back_and_forth(term)


def test_an_exercise_can_be_made_worth_nothing(term):
    checks = term / "reference" / HW / "test_hidden.py"
    edit(checks, '3, exercise="penalty_gradient"', '0, exercise="penalty_gradient"')
    edit(checks, "points(1, exercise=[", "points(0, exercise=[")
    output = " ".join(grade(term)[1].split())
    assert "sample_a: from 9.5 of 10 to 4.5 of 5" in output
    assert "sample_b's manual grade of penalty_gradient is 3, which is more than its 0" in output
    assert column(term, "max_score")["sample_a"] == "5.0"
    assert "4.5 / 5" in page_of(term, "sample_a").read_text()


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
    output = " ".join(grade(term)[1].split())
    assert "sample_b's manual grade of penalty_gradient was given to an earlier answer" in output
    assert "sample_b's manual grade of shrinking" not in output
    assert column(term, "score", "--pending-as-zero") == SCORES | {"sample_b": "", "sample_c": ""}
