"""nbgrader's own commands, in a course of ours."""

import nbformat

from autograder.reports.notebooks import cell, notebook_bytes
from tests.support import (
    HW,
    RIGHT,
    WRONG,
    configure,
    exported,
    grade,
    gradebook,
    notebook,
    page_of,
    place,
    program,
    rows_of,
    run,
)


def test_plain_autograde_and_feedback_use_our_engine(course):
    copied = nbformat.reads(notebook(course, WRONG).decode(), 4)
    copied.cells += [each for each in copied.cells if each.id == "penalty"]
    place(course, "copier", nbformat.v4.nbjson.writes(copied).encode())
    place(course, "renamer", notebook(course, RIGHT), name="mine.ipynb")
    program(course, "nbgrader", "autograde", HW)
    with gradebook(course) as book:
        assert [book.find_submission(HW, each).score for each in ("copier", "renamer")] == [4, 8]
    page_of(course, "copier").unlink()
    program(course / "grading", "nbgrader", "generate_feedback", HW, "--student", "copier")
    assert "Yours lacks the 2" in page_of(course, "copier").read_text()


def test_an_assignment_for_stock_nbgrader_is_graded_beside_ours(course):
    def written(answer):
        test = cell("code", "assert seven == 7", "test", points=5)
        return notebook_bytes([cell("code", answer, "answer", answer=True), test])

    (source := course / "grading/source/old").mkdir()
    (source / "old.ipynb").write_bytes(written("### BEGIN SOLUTION\nseven = 7\n### END SOLUTION"))
    program(course, "nbgrader", "generate_assignment", "old")
    place(course, "a", written("seven = 3 + 4"), name="old.ipynb", assignment="old")
    program(course, "nbgrader", "autograde", "old")
    assert exported(course, "old")["a"]["score"] == "5.0"
    assert "Graded 0 now. Unchanged: 1." in run(course, "grade", "old")


def test_penalties_follow_the_settings_with_no_regrading_and_nbgrader_agrees(course):
    def deadline(**entry):
        configure(course, f"assignments = {{{HW!r}: {entry!r}}}")

    def penalties():
        return {
            id: float(row["late_submission_penalty"]) for id, row in exported(course, HW).items()
        }

    configure(course, 'timezone = "Europe/Berlin"')
    configure(course, 'late = {"grace_minutes": 15, "percent_per_day": 10, "max_percent": 30}')
    deadline(due="2027-03-27 12:00")  # 11:00 UTC, and the clocks go forward that night
    times = {
        "grace": "03-27 11:10",
        "one": "03-28 09:59",
        "two": "03-28 10:01",
        "cap": "04-20 10:00",
    }
    for student, time in times.items():
        place(course, student, notebook(course, RIGHT), f"2027-{time}")
    grade(course)
    assert penalties() == {"grace": 0, "one": 1, "two": 2, "cap": 3}
    assert (
        "late penalty of 2: 2 days after 2027-03-27 12:00 CET" in page_of(course, "two").read_text()
    )
    deadline(due="2027-03-28 12:00", extensions={"cap": "2027-04-21", "nobody": "2027-04-21"})
    program(course, "nbgrader", "export", "--to", "stock.csv")
    assert penalties() == {"grace": 0, "one": 0, "two": 0, "cap": 0}
    assert rows_of(course / "stock.csv") == exported(course)
    output = grade(course)[1]
    assert "Graded 0 now" in output
    assert "no known student's id: nobody" in output
    with gradebook(course) as book:
        submission = book.find_submission(HW, "cap")
        assert (submission.late_submission_penalty, submission.total_seconds_late) == (0, 0)


def test_a_fault_in_the_settings_stops_nbgrader_too(course):
    configure(course, "limit = 3")
    assert "there is no setting `limit`" in program(course, "nbgrader", "autograde", HW, code=1)


def test_a_config_of_the_users_own_is_kept(course):
    (course / "nbgrader_config.py").write_text("# mine\n")
    run(course, "status")
    assert (course / "nbgrader_config.py").read_text() == "# mine\n"


def test_settings_added_to_the_generated_config_are_kept(course):
    path = course / "nbgrader_config.py"
    edited = path.read_text() + 'c.Exchange.timezone = "Europe/Berlin"\n'
    path.write_text(edited)
    run(course, "collect", HW)
    assert path.read_text() == edited
