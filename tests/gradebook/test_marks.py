"""A mark is a row of ours that nbgrader's tables mirror, and no edit on either side is lost."""

import subprocess
import sys

import pytest

from autograder.errors import UserError
from autograder.gradebook import marks, tables
from autograder.gradebook.gradebook import CellKey, open_unlocked, read_gradebook
from autograder.gradebook.marks import NO_MARK, Edit, ManualMark
from autograder.gradebook.workspace import exclusively
from autograder.settings.course import load_course
from autograder.workflow.status import sync_gradebook
from tests import support
from tests.gradebook import test_migration
from tests.gradebook.term import SCORES, column, snapshot
from tests.support import HW, RIGHT, SCRIPTS, edit, grade, notebook, place, run

QUESTION, EXERCISE = CellKey(HW, "shrinking"), CellKey(HW, "check-penalty")


def mark_of(root, student, item=QUESTION):
    with read_gradebook(load_course(root)) as book:
        return marks.read(book, HW).get((student, item), NO_MARK)


def answer_of(root, student, item=QUESTION):
    with read_gradebook(load_course(root)) as book:
        return book.answers(HW).get((student, item), "")


def give(root, student, item=QUESTION, *, replaces=None, is_refused=False, **content):
    """Save a mark as a TA does who has just seen the answer, and return the mark in force."""
    shown = {"answer": answer_of(root, student, item), "given_by": "tess"}
    replaces = replaces or mark_of(root, student, item)
    with open_unlocked(load_course(root)) as book:
        edit = Edit(student, item, ManualMark(**shown | content), replaces)
        saved = marks.save_all(book, HW, [edit])
    assert bool(saved.conflicts) == is_refused
    return (saved.stored | saved.conflicts)[student, item]


def edit_on_both_sides(root):
    """Starts from the grades that tests.gradebook.term describes."""
    saved = give(root, "sample_a", EXERCISE, score=1, extra_credit=0.5, comment="It's ½ off.")
    assert mark_of(root, "sample_a", EXERCISE) == saved
    assert (saved.points, saved.given_by, saved.flagged) == (4, "tess", False)
    assert saved.given_at
    with support.gradebook(root) as book:
        assert book.find_grade("check-penalty", HW, HW, "sample_a").score == 1.5
        assert book.find_comment("penalty", HW, HW, "sample_a").comment == "It's ½ off."
    assert column(root)["sample_a"] == "7.0"

    support.grade_by_hand(root, "sample_a", "check-penalty", 2)
    edited = give(root, "sample_a", EXERCISE, score=3, replaces=saved, is_refused=True)
    assert edited == saved._replace(score=2, given_by="", given_at=None)
    sync_gradebook(load_course(root))
    assert mark_of(root, "sample_a", EXERCISE) == edited
    assert column(root)["sample_a"] == "8.0"

    assert give(root, "sample_a", EXERCISE) == NO_MARK
    assert column(root) == SCORES


def test_each_side_sees_the_others_edits(term):
    edit_on_both_sides(term)


def test_a_query_sees_an_edit_that_the_next_write_stores(term):
    before = snapshot(term)
    seen = mark_of(term, "sample_a")
    assert seen == ManualMark(1.5, 0, "Say by how much.", False, answer_of(term, "sample_a"), 2)
    assert snapshot(term) == before
    sync_gradebook(load_course(term))
    with read_gradebook(load_course(term)) as book:
        assert sorted(row.score for row in book.db.rows(tables.mark.select())) == [0.5, 1.5, 3]
    assert mark_of(term, "sample_a") == seen


def test_a_mark_that_is_cleared_in_the_formgrader_stays_cleared(term):
    give(term, "sample_a", EXERCISE, score=1)
    support.grade_by_hand(term, "sample_a", "check-penalty", None)
    sync_gradebook(load_course(term))
    assert mark_of(term, "sample_a", EXERCISE) == NO_MARK
    assert column(term) == SCORES


def test_a_question_whose_mark_is_cleared_waits_again(term):
    give(term, "sample_a", comment="Let me think.")
    assert column(term)["sample_a"] == ""


def test_a_mark_for_an_answer_that_no_longer_counts_waits(term):
    assert give(term, "sample_a", score=2, answer="what was on the screen").flagged
    assert column(term, "score", "--pending-as-zero")["sample_a"] == ""


def test_saving_the_same_again_is_no_conflict(term):
    shown = mark_of(term, "sample_a")
    for _ in ("sent", "sent again, since no reply came"):
        assert give(term, "sample_a", score=2, replaces=shown).score == 2


@pytest.mark.parametrize(
    ("student", "item", "score"),
    [
        ("sample_a", QUESTION, float("nan")),
        ("sample_a", QUESTION, float("inf")),
        ("sample_a", CellKey(HW, "unknown"), 1),
        ("sample_e", QUESTION, 1),
    ],
)
def test_a_mark_that_has_no_place_is_refused(term, student, item, score):
    with pytest.raises(UserError, match=r"finite|has no graded"):
        give(term, student, item, score=score)
    assert column(term) == SCORES


def test_a_mark_is_saved_while_another_command_holds_the_course(term):
    sync_gradebook(load_course(term))
    with exclusively(load_course(term)):
        give(term, "sample_a", score=2)
    assert column(term)["sample_a"] == "10.0"


def test_an_old_mark_keeps_the_answer_that_it_was_given_to(tmp_path):
    root, item = test_migration.unpack(tmp_path), CellKey(HW, "check-slope")
    mark = mark_of(root, "sample_b", item)
    assert (mark.score, mark.points, mark.flagged) == (3, 4, True)
    assert mark.answer not in ("", answer_of(root, "sample_b", item))


@pytest.mark.slow
def test_a_mark_keeps_its_share_its_author_and_its_answer(term):
    grade(term)
    saved = give(term, "sample_a", score=1)
    support.grade_by_hand(term, "sample_b", "shrinking", 1)
    edit(term / "assignments" / HW / "lesson.md", "points=2", "points=8")
    place(term, "sample_a", notebook(term, RIGHT, "Another thought."))
    grade(term)
    assert mark_of(term, "sample_a") == saved._replace(flagged=True, score=4, points=8)
    by_hand = mark_of(term, "sample_b")
    assert (saved.points, by_hand.score, by_hand.points) == (2, 4, 8)
    support.grade_by_hand(term, "sample_a", "shrinking", 1)
    confirmed = mark_of(term, "sample_a")
    assert (confirmed.points, confirmed.answer) == (8, answer_of(term, "sample_a"))


@pytest.mark.slow
def test_a_mark_that_returns_to_another_answer_waits(term):
    lesson = term / "assignments" / HW / "lesson.md"
    with_question, other_answer = lesson.read_text(), notebook(term, RIGHT, "Another thought.")
    lesson.write_text(with_question.partition("<!-- #region")[0])
    place(term, "sample_a", other_answer)
    grade(term)
    lesson.write_text(with_question)
    grade(term)
    assert column(term, "score", "--pending-as-zero") == SCORES | {"sample_a": ""}


@pytest.mark.slow
def test_an_exercises_comment_returns_with_it(term):
    give(term, "sample_a", EXERCISE, score=1, comment="Too long.")
    with open_unlocked(load_course(term)) as book:  # as format 2 kept them: one row for each cell
        row = book.db.rows(tables.mark.select().filter_by(cell=EXERCISE.name))[0]._asdict()
        book.db.save(tables.mark, [row | {"comment": ""}, row | {"cell": "penalty", "score": None}])
        marks.after_cells_change(book, HW, [EXERCISE, CellKey(HW, "penalty")])
    grade(term)
    assert mark_of(term, "sample_a", EXERCISE).content == (1, 0, "Too long.")
    assert column(term)["sample_a"] == "6.5"


def mark_while_grading(root):
    """Save marks on both sides, by turns, for as long as `grade` runs."""
    command = [sys.executable, SCRIPTS / "autograder", "grade", HW, "--force", "--course", root]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as grading:
        ours = theirs = None
        number = 0
        while grading.poll() is None:
            assert ours in (None, mark_of(root, "sample_a"))
            assert theirs in (None, mark_of(root, "sample_b").score)
            number += 1
            ours, theirs = give(root, "sample_a", score=number / 2**12), number / 2**12
            support.grade_by_hand(root, "sample_b", "shrinking", theirs)
    assert grading.returncode == 0 and number > 1
    assert mark_of(root, "sample_a") == ours
    assert (mark_of(root, "sample_b").score, mark_of(root, "sample_b").flagged) == (theirs, False)


@pytest.mark.slow
def test_grade_overwrites_no_mark_that_is_saved_beside_it(term):
    grade(term)
    mark_while_grading(term)
    assert "by hand" in run(term, "history", "sample_a")
