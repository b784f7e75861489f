import os

from tests.support import HW, RIGHT, WRONG, configure, grade, grade_by_hand, notebook, run


def submit(course, student, content, day=1):
    stamp = f"2026-03-0{day} 10:00:00.000000 UTC"
    folder = course / "exchange/course/inbound" / f"{student}+{HW}+{stamp}+abcdefghijkl"
    folder.mkdir()
    (folder / f"{HW}.ipynb").write_bytes(content)
    (folder / "timestamp.txt").write_text(stamp)
    (folder / "submission_secret.txt").write_text(f"{student}{day}")
    return folder


def test_the_latest_attempt_counts_and_the_earlier_one_is_kept(course):
    submit(course, "a", notebook(course, WRONG))
    run(course, "collect", HW)
    assert "Collected 0" in run(course, "collect", HW)
    submit(course, "a", notebook(course, RIGHT), day=2)
    assert "Collected 1" in run(course, "collect", HW)
    assert grade(course)[0]["a"]["score"] == 8
    (kept,) = course.glob(f"grading/attempts/a/{HW}/*/{HW}.ipynb")
    assert kept.read_bytes() == notebook(course, WRONG)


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


def test_a_backdated_submission_is_pointed_out(course):
    configure(course, f'assignments = {{{HW!r}: {{"due": "2026-03-02"}}}}')
    submit(course, "a", notebook(course, RIGHT))
    assert "a: it claims 2026-03-01 10:00 UTC, but was written at" in run(course, "collect", HW)


def test_status_names_each_next_command(course):
    def next_command():
        return run(course, "status").partition("Next:")[2].strip(" -\n")

    submit(course, "a", notebook(course, RIGHT, "It shrinks."))
    for command in (f"collect {HW}", f"grade {HW}"):
        assert next_command() == f"autograder {command}"
        run(course, *command.split())
    assert next_command() == "autograder formgrader"
    grade_by_hand(course, "a", "shrinking", 2)
    assert next_command() == f"autograder feedback {HW} --release"
    run(course, "feedback", HW, "--release")
    assert next_command() == ""
    assert f"{HW} yes 0 1 1 0 1" in " ".join(run(course, "status").split())
    grade_by_hand(course, "a", "shrinking", 1)
    run(course, "new", "week_2")
    assert next_command() == f"autograder feedback {HW} --release\n  - autograder release week_2"


def test_export_says_that_newer_work_waits(course):
    submit(course, "a", notebook(course, WRONG))
    run(course, "collect", HW)
    submit(course, "a", notebook(course, RIGHT), day=2)
    assert "to be collected: a." in run(course, "export", "--output", course / "grades.csv")
