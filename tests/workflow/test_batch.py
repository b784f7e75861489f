"""The batch loses nothing, and shows no stale score."""

import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.support import (
    HW,
    RIGHT,
    SCRIPTS,
    WRONG,
    configure,
    edit,
    exported,
    grade,
    grade_by_hand,
    gradebook,
    notebook,
    page_of,
    place,
    run,
)

SLOW = RIGHT | {"penalty": "import time\ntime.sleep(0.15)\n" + RIGHT["penalty"]}


def scores(entries):
    return {student: each["score"] for student, each in entries.items()}


def query(course, sql):
    with closing(sqlite3.connect(course / "grading/gradebook.db", timeout=30)) as connection:
        return connection.execute(sql).fetchone()[0]


def start_grading(course):
    command = [SCRIPTS / "autograder", "grade", HW, "--jobs", "1"]
    return subprocess.Popen(
        command,
        cwd=course,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell that runs the tests in the background has them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_rerun_grades_only_what_changed(course):
    for student in ("a", "b"):
        place(course, student, notebook(course, WRONG))
    assert "Graded 2 now" in grade(course)[1]
    edit(course / "assignments" / HW / "lesson.md", "can fit noise", "may fit noise")
    assert "Graded 0 now" in grade(course)[1]
    place(course, "b", notebook(course, RIGHT))
    assert exported(course)["b"]["score"] == ""
    entries, output = grade(course)
    assert "Graded 1 now" in output
    assert scores(entries) == {"a": 4, "b": 8}
    edit(
        course / "reference" / HW / "test_hidden.py",
        'points(3, exercise="penalty")',
        'points(5, exercise="penalty")',
    )
    assert exported(course)["a"]["score"] == ""
    assert scores(grade(course)[0]) == {"a": 6, "b": 10}
    assert exported(course)["b"]["max_score"] == "12.0"
    configure(course, 'limits = {"cpu_seconds": 2}')
    assert "Graded 2 now" in grade(course)[1]


def test_manual_grades_survive_and_are_flagged_when_the_answer_changes(course):
    place(course, "a", notebook(course, WRONG, "It shrinks."))
    grade(course)
    grade_by_hand(course, "a", "shrinking", 1.5, "Say by how much.")
    grade_by_hand(course, "a", "check-penalty_gradient", 3)
    grade(course, "--force")
    assert exported(course)["a"]["score"] == "8.5"
    assert "Say by how much." in page_of(course, "a").read_text()
    assert "A TA set this score. The checks gave 0." in page_of(course, "a").read_text()
    place(course, "a", notebook(course, WRONG, "It shrinks by a factor."))
    grade(course)
    assert "waits for a decision: a manual mark may be for another answer (shrinking)\n" in run(
        course, "export", "--output", course / "x.csv"
    )
    with gradebook(course) as book:
        assert book.find_submission(HW, "a").score == 8.5


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_a_valid_gradebook_and_the_next_does_the_rest(course, stop):
    for number in range(12):
        place(course, f"s{number}", notebook(course, SLOW))
    with start_grading(course) as process:
        while process.poll() is None and not query(
            course, "SELECT count(*) FROM autograder_result"
        ):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[0]
    done = query(course, "SELECT count(*) FROM autograder_result")
    assert 0 < done < 12
    assert query(course, "PRAGMA integrity_check") == "ok"
    entries, output = grade(course)
    assert f"Graded {12 - done} now" in output
    assert list(scores(entries).values()) == [8] * 12


def test_two_graders_at_once_grade_each_submission_once(course):
    for number in range(4):
        place(course, f"s{number}", notebook(course, SLOW))
    outputs = [each.communicate()[0] for each in [start_grading(course), start_grading(course)]]
    assert sorted("Graded 4 now" in each for each in outputs) == [False, True]
    with gradebook(course) as book:
        assert [each.score for each in book.assignment_submissions(HW)] == [8] * 4


def test_unreadable_work_has_a_reason_and_no_score_until_a_human_gives_one(course):
    whole = notebook(course, RIGHT)
    place(course, "empty", b"")
    place(course, "cut", whole[:300])
    place(course, "renamed", whole, name="my copy (2).ipynb")
    entries, output = grade(course)
    assert scores(entries) == {"cut": None, "empty": None, "renamed": 8}
    assert {entries[each]["status"] for each in ("cut", "empty")} == {"unreadable"}
    assert f"empty: {HW}.ipynb is empty" in output.partition("need a human look")[2]
    assert "cut short" in page_of(course, "cut").read_text()
    assert page_of(course, "renamed").name == "my copy (2).html"
    for cell in ("check-penalty", "check-penalty_gradient", "shrinking"):
        grade_by_hand(course, "cut", cell, 1)
    assert {id: row["score"] for id, row in exported(course).items()} == {
        "cut": "3.0",
        "empty": "",
        "renamed": "8.0",
    }


def test_a_broken_course_stops_grading_before_it_touches_a_grade(course):
    place(course, "a", notebook(course, RIGHT))
    grade(course)
    page = page_of(course, "a").read_bytes()
    checks = course / "reference" / HW / "test_hidden.py"
    edit(checks, "    assert_matches(", "    1 / 0\n    assert_matches(")
    entries, output = grade(course, code=1)
    assert (entries["a"]["status"], entries["a"]["score"]) == ("error", None)
    assert "ZeroDivisionError" in entries["a"]["message"]
    assert "test_hidden.py" in output
    assert "no grade was changed" in output
    assert exported(course)["a"]["score"] == ""
    assert not list(course.glob("grading/feedback/a/*/*.html"))  # as there is no grade to send
    with gradebook(course) as book:
        assert book.find_submission(HW, "a").score == 8
    edit(checks, "    1 / 0\n", "")
    assert exported(course)["a"]["score"] == "8.0"
    assert page_of(course, "a").read_bytes() == page


def test_a_bug_in_a_check_is_an_error_and_neither_a_zero_nor_a_stale_score(course):
    bug, hit = "1 / int(student.penalty(*problem) > 0)", {"b"}
    place(course, "a", notebook(course, RIGHT))
    place(course, "b", notebook(course, RIGHT | {"penalty": "def penalty(w, s):\n    return -1.0"}))
    grade(course)
    checks = course / "reference" / HW / "test_hidden.py"
    edit(checks, "    assert_matches(", f"    {bug}\n    assert_matches(")
    entries, output = grade(course, code=1)
    assert {
        id for id, each in entries.items() if (each["status"], each["score"]) == ("error", None)
    } == hit
    assert "test_hidden.py" in output
    assert "ZeroDivisionError" in entries["b"]["message"]
    assert exported(course)["b"]["score"] == ""
    assert not list((course / "grading/feedback/b" / HW).glob("*.html"))
    with gradebook(course) as book:
        entry = book.find_grade("check-penalty_gradient", HW, HW, "b")
        assert (entry.auto_score, entry.needs_manual_grade) == (None, True)
    edit(checks, f"    {bug}\n", "")
    assert scores(grade(course)[0]) == {"a": 8, "b": 4}


def test_a_gradebook_from_a_later_version_is_refused(course):
    place(course, "a", notebook(course, RIGHT))
    grade(course)
    with closing(sqlite3.connect(course / "grading/gradebook.db")) as connection, connection:
        connection.execute("UPDATE autograder_result SET format_version = 99")
    assert "newer autograder" in run(course, "grade", HW, code=1)
