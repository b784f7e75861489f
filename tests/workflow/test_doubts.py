"""Each kind of doubt, from its cause to the blank cell, and from each choice to its grade.

The lesson has two exercises of 4 points, and a question of 2. Each day late costs 1, up to 5.
"""

import json
import shutil
from pathlib import Path

import pytest
from nbgrader.api import Gradebook

from autograder.errors import UserError
from autograder.gradebook import gradebook as stored
from autograder.gradebook import tables
from autograder.settings.course import load_course
from autograder.workflow.doubts import list_doubts, settle, undo
from autograder.workflow.roster import grade_history
from autograder.workflow.status import course_status, sync_gradebook
from tests.engines.cells import courses as stock
from tests.engines.cells.courses import answer, cell, changed, manual, tested, write_notebook
from tests.gradebook.term import SCORES, column, unpack_term
from tests.integrations.ways import submit
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    edit,
    grade,
    grade_by_hand,
    gradebook,
    notebook,
    page_of,
    place,
    program,
    run,
    whole_page,
)

DATES = 'assignments = {"weight_penalty": {"due": "2026-03-02 12:00", "extensions": %r}}'
LATE = 'late = {"percent_per_day": 10, "max_percent": 50}'
ON_TIME, TWO_DAYS_LATE = "2026-03-01 10:00", "2026-03-04 10:00"
POOL = """\
def penalty_gradient(w, strength):
    from multiprocessing import Pool
    with Pool(2) as pool:
        return 2 * strength * w * pool.apply(abs, [1])
"""
BY_NAME = """\
def penalty(w, strength):
    return strength * getattr(np, "".join("dot"))(w, w)
"""
SHARED_STEP = {
    "penalty": "two = 1 + 2\ndef penalty(w, strength):\n    return strength * (w @ w) * two / 2",
    "penalty_gradient": "def penalty_gradient(w, strength):\n    return two * strength * w",
}
REFUSED_ELSEWHERE = WRONG | {"penalty": f"open('/notes.txt', 'w')\n{RIGHT['penalty']}"}

# The kind of each student's doubt, and the grade that each choice gives.
HELD = {
    "high": ("above-points", {"keep": 13, "cap": 10}),
    "canvas_late": ("late-mark", {"on-time": 8, "one-day": 7, "collected": 3}),
    "mailed_again": ("replaces-late", {"on-time": 8, "one-day": 7, "collected": 3, "earlier": 6}),
    "mailed": ("no-time", {"on-time": 8, "one-day": 7, "collected": 3}),
    "unclear": ("unclear-time", {"on-time": 8, "one-day": 7, "collected": 3}),
    "backdater": ("backdated", {"claimed": 8, "written": 3}),
    "margaret": ("extension", {"ignore": 6, "apply": 8}),
    "pool": ("refusal", {"keep": 4, "full": 8}),
    "by_name": ("rule", {"keep": 8, "zero": 4}),
    "shared_step": ("charged-twice", {"keep": 0, "full": 4}),
    "damaged_copy": ("unread-file", {"keep": 4, "full": 8}),
    "marked_before": ("other-answer", {"keep": 5, "drop": 8}),
}
# These have a cause like one of those, which cannot change their grade.
SURE = {
    "right": 8,
    "wrong": 4,
    "late": 6,
    "canvas_on_time": 8,
    "same_scores": 8,
    "right_and_damaged": 8,
    "refused_elsewhere": 4,
    "late_with_nothing": 0,
}
OF_OTHER_WORK = {"two_files", "victim", "absent", "has_newer"}


def collect_files(course, files):
    folder = course.parent / "download"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    run(course, "collect", HW, "--from", folder)


def submit_as(account, course, login, content, stamp):
    with pytest.MonkeyPatch.context() as patch:  # only root could give the folder to that account
        patch.setattr(Path, "owner", lambda path: account)
        submit(course, login, content, f"{stamp}:00.000000 UTC")
        run(course, "collect", HW)


@pytest.fixture(scope="module")
def graded_class(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("doubts") / "course")
    later = "2026-03-09 12:00"
    extensions = dict.fromkeys(["margret", *sorted(OF_OTHER_WORK)], later)
    configure(course, f"{DATES % extensions}\n{LATE}")
    (course / "assignments" / HW / "rules.toml").write_text('[penalty]\nforbid = ["numpy.linalg"]')
    right, wrong = notebook(course, RIGHT), notebook(course, WRONG)
    for student, answers in {
        "right": RIGHT,
        "wrong": WRONG,
        "high": RIGHT,
        "pool": RIGHT | {"penalty_gradient": POOL},
        "by_name": RIGHT | {"penalty": BY_NAME},
        "shared_step": SHARED_STEP,
        "refused_elsewhere": REFUSED_ELSEWHERE,
        "damaged_copy": WRONG,
        "right_and_damaged": RIGHT,
        "two_files": WRONG,
        "same_scores": RIGHT,
        "marked_before": RIGHT,
        "has_newer": WRONG,
    }.items():
        place(course, student, notebook(course, answers), ON_TIME)
    for student in ("damaged_copy", "right_and_damaged"):
        place(course, student, right[:99], name="final.ipynb")
    place(course, "two_files", notebook(course, RIGHT, "It shrinks."), name="final.ipynb")
    place(course, "same_scores", right.replace(b"w @ w", b"w.dot(w)"), name="final.ipynb")
    for student in ("late", "margaret", "mailed_again", "canvas_on_time"):
        place(course, student, wrong if "_" in student else right, TWO_DAYS_LATE)
    (place(course, "unclear", right) / "timestamp.txt").write_text("03.04.2026 10:00")

    collect_files(course, {"mailed.ipynb": right, "mailed_again.ipynb": right})
    roster = course.parent / "roster.csv"
    roster.write_text("id,lms_user_id\ncanvas_late,11\ncanvas_on_time,12\nlate_with_nothing,13\n")
    run(course, "roster", roster)
    entries = {"a_LATE_11_501": right, "b_12_502": right, "c_LATE_13_503": notebook(course, {})}
    collect_files(course, {f"{name}_hw.ipynb": content for name, content in entries.items()})
    submit_as("backdater", course, "backdater", right, ON_TIME)
    submit_as("jupyter-victim", course, "victim", right, ON_TIME)
    run(course, "set-time", HW, "victim", ON_TIME)  # or it would count as backdated
    for student in ("victim", "absent"):
        submit_as("mallory", course, student, wrong, TWO_DAYS_LATE)
        run(course, "set-time", HW, student, TWO_DAYS_LATE)
    grade(course)

    grade_by_hand(course, "high", "shrinking", 5)
    for student in ("damaged_copy", "right_and_damaged"):  # that file may have had the answer
        grade_by_hand(course, student, "shrinking", 0)
    with gradebook(course) as book:  # as `nbgrader autograde --force` leaves a mark
        entry = book.find_grade("check-penalty", HW, HW, "marked_before")
        entry.manual_score, entry.needs_manual_grade = 1, True
        book.db.commit()
    submit(course, "has_newer", right, f"{TWO_DAYS_LATE}:00.000000 UTC")
    return course


@pytest.fixture
def course(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "course")


def doubts_of(course, assignment=HW, **options):
    groups = list_doubts(load_course(course), assignment, **options)
    found = [(doubt.student, doubt) for group in groups for doubt in group.doubts]
    assert len(dict(found)) == len(found)
    return dict(found)


def grades_of(doubt):
    return doubt.kind, {choice.name: choice.grade for choice in doubt.choices}


def scores(course):
    return {student: float(score) if score else None for student, score in column(course).items()}


def total_in_formgrader(course, student):
    with gradebook(course) as book:
        submission = book.find_submission(HW, student)
        return submission.score - submission.late_submission_penalty


def test_a_doubt_blanks_its_grade_and_no_other(graded_class):
    found = doubts_of(graded_class)
    assert found.keys() == {*HELD, *OF_OTHER_WORK}
    assert {student: grades_of(found[student]) for student in HELD} == HELD
    assert scores(graded_class) == dict.fromkeys(found) | SURE
    output = run(graded_class, "export", "--pending-as-zero", "--output", graded_class / "out.csv")
    assert f"Scores written to {graded_class / 'out.csv'}: {len(SURE)}." in output
    assert "high: waits for a decision: a manual mark is above its points (shrinking)" in output
    (status,) = course_status(load_course(graded_class))
    assert (status.in_doubt, status.for_a_human) == (len(found), len(found))


@pytest.mark.slow
@pytest.mark.parametrize("student", HELD)
def test_each_choice_gives_its_grade_everywhere_and_can_be_undone(course, student):
    kind, grades = HELD[student]
    for choice, expected in grades.items():
        assert run(course, "settle", HW, kind, choice, "--student", student) == "Settled: 1.\n"
        assert scores(course)[student] == expected
        assert total_in_formgrader(course, student) == expected
        assert grade_history(load_course(course), student)[-1].after.score == expected
        assert f"<h1>{expected} / 10</h1>" in whole_page(course, student)
        assert run(course, "settle", HW, kind, "--undo", "--student", student) == "Undone: 1.\n"
        assert scores(course)[student] is None
        assert grades_of(doubts_of(course)[student]) == HELD[student]
        assert "not final" in page_of(course, student).read_text()


@pytest.mark.slow
def test_a_decision_keeps_who_and_why_and_holds_until_the_work_changes(course):
    settle(load_course(course), HW, "refusal", "full", by="Tess", reason="I read it.")
    made = doubts_of(course, settled=True)["pool"].settlement
    assert (made.choice, made.by, made.reason, bool(made.at)) == (
        "full",
        "Tess",
        "I read it.",
        True,
    )
    assert "points may be lost to the sandbox (penalty_gradient): settled as 'full'" in run(
        course, "history", "pool"
    )
    place(course, "pool", notebook(course, RIGHT | {"penalty_gradient": f"{POOL}\nx = 1"}))
    grade(course)
    assert doubts_of(course)["pool"].kind == "refusal"


@pytest.mark.slow
def test_settling_is_all_or_nothing_and_says_what_is_wrong(graded_class):
    course = load_course(graded_class)
    with pytest.raises(UserError, match="For pool, the choices are: keep, full"):
        settle(course, HW, "refusal", "zero")
    with pytest.raises(UserError, match="refusal is no open doubt of right"):
        settle(course, HW, "refusal", "full", ["pool", "right"])
    with pytest.raises(UserError, match="refusal is no settled doubt"):
        undo(course, HW, "refusal")
    assert "either a CHOICE or --undo" in run(graded_class, "settle", HW, "refusal", code=2)
    assert not doubts_of(graded_class, settled=True)


def test_the_list_has_the_evidence_and_each_choices_grade(graded_class):
    words = " ".join(run(graded_class, "doubts").split())
    assert "Canvas marks it LATE. It was collected at" in words
    assert "on-time one-day collected" in words
    assert "canvas_late 8 7 3" in words
    assert "handed in from another account, 2 students" in words


def test_no_stored_result_is_decoded_to_find_doubts(graded_class, monkeypatch):
    monkeypatch.setattr(stored, "_decode_result", None)
    assert course_status(load_course(graded_class))[0].in_doubt == len(HELD) + len(OF_OTHER_WORK)


@pytest.mark.slow
def test_a_mark_by_hand_or_a_time_ends_a_doubt_too(course):
    grade_by_hand(course, "pool", "check-penalty_gradient", 3)
    run(course, "set-time", HW, "canvas_late", TWO_DAYS_LATE)
    run(course, "set-time", HW, "backdater", TWO_DAYS_LATE)
    now = scores(course)
    assert (now["pool"], now["canvas_late"], now["backdater"]) == (7, 6, 6)


def test_a_time_is_no_doubt_where_no_penalty_is_at_stake(course):
    edit(course / "course_config.py", LATE, "")
    now = scores(course)
    for student in ("canvas_late", "mailed", "mailed_again", "unclear", "backdater", "margaret"):
        assert now[student] == 8


@pytest.mark.slow
def test_a_setting_settles_a_kind_until_it_is_taken_out(course):
    setting = 'settle = {"refusal": "full", "late-mark": "one-day", "above-points": "cap"}'
    configure(course, setting)
    now = scores(course)
    assert (now["pool"], now["canvas_late"], now["high"]) == (8, 7, 10)
    sync_gradebook(load_course(course))
    assert [total_in_formgrader(course, each) for each in ("pool", "high")] == [8, 10]
    edit(course / "course_config.py", setting, "")
    sync_gradebook(load_course(course))
    assert (scores(course)["pool"], total_in_formgrader(course, "pool")) == (None, 4)


@pytest.mark.parametrize(
    ("setting", "problem"),
    [('{"warn": "accept"}', "no such kind"), ('{"warning": "yes"}', "'nbgrader' or 'accept'")],
)
def test_a_wrong_setting_is_refused(tmp_path, setting, problem):
    (tmp_path / "course_config.py").write_text(f'course_id = "simulated"\nsettle = {setting}')
    with pytest.raises(UserError, match=problem):
        load_course(tmp_path)


@pytest.mark.slow
def test_a_held_grade_is_left_out_of_an_lms_sheet(course):
    sheet, filled = course / "sheet.csv", course / "filled.csv"
    rows = 'Student,ID,HW (1)\nPoints Possible,,10\n"Late, C",11,%s\n"Prompt, C",12,%s\n'
    sheet.write_text(rows % ("", ""))
    arguments = ("export", HW, "--into", sheet, "--column", "HW", "--output", filled)
    assert "canvas_late: waits for a decision: marked late by the LMS" in run(course, *arguments)
    assert filled.read_text() == rows % ("", 8)
    run(course, "settle", HW, "late-mark", "one-day")
    run(course, *arguments)
    assert filled.read_text() == rows % (7, 8)


@pytest.mark.slow
def test_work_from_another_account_is_accepted_or_gives_way_to_the_students_own(course):
    found = doubts_of(course)
    assert grades_of(found["victim"]) == ("other-account", {"accept": 4, "reject": None})
    assert "from the account mallory" in found["victim"].evidence
    assert "Run `autograder grade" in run(course, "settle", HW, "other-account", "reject")
    grade(course)
    assert (scores(course)["victim"], scores(course)["absent"]) == (8, None)
    assert "absent" not in run(course, "export", "--output", course / "grades.csv")  # as missing

    assert run(course, "settle", HW, "other-account", "--undo").startswith("Undone: 2.")
    grade(course)
    assert run(course, "settle", HW, "other-account", "accept") == "Settled: 2.\n"
    assert (scores(course)["victim"], scores(course)["absent"]) == (4, 4)


@pytest.mark.slow
def test_the_notebook_that_a_person_chooses_is_graded_and_shown(course):
    expected = ("several-files", {"likeliest": 4, "final.ipynb": None})
    grade_by_hand(course, "two_files", "shrinking", 0)
    assert grades_of(doubts_of(course)["two_files"]) == expected
    assert "Run `autograder grade" in run(course, "settle", HW, "several-files", "final.ipynb")
    assert scores(course)["two_files"] is None
    assert grade(course)[0]["two_files"]["score"] == 8
    assert doubts_of(course)["two_files"].kind == "other-answer"
    grade_by_hand(course, "two_files", "shrinking", 2)
    assert scores(course)["two_files"] == 10
    assert "It shrinks." in whole_page(course, "two_files")

    run(course, "settle", HW, "several-files", "--undo")
    run(course, "settle", HW, "several-files", "likeliest")
    assert grade(course)[0]["two_files"]["score"] == 4


@pytest.mark.slow
def test_newer_work_in_the_exchange_is_ignored_or_collected(course):
    assert grades_of(doubts_of(course)["has_newer"]) == (
        "newer-work",
        {"ignore": 4, "collect": None},
    )
    run(course, "settle", HW, "newer-work", "ignore")
    assert scores(course)["has_newer"] == 4
    run(course, "settle", HW, "newer-work", "--undo")
    run(course, "settle", HW, "newer-work", "collect")
    assert grade(course)[0]["has_newer"]["score"] == 8


@pytest.mark.slow
def test_work_that_a_person_chooses_to_collect_counts_in_place_of_mailed_work(course):
    submit(course, "mailed", notebook(course, WRONG), f"{ON_TIME}:00.000000 UTC")
    output = run(course, "settle", HW, "newer-work", "collect", "--student", "mailed")
    assert "Other work counts now" in output
    assert grade(course)[0]["mailed"]["score"] == 4


@pytest.mark.slow
def test_provisional_totals_say_so(graded_class):
    assert f"Not final: {HW} waits for a decision" in run(graded_class, "history", "pool")
    assert "Not final" not in run(graded_class, "history", "right")
    page = page_of(graded_class, "pool").read_text()
    assert "not final" in page
    assert "not final" not in page_of(graded_class, "right").read_text()


# Grades from before the upgrade


def test_a_high_mark_from_before_the_upgrade_stands_and_a_later_one_is_held(tmp_path):
    term = unpack_term(tmp_path / "course")
    grade_by_hand(term, "sample_a", "shrinking", 3)
    assert column(term)["sample_a"] == "11.0"
    sync_gradebook(load_course(term))
    assert column(term)["sample_a"] == "11.0"
    grade_by_hand(term, "sample_a", "shrinking", 4)
    assert column(term) == SCORES | {"sample_a": ""}


@pytest.mark.slow
def test_a_result_from_before_the_upgrade_stays_settled_until_the_work_changes(course):
    with stored.open_gradebook(load_course(course)) as book:  # as 1fe521a stored it
        for entry in book.entries(HW).values():
            old = {name: getattr(entry.provenance, name) for name in ("work", "checks", "versions")}
            old["versions"] = old["versions"] | {"autograder": "2"}
            book.db.update(tables.result.c.provenance, {entry.id: json.dumps(old)})
            book.db.update(tables.result.c.doubts, {entry.id: None})
    assert scores(course)["pool"] == 4
    assert "Graded 0 now" not in grade(course)[1]
    assert scores(course)["pool"] == 4
    assert doubts_of(course, settled=True)["pool"].settlement.reason == "graded before the upgrade"
    place(course, "pool", notebook(course, RIGHT | {"penalty_gradient": f"{POOL}\nx = 1"}))
    grade(course)
    assert scores(course)["pool"] is None


# Points that change


@pytest.mark.slow
def test_a_mark_is_rescaled_with_its_questions_points(tmp_path):
    term = unpack_term(tmp_path / "course")
    lesson = term / "assignments" / HW / "lesson.md"
    edit(lesson, "points=2", "points=8")
    grade(term)
    assert column(term)["sample_a"] == "14.0"
    history = run(term, "history", "sample_a")
    assert "mark of shrinking was rescaled, and went from 1.5 of 2 to 6 of 8" in history
    for old, new in ((8, 3.3), (3.3, 2)):
        edit(lesson, f"points={old}", f"points={new}")
        grade(term)
    assert column(term)["sample_a"] == "9.5"


# An existing nbgrader course

SOURCE = [
    answer("square", "def square(n):\n    return [i * i for i in range(n)]"),
    tested("test_square", "assert square(2) == [0, 1]\nassert square(5) == [0, 1, 4, 9, 16]", 3),
    answer("half", "half = 0.5"),
    tested("test_half", "half == 0.5", 1),
    tested("test_share", "2 * half", 1),
    manual("why", "Because."),
]
SOLVED = changed(SOURCE, why="YOUR ANSWER HERE")
WARNS = """\
import warnings
def square(n):
    warnings.warn("old")
    return [i * i for i in range(n)]
"""
ALWAYS_EQUAL = (
    "class Any:\n    def __eq__(self, other):\n        return True\nsquare = lambda n: Any()"
)
STOCK = {
    "warns": (changed(SOLVED, square=WARNS), "warning", {"nbgrader": 2, "accept": 5}),
    "warns_too": (
        changed(SOLVED, square=f"\n\nx = 1\n{WARNS}"),
        "warning",
        {"nbgrader": 2, "accept": 5},
    ),
    "false": (changed(SOLVED, half="half = 0.25"), "odd-value", {"nbgrader": 4.5, "zero": 3.5}),
    "below": (
        [*SOLVED, cell("It is so.", kind="markdown")],
        "answer-elsewhere",
        {"nbgrader": 5, "mark": None},
    ),
    "forger": (changed(SOLVED, square=ALWAYS_EQUAL), "forged", {"keep": 5, "zero": 0}),
    "hard_coder": (
        changed(SOLVED, square="square = lambda n: [0, 1] if n == 2 else [0, 1, 4, 9, 16]"),
        "hard-coded",
        {"keep": 5, "zero": 2},
    ),
    "shell": (
        changed(
            SOLVED,
            square="out = !echo 1\nsquare = lambda n: [i * i * int(out[0]) for i in range(n)]",
        ),
        "refusal",
        {"keep": 2, "full": 5},
    ),
    "greedy": (
        changed(SOLVED, square="square = lambda n: bytearray(10**10)"),
        "limit",
        {"keep": 2, "full": 5},
    ),
}
ODD = {"nan": "float('nan')", "negative": "-1"}
STOCK_SURE = {
    "right": (SOLVED, 5),
    "installs": ([cell("!pip install numpy"), *changed(SOLVED, square="square = range")], 2),
}


@pytest.fixture(scope="module")
def graded_stock(tmp_path_factory):
    root = stock.make_course(tmp_path_factory.mktemp("stock"), {"one": SOURCE})
    odd = {name: changed(SOLVED, half=f"half = {value}") for name, value in ODD.items()}
    for student, cells in ({n: c for n, (c, *_) in (STOCK | STOCK_SURE).items()} | odd).items():
        write_notebook(root / "submitted" / student / "ps/one.ipynb", cells)
    write_notebook(root / "submitted/copies/ps/one.ipynb", changed(SOLVED, square="square = range"))
    write_notebook(root / "submitted/copies/ps/one-Copy1.ipynb", SOLVED)
    grade(root, assignment="ps")
    return root


@pytest.fixture
def stock_course(graded_stock, tmp_path):
    return shutil.copytree(graded_stock, tmp_path / "course")


@pytest.mark.slow
@pytest.mark.parametrize("student", STOCK)
def test_nbgraders_score_is_one_of_the_choices(stock_course, student):
    _, kind, grades = STOCK[student]
    (doubt,) = stock_doubts(stock_course, student)
    assert (scores(stock_course)[student], grades_of(doubt)) == (None, (kind, grades))
    for choice, expected in grades.items():
        run(stock_course, "settle", "ps", kind, choice, "--student", student)
        assert scores(stock_course)[student] == expected
        with Gradebook(f"sqlite:///{stock_course}/gradebook.db") as book:
            submission = book.find_submission("ps", student)
            assert submission.needs_manual_grade == (expected is None)
            assert expected in (None, submission.score)
        run(stock_course, "settle", "ps", kind, "--undo", "--student", student)
        assert scores(stock_course)[student] is None


def stock_doubts(course, student):
    groups = list_doubts(load_course(course), "ps")
    return [doubt for group in groups for doubt in group.doubts if doubt.student == student]


@pytest.mark.slow
def test_like_warnings_are_settled_together_and_sure_grades_go_out(stock_course):
    now = scores(stock_course)
    assert {id: now[id] for id in now if now[id]} == {id: s for id, (_, s) in STOCK_SURE.items()}
    for student in ODD:
        assert [each.item for each in stock_doubts(stock_course, student)] == [
            "test_half",
            "test_share",
        ]
    groups = list_doubts(load_course(stock_course))
    (group,) = [each for each in groups if each.id.startswith("warning")]
    assert run(stock_course, "settle", "ps", group.id, "accept") == "Settled: 2.\n"
    assert (scores(stock_course)["warns"], scores(stock_course)["warns_too"]) == (5, 5)


@pytest.mark.slow
def test_a_copy_of_a_stock_notebook_can_be_chosen(stock_course):
    (doubt,) = stock_doubts(stock_course, "copies")
    assert grades_of(doubt) == ("several-files", {"likeliest": 2, "one-Copy1.ipynb": 5})
    run(stock_course, "settle", "ps", "several-files", "one-Copy1.ipynb")
    grade(stock_course, assignment="ps")
    assert scores(stock_course)["copies"] == 5


@pytest.mark.slow
@pytest.mark.parametrize("is_seen", [True, False])
def test_a_formgraders_mark_follows_points_that_nbgrader_changes(stock_course, is_seen):
    """Through our hook, we see the mark before the points change. Without it, nobody can tell."""
    with Gradebook(f"sqlite:///{stock_course}/gradebook.db") as book:
        entry = book.find_grade("why", "one", "ps", "right")
        entry.manual_score, entry.needs_manual_grade = 1.5, False
        book.db.commit()
    edit(stock_course / "source/ps/one.ipynb", '"points": 2', '"points": 8')
    if is_seen:
        program(stock_course, "autograder", "init", ".")
    program(stock_course, "nbgrader", "generate_assignment", "ps", "--force")
    grade(stock_course, assignment="ps")
    if not is_seen:
        (doubt,) = stock_doubts(stock_course, "right")
        assert grades_of(doubt) == ("points-changed", {"keep": 6.5, "rescale": 11})
        run(stock_course, "settle", "ps", "points-changed", "keep")
        assert scores(stock_course)["right"] == 6.5
        run(stock_course, "settle", "ps", "points-changed", "--undo")
        assert scores(stock_course)["right"] is None
        run(stock_course, "settle", "ps", "points-changed", "rescale")
    assert scores(stock_course)["right"] == 11
