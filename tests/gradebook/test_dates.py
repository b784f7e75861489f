"""A date holds wherever it was last set, and two edits that disagree stop the command."""

from datetime import datetime, timedelta

import pytest

from autograder.settings.course import load_course
from autograder.workflow.status import sync_gradebook
from tests.gradebook.term import SCORES, column
from tests.support import HW, configure, edit, exported, gradebook, run

PENALTY = "late_submission_penalty"


@pytest.fixture
def term(term):
    settle(term)
    return term


def settle(course):
    sync_gradebook(load_course(course))


def set_in_settings(course, due, **extensions):
    entry = {"due": due, "extensions": extensions} if due else {}
    configure(course, f"assignments = {{{HW!r}: {entry!r}}}")


def set_in_gradebook(course, due):
    with gradebook(course) as book:
        book.update_or_create_assignment(HW, duedate=due)


def stored(course, student):
    with gradebook(course) as book:
        submission = book.find_submission(HW, student)
        return submission.duedate, submission.late_submission_penalty


def test_a_due_date_from_the_formgrader_holds_and_extensions_keep_their_dates(term):
    set_in_gradebook(term, "2027-02-04 22:59:00 UTC")
    for _ in range(2):
        assert column(term) == SCORES | {"sample_b": "6.5"}
        assert column(term, "duedate")["sample_c"] == "2027-02-10 22:59:59"
        settle(term)
    assert stored(term, "sample_b") == (datetime(2027, 2, 4, 22, 59), 1)
    assert stored(term, "sample_c") == (datetime(2027, 2, 10, 22, 59, 59), 0)
    assert "2027-02-04 23:59 CET in the gradebook, and 2027-02-03 23:59 CET" in run(term, "status")


def test_an_edit_of_the_settings_reaches_the_gradebook(term):
    set_in_settings(term, "2027-02-06 23:59")
    assert column(term) == SCORES | {"sample_b": "7.5", "sample_c": "6.0"}
    settle(term)
    assert stored(term, "sample_c") == (datetime(2027, 2, 6, 22, 59), 2)
    set_in_settings(term, None)
    settle(term)
    assert stored(term, "sample_c") == (None, 0)


def test_where_the_settings_name_no_date_the_gradebook_has_it(term):
    set_in_settings(term, None)
    settle(term)
    set_in_gradebook(term, "2027-02-07 22:59:00 UTC")
    settle(term)
    assert column(term) == SCORES | {"sample_b": "7.5", "sample_c": "7.0"}


def test_two_due_dates_stop_the_command_until_they_agree(term):
    set_in_gradebook(term, "2027-02-04 22:59:00 UTC")
    set_in_settings(term, "2027-02-06 23:59")
    for command in (["status"], ["export", "--output", term / "out.csv"], ["grade", HW]):
        output = " ".join(run(term, *command, code=1).split())
        assert "2027-02-04 23:59 CET in the gradebook, and 2027-02-06 23:59 CET in course" in output
    assert stored(term, "sample_b")[0] == datetime(2027, 2, 4, 22, 59)
    set_in_settings(term, "2027-02-04 23:59")
    settle(term)
    set_in_settings(term, "2027-02-06 23:59")
    assert column(term)["sample_b"] == "7.5"


def test_extensions_granted_and_revoked_through_nbgrader_hold(term):
    with gradebook(term) as book:
        book.grant_extension(HW, "sample_b", days=1)
        book.grant_extension(HW, "sample_c", days=0)
    for _ in range(2):
        assert column(term) == SCORES | {"sample_b": "6.5", "sample_c": "3.0"}
        settle(term)
    with gradebook(term) as book:
        assert book.find_submission(HW, "sample_b").extension == timedelta(days=1)
        assert book.find_submission(HW, "sample_c").extension is None


def test_two_extensions_stop_the_command(term):
    with gradebook(term) as book:
        book.grant_extension(HW, "sample_c", days=1)
    edit(term / "course_config.py", '"2027-02-10"', '"2027-02-12"')
    output = " ".join(run(term, "status", code=1).split())
    assert (
        "extension of sample_c is 2027-02-04 23:59 CET in the gradebook, and 2027-02-12" in output
    )


def test_an_extension_granted_before_any_work_is_no_grade(term):
    with gradebook(term) as book:
        book.add_submission(HW, "sample_e")
        book.grant_extension(HW, "sample_e", days=2)
    row = exported(term, "--pending-as-zero")["sample_e"]
    assert (row["duedate"], row["score"]) == ("2027-02-05 22:59:00", "")


def test_an_extension_finds_its_student_in_any_letter_case(term):
    set_in_settings(term, "2027-02-03 23:59", Sample_B="2027-02-06", sample_c="2027-02-10")
    assert column(term)["sample_b"] == "7.5"


@pytest.mark.slow
def test_an_unclear_time_holds_the_export_until_it_is_settled(term):
    (term / "grading/submitted/sample_c" / HW / "timestamp.txt").write_text("04.02.2027 10:00")
    run(term, "grade", HW)
    assert "has a time that is not clear" in run(term, "doubts")
    assert column(term, "score", "--pending-as-zero") == SCORES | {"sample_c": ""}
    assert f"autograder doubts {HW}" in run(term, "status")
    run(term, "set-time", HW, "sample_c", "2027-02-11 10:00")
    run(term, "grade", HW)
    assert column(term) == SCORES | {"sample_c": "7.0"}


def with_plugin(course, settings):
    configure(course, "late = {}")
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(f"\nc = get_config()\n{settings}\n")


def test_the_penalty_method_of_nbgrader_applies_where_we_have_none(term):
    with_plugin(term, 'c.LateSubmissionPlugin.penalty_method = "zero"')
    assert column(term) == SCORES | {"sample_b": "0.0"}


def test_a_plugin_of_the_course_is_asked_and_its_fault_is_named(term):
    (term / "hourly_penalty.py").write_text(
        "from nbgrader.plugins import BasePlugin\n"
        "class Hourly(BasePlugin):\n"
        "    def late_submission_penalty(self, student_id, score, total_seconds_late):\n"
        "        return 0.1 * (total_seconds_late // 3600)\n"
        "class Broken(BasePlugin):\n"
        "    def late_submission_penalty(self, *arguments):\n"
        "        return 1 / 0\n"
    )
    with_plugin(term, 'c.AssignLatePenalties.plugin_class = "hourly_penalty.Hourly"')
    assert column(term, PENALTY)["sample_b"] == "3.7"
    with_plugin(term, 'c.AssignLatePenalties.plugin_class = "hourly_penalty.Broken"')
    assert "failed for sample_b: ZeroDivisionError" in run(term, "status", code=1)
