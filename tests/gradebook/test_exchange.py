import os
import shutil

import pytest

from autograder.settings.course import load_course
from autograder.workflow.attempts import list_attempts
from tests.integrations import ways
from tests.support import HW, RIGHT, WRONG, configure, grade, grade_by_hand, notebook, run


def submit(course, student, content, day=1):
    return ways.submit(course, student, content, f"2026-03-0{day} 10:00:00.000000 UTC")


def test_the_latest_attempt_counts_and_the_earlier_one_is_kept(course):
    submit(course, "a", notebook(course, WRONG))
    run(course, "collect", HW)
    assert "Collected 0" in run(course, "collect", HW)
    submit(course, "a", notebook(course, RIGHT), day=2)
    assert "Collected 1" in run(course, "collect", HW)
    assert grade(course)[0]["a"]["score"] == 8
    (kept,) = course.glob(f"grading/attempts/a/{HW}/*/{HW}.ipynb")
    assert kept.read_bytes() == notebook(course, WRONG)


def test_an_attempt_keeps_its_origin_and_account_when_another_replaces_it(course, tmp_path):
    folder = submit(course, "a", notebook(course, WRONG))
    run(course, "collect", HW)
    (mail := tmp_path / "mail").mkdir()
    (mail / "a.ipynb").write_bytes(notebook(course, RIGHT))
    run(course, "collect", HW, "--from", mail)
    listed = list_attempts(load_course(course), HW, "a")
    assert [(each.attempt.origin, each.attempt.account, each.counts) for each in listed] == [
        ("exchange", folder.owner(), False),
        ("by hand", "", True),
    ]


def test_nothing_in_the_exchange_stops_collecting_or_brings_in_a_secret(course):
    folder = submit(course, "linker", notebook(course, {}))
    (folder / "answers.py").symlink_to(course / "reference" / HW / "solution.py")
    (folder / "more").symlink_to(course / "reference")
    os.mkfifo(folder / "pipe.py")
    submit(course, "..", notebook(course, RIGHT))
    (folder.parent / f"x+{HW}+no time at all").mkdir()
    submit(course, "honest", notebook(course, RIGHT))
    output = run(course, "collect", HW)
    assert "Collected 2" in output
    assert output.count("nbgrader gives no such name") == 2
    assert {id: each["score"] for id, each in grade(course)[0].items()} == {
        "honest": 8,
        "linker": 0,
    }


def test_a_backdated_submission_is_held(course):
    configure(course, 'late = {"percent_per_day": 10}')
    configure(course, f'assignments = {{{HW!r}: {{"due": "2026-03-02"}}}}')
    submit(course, "a", notebook(course, RIGHT))
    run(course, "collect", HW)
    grade(course)
    assert "It claims 2026-03-01 10:00 UTC, but its folder was written at" in run(course, "doubts")


def test_status_names_each_next_command(course):
    def next_command():
        return run(course, "status").partition("Next:")[2].strip(" -\n")

    submit(course, "a", notebook(course, RIGHT, "It shrinks."))
    for command in (f"collect {HW}", f"grade {HW}"):
        assert next_command() == f"autograder {command}"
        run(course, *command.split())
    assert next_command() == "autograder serve"
    grade_by_hand(course, "a", "shrinking", 2)
    assert next_command() == f"autograder feedback {HW} --release"
    run(course, "feedback", HW, "--release")
    assert next_command() == ""
    assert f"{HW} yes 0 1 1 0 0 1" in " ".join(run(course, "status").split())
    grade_by_hand(course, "a", "shrinking", 1)
    run(course, "new", "week_2")
    assert next_command() == f"autograder feedback {HW} --release\n  - autograder release week_2"


def test_export_says_that_newer_work_waits(course):
    submit(course, "a", notebook(course, WRONG))
    run(course, "collect", HW)
    grade(course)
    submit(course, "a", notebook(course, RIGHT), day=2)
    output = run(course, "export", "--output", course / "grades.csv")
    assert "a: waits for a decision: newer work waits in the exchange" in output


def test_attempts_that_were_replaced_before_collecting_are_kept_too(course):
    submit(course, "a", notebook(course, WRONG))
    submit(course, "a", notebook(course, RIGHT), day=2)
    run(course, "collect", HW)
    (kept,) = course.glob(f"grading/attempts/a/{HW}/*/{HW}.ipynb")
    assert kept.read_bytes() == notebook(course, WRONG)


def test_mailed_work_stays_when_an_older_attempt_is_collected_after_it(course, tmp_path):
    submit(course, "a", notebook(course, WRONG))
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/a.ipynb").write_bytes(notebook(course, RIGHT))
    run(course, "collect", HW, "--from", tmp_path / "mail")
    assert "taken in later, from a file, stays" in run(course, "collect", HW)
    assert (course / "grading/submitted/a" / HW / "a.ipynb").exists()
    assert "Collected 1" in run(course, "collect", HW, "--force")


def test_work_that_was_cleared_away_is_collected_again(course):
    submit(course, "a", notebook(course, RIGHT))
    run(course, "collect", HW)
    shutil.rmtree(course / "grading/submitted/a")
    assert "Collected 1" in run(course, "collect", HW)


def test_logins_are_matched_with_the_roster(course, tmp_path):
    (tmp_path / "roster.csv").write_text("id,first_name,last_name\nKLee,Kim,Simulated\n")
    run(course, "roster", tmp_path / "roster.csv")
    submit(course, "klee", notebook(course, RIGHT))
    submit(course, "stranger", notebook(course, RIGHT))
    output = run(course, "collect", HW)
    assert "KLee: handed in under the login klee" in output
    assert "stranger: this login is not on the roster" in output
    assert sorted(os.listdir(course / "grading/submitted")) == ["KLee", "stranger"]


@pytest.mark.parametrize(
    ("zone", "in_utc"), [("+08", "2026-03-01 02:00"), ("PST", "2026-03-01 18:00")]
)
def test_a_stamp_in_another_zone_is_read_in_that_zone(course, zone, in_utc):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write('c.Exchange.timezone = "America/Los_Angeles"\n')
    ways.submit(course, "a", notebook(course, RIGHT), f"2026-03-01 10:00:00.000000 {zone}")
    run(course, "collect", HW)
    assert (course / "grading/submitted/a" / HW / "timestamp.txt").read_text().startswith(in_utc)


def test_work_with_an_unclear_time_is_collected_once(course):
    ways.submit(course, "a", notebook(course, RIGHT), "2026-03-01 10:00:00.000000 XYZ")
    assert "Collected 1" in run(course, "collect", HW)
    assert "Collected 0" in run(course, "collect", HW)


def test_work_that_was_still_arriving_is_collected_again_when_it_is_whole(course):
    whole = notebook(course, RIGHT)
    folder = submit(course, "a", whole[:100])
    for name in ("timestamp.txt", "submission_secret.txt"):
        (folder / name).unlink()
    run(course, "collect", HW)
    shutil.rmtree(folder)
    submit(course, "a", whole)
    assert "Collected 1" in run(course, "collect", HW)
    assert (course / "grading/submitted/a" / HW / f"{HW}.ipynb").read_bytes() == whole
