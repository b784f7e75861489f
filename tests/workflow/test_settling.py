"""Doubts that need a class of their own, and decisions that meet each other or a later edit."""

import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from autograder.gradebook import marks
from autograder.gradebook.gradebook import Gradebook, open_unlocked
from autograder.gradebook.rubrics import RubricItem
from autograder.settings.course import load_course
from autograder.workflow.doubts import list_doubts
from tests.engines.cells.courses import answer, changed, make_course, tested, write_notebook
from tests.gradebook.term import SCORES, column, unpack_term
from tests.gradebook.test_marks import QUESTION, give, mark_of
from tests.integrations import parcels
from tests.integrations.ways import submit
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    edit,
    exported,
    grade,
    grade_by_hand,
    notebook,
    page_of,
    place,
    run,
)
from tests.workflow.test_doubts import ALWAYS_EQUAL, POOL, grades_of, scores

STAMP = "2026-03-01 10:00:00.000000 UTC"


def open_doubts(course, student):
    groups = list_doubts(load_course(course))
    return dict(grades_of(d) for group in groups for d in group.doubts if d.student == student)


def assert_each_choice(course, assignment, student, kind, grades):
    assert (scores(course)[student], open_doubts(course, student)) == (None, {kind: grades})
    for choice, expected in grades.items():
        run(course, "settle", assignment, kind, choice, "--student", student)
        assert (scores(course)[student], open_doubts(course, student)) == (expected, {})
        run(course, "settle", assignment, kind, "--undo", "--student", student)
        assert (scores(course)[student], open_doubts(course, student)) == (None, {kind: grades})


# A lesson


@pytest.mark.slow
def test_a_lesson_that_was_cut_short_or_is_the_wrong_file(course):
    crashes = "import os" + "\nos._exit(0)" * 3
    needs_a_skipped_loop = (
        "steps = []\nfor each in 'ab':\n    steps.append(each)\n"
        "def penalty_gradient(w, strength):\n    return len(steps) * strength * w"
    )
    answers = {"penalty": f"{RIGHT['penalty']}\n{crashes}"}
    place(course, "stopped_but_right", notebook(course, RIGHT | answers))
    place(course, "stopped", notebook(course, answers | {"penalty_gradient": needs_a_skipped_loop}))
    place(course, "other_file", b"x = 1\n", name="other.py")
    place(course, "pool", notebook(course, RIGHT | {"penalty_gradient": POOL}))
    grade(course)
    grade_by_hand(course, "other_file", "shrinking", 0)
    assert scores(course)["stopped_but_right"] == 8
    assert_each_choice(course, HW, "stopped", "limit", {"keep": 4, "full": 8})
    assert_each_choice(course, HW, "other_file", "wrong-file", {"keep": 0, "reject": None})
    assert "tried to start a process" in page_of(course, "pool").read_text()
    assert "tried to start a process" not in page_of(course, "stopped").read_text()


@pytest.mark.slow
def test_an_unclear_time_holds_nothing_if_the_work_was_collected_in_time(course):
    due = f"{datetime.now(UTC) + timedelta(days=2):%F}"
    configure(course, f'assignments = {{"{HW}": {{"due": "{due}"}}}}')
    configure(course, 'late = {"percent_per_day": 10}')
    submit(course, "prompt", notebook(course, RIGHT), "2026-03-01 10:00:00.000000 XYZ")
    run(course, "collect", HW)
    grade(course)
    assert scores(course) == {"prompt": 8}
    edit(course / "course_config.py", due, "2026-03-01")
    assert list(open_doubts(course, "prompt")) == ["unclear-time"]


# An exchange that cannot be reached


@pytest.mark.slow
@pytest.mark.parametrize("is_custom", [False, True])
def test_grades_are_held_while_the_exchange_is_away(course, tmp_path, is_custom):
    configure(course, f'assignments = {{"{HW}": {{"due": "2026-03-02"}}}}')
    (tmp_path / "roster.csv").write_text("id\nhanded_in\nmissing\n")
    run(course, "roster", tmp_path / "roster.csv")
    exchange = course / "exchange"
    if is_custom:
        (exchange := tmp_path / "depot").mkdir()
        with (course / "nbgrader_config.py").open("a") as file:
            file.write(parcels.SETTINGS.format(depot=str(exchange)))
        with zipfile.ZipFile(exchange / f"work~{HW}~handed_in~{STAMP}.zip", "w") as parcel:
            parcel.writestr(f"{HW}.ipynb", notebook(course, WRONG))
    else:
        submit(course, "handed_in", notebook(course, WRONG), STAMP)
    run(course, "collect", HW)
    grade(course)

    def totals():
        return {id: row["total"] for id, row in exported(course, "--totals").items()}

    final = totals()
    assert {id: float(each) for id, each in final.items()} == {"handed_in": 40, "missing": 0}
    away = exchange.rename(tmp_path / "away")
    assert totals() == {"handed_in": "", "missing": ""}
    assert open_doubts(course, "handed_in") == {"no-exchange": {"ignore": 4, "collect": None}}
    assert run(course, "settle", HW, "no-exchange", "ignore") == "Settled: 2.\n"
    assert totals() == final
    run(course, "settle", HW, "no-exchange", "--undo")
    assert scores(course)["handed_in"] is None
    away.rename(exchange)
    assert totals() == final


def test_work_from_files_needs_no_exchange(tmp_path):
    term = unpack_term(tmp_path / "course")
    shutil.rmtree(term / "exchange", ignore_errors=True)
    assert column(term) == SCORES


# Manual marks


def change_item(term, points):
    item = RubricItem("vague", points, "Say by how much.")
    with open_unlocked(load_course(term)) as book:
        marks.change_rubric(book, HW, QUESTION, lambda old, _: old.with_item(item), by="ta")


@pytest.fixture
def dropped(tmp_path):
    """The term, after a mark of 1.25 by rubric, which was for another answer, has been dropped."""
    term = unpack_term(tmp_path / "course")
    change_item(term, -0.5)
    given = give(term, "sample_a", rubric=("vague",), adjustment=-0.25, answer="an earlier one")
    assert (given.score, given.flagged) == (1.25, True)
    run(term, "settle", HW, "other-answer", "drop")
    assert mark_of(term, "sample_a").score is None
    return term


def test_undoing_a_drop_brings_back_the_rubric_items_at_todays_points(dropped):
    change_item(dropped, -1)
    run(dropped, "settle", HW, "other-answer", "--undo")
    mark = mark_of(dropped, "sample_a")
    assert (mark.score, mark.rubric, mark.adjustment) == (0.75, ("vague",), -0.25)
    assert (mark.flagged, mark.answer) == (True, "an earlier one")


def test_undoing_a_drop_keeps_the_score_if_its_item_is_gone(dropped):
    with open_unlocked(load_course(dropped)) as book:
        marks.change_rubric(book, HW, QUESTION, lambda old, _: old.without(["vague"]), by="ta")
    run(dropped, "settle", HW, "other-answer", "--undo")
    mark = mark_of(dropped, "sample_a")
    assert (mark.score, mark.rubric, mark.adjustment) == (1.25, (), 0)


@pytest.mark.slow
def test_undoing_a_drop_rescales_the_mark_if_the_points_have_changed(dropped):
    edit(dropped / "assignments" / HW / "lesson.md", "points=2", "points=8")
    grade(dropped)
    run(dropped, "settle", HW, "other-answer", "--undo")
    assert open_doubts(dropped, "sample_a")["other-answer"]["keep"] == 8 + 5


@pytest.mark.slow
def test_settling_more_marks_reads_the_class_no_more_often(tmp_path, monkeypatch):
    def reads_to_settle(students):
        term = unpack_term(tmp_path / str(len(students)))
        for student in students:
            give(term, student, score=1, answer="an earlier one")
        reads = []
        with monkeypatch.context() as patch:
            for name in ("entries", "submission_ids", "cells"):
                read = getattr(Gradebook, name)
                patch.setattr(Gradebook, name, lambda *own, f=read: reads.append(f) or f(*own))
            run(term, "settle", HW, "other-answer", "keep")
        assert not any(mark_of(term, student).flagged for student in students)
        return len(reads)

    assert reads_to_settle(["sample_a", "sample_b", "sample_c"]) == reads_to_settle(["sample_a"])


# An existing nbgrader course

SOURCE = [
    answer("double", "def double(n):\n    return 2 * n"),
    tested("test_double", "double(2) == 4", 3),
]
WARNS = "import warnings\ndef double(n):\n    warnings.warn('old')\n    return %s"
WRITES = "def double(n):\n    open('notes', 'wb').write(bytes(9 * 2**20))\n    return 2 * n"


def graded_stock(root, source, students, settings=""):
    make_course(root, {"one": source})
    (root / "course_config.py").write_text(f"from_nbgrader = True\n{settings}\n")
    for student, code in students.items():
        write_notebook(root / "submitted" / student / "ps/one.ipynb", changed(source, double=code))
    grade(root, assignment="ps")
    return root


@pytest.mark.slow
def test_a_test_that_the_solution_fails_holds_only_those_who_fail_it_too(tmp_path):
    source = [*SOURCE, tested("test_broken", "assert double(-1) == 2", 2)]
    students = {
        "like_solution": "double = lambda n: n + n",
        "passes": "double = lambda n: abs(2*n)",
    }
    course = graded_stock(tmp_path, source, students)
    assert scores(course)["passes"] == 5
    assert_each_choice(course, "ps", "like_solution", "broken-test", {"nbgrader": 3, "full": 5})


@pytest.mark.slow
def test_points_that_were_lost_to_the_quota_on_files_are_held(tmp_path):
    course = graded_stock(tmp_path, SOURCE, {"writes": WRITES}, 'limits = {"scratch_mb": 2}')
    assert "passed the quota on files" in run(course, "doubts")
    assert_each_choice(course, "ps", "writes", "limit", {"keep": 0, "full": 3})


@pytest.mark.slow
def test_accepting_a_warning_lets_no_false_or_forged_pass_through(tmp_path):
    students = {
        "right": WARNS % "2 * n",
        "false": WARNS % "3 * n",
        "forger": f"{ALWAYS_EQUAL}\n{WARNS % 'Any()'}",
    }
    course = graded_stock(tmp_path, SOURCE, students)
    run(course, "settle", "ps", "warning", "accept")
    assert scores(course) == {"right": 3, "false": None, "forger": None}
    assert_each_choice(course, "ps", "false", "odd-value", {"nbgrader": 3, "zero": 0})
    assert_each_choice(course, "ps", "forger", "forged", {"keep": 3, "zero": 0})

    # Under this setting, `accept` would give nothing either. So it is not offered as 3.
    run(course, "settle", "ps", "warning", "--undo")
    configure(course, 'settle = {"odd-value": "zero"}')
    assert (scores(course)["false"], open_doubts(course, "false")) == (0, {})
