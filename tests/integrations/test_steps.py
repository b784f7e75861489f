"""nbgrader's commands do what ours do, and neither undoes the other."""

import shutil
import zipfile

import pytest

from autograder.errors import UserError
from autograder.workflow import pages
from tests.gradebook.term import SCORES, column, unpack_term
from tests.integrations import parcels
from tests.integrations.ways import nbgrader, released_page, submit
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
    run,
)

pytestmark = pytest.mark.slow

WRITING = "It shrinks."


def mail(course, student, content):
    folder = course.parent / "mail"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / f"{student}.ipynb").write_bytes(content)
    assert "Collected 1" in run(course, "collect", HW, "--from", folder)


def counted(course, student, name=f"{HW}.ipynb"):
    return (course / "grading/submitted" / student / HW / name).read_bytes()


@pytest.fixture(scope="module")
def graded_course(released_course, tmp_path_factory):
    """`ann` and `zed` used the exchange, `ann` with a stray notebook. `max` sent mail."""
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("graded") / "course")
    folder = submit(course, "ann", notebook(course, RIGHT, WRITING))
    (folder / "Untitled.ipynb").write_text('{"cells": [], "nbformat": 4}')
    submit(course, "zed", notebook(course, WRONG, WRITING))
    run(course, "collect", HW)
    mail(course, "max", notebook(course, RIGHT, WRITING))
    grade(course)
    return course


@pytest.fixture
def graded(graded_course, tmp_path):
    return shutil.copytree(graded_course, tmp_path / "course")


def inbound(course, login):
    (folder,) = course.glob(f"exchange/course/inbound/{login}+*")
    return folder


def test_collect_keeps_mailed_work_and_a_corrected_time(graded):
    mailed = notebook(graded, RIGHT, "By mail.")
    mail(graded, "zed", mailed)
    run(graded, "set-time", HW, "ann", "2026-02-01 09:00")
    submit(graded, "new", mailed)
    assert "Collected 1. Unchanged: 2." in nbgrader(graded, "collect", HW, "--update")
    assert counted(graded, "zed", "zed.ipynb") == mailed
    assert counted(graded, "ann", "timestamp.txt").startswith(b"2026-02-01 09:00")
    assert len(list(graded.glob(f"grading/attempts/zed/{HW}/*/{HW}.ipynb"))) == 1


def test_released_feedback_is_current_and_mailed_work_stops_nobody(graded):
    grade_by_hand(graded, "zed", "shrinking", 1.5)
    log = nbgrader(graded, "release_feedback", HW)
    assert "Released: 2." in log
    assert "max did not use the exchange" in log
    assert "5.5 / 10" in released_page(graded, inbound(graded, "zed")).read_text()
    assert f"{HW} yes 0 3 3 2 0 1" in " ".join(run(graded, "status").split())
    assert "None went out" in nbgrader(graded, "release_feedback", HW, "--student=max", fails=True)


def test_each_notebook_of_a_submission_gets_the_page(graded):
    run(graded, "feedback", HW, "--release")
    for name in (HW, "Untitled"):
        page = released_page(graded, inbound(graded, "ann"), name)
        assert page.read_text() == page_of(graded, "ann").read_text()


def test_a_page_older_than_the_work_is_not_released(graded):
    newer = submit(graded, "zed", notebook(graded, RIGHT), "2026-03-02 10:00:00.000000 UTC")
    run(graded, "collect", HW)
    assert "zed has work that is not graded yet" in nbgrader(graded, "release_feedback", HW)
    assert not released_page(graded, newer).exists()


def test_a_page_that_does_not_arrive_is_not_called_released(graded):
    blocked = released_page(graded, inbound(graded, "ann"))
    blocked.mkdir(parents=True)
    output = run(graded, "feedback", HW, "--release", code=1)
    assert "Released: 1." in output
    assert "did not arrive" in output
    assert released_page(graded, inbound(graded, "zed")).is_file()


def test_feedback_that_is_stopped_loses_no_page(graded, monkeypatch):
    def stop(*arguments):
        raise UserError("stopped")

    before = page_of(graded, "ann").read_text()
    monkeypatch.setattr(pages, "restricted_page", stop)
    run(graded, "feedback", HW, code=1)
    assert page_of(graded, "ann").read_text() == before


def test_a_page_that_was_edited_is_kept(graded, caplog):
    run(graded, "feedback", HW)
    assert not caplog.text
    edit(page_of(graded, "ann"), "<h1>", "<p>See me.</p><h1>")
    assert "was edited" in nbgrader(graded, "generate_feedback", HW)
    (kept,) = graded.glob(f"grading/edits/*/feedback/ann/{HW}/{HW}.html")
    assert "See me." in kept.read_text()


def test_generate_after_grading_keeps_new_points_and_manual_grades(graded):
    grade_by_hand(graded, "ann", "shrinking", 1.5)
    edit(graded / "assignments" / HW / "lesson.md", "points=2", "points=4")
    grade(graded)
    nbgrader(graded, "generate_assignment", HW)
    row = exported(graded, HW)["ann"]
    assert (row["score"], row["max_score"]) == ("11.0", "12.0")  # the mark is now 3 of 4


def test_release_sends_the_lesson_as_it_is_and_keeps_an_edit_of_the_source(course):
    edit(course / "assignments" / HW / "lesson.md", "can fit noise", "may fit noise")
    edit(course / "grading/source" / HW / f"{HW}.ipynb", "One remedy", "A remedy")
    assert "Add --force" in nbgrader(course, "release_assignment", HW, fails=True)
    log = nbgrader(course, "release_assignment", HW, "--force")
    assert "may fit noise" in (course / "exchange/course/outbound" / HW / f"{HW}.ipynb").read_text()
    (kept,) = course.glob("grading/edits/*/*/*/*")
    assert "A remedy" in kept.read_text()
    assert str(kept) in log


def test_nbgrader_releases_nothing_that_fails_the_audit(course):
    shutil.rmtree(course / "exchange")
    edit(course / "reference" / HW / "solution.py", "return ", "return 1 + ")
    assert "the audit fails" in nbgrader(course, "release_assignment", HW, fails=True)
    assert not (course / "exchange").exists()


def test_a_release_without_its_hints_is_an_error(course):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write('c.CourseDirectory.include = ["*.ipynb", "*.py"]\n')
    assert "without hints.dat" in run(course, "release", HW, "--force", code=1)


def test_an_option_for_another_gradebook_is_refused(graded):
    log = nbgrader(graded, "autograde", HW, "--db=sqlite:///other.db", fails=True)
    assert "Set CourseDirectory.db_url in the course's settings" in log


def test_any_name_will_do_for_the_courses_folder(graded):
    parent = graded.parent / "ML [2027]?"
    parent.mkdir()
    course = graded.rename(parent / "course")
    run(course, "release", HW, "--force")
    assert "Released: 2." in nbgrader(course, "release_feedback", HW)
    assert "4 / 10" in released_page(course, inbound(course, "zed")).read_text()
    assert [path.name for path in parent.parent.iterdir() if "ML" in path.name] == [parent.name]


def test_a_custom_exchange_carries_the_whole_cycle(course, tmp_path):
    shutil.rmtree(course / "exchange")
    depot = tmp_path / "depot"
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(parcels.SETTINGS.format(depot=str(depot)))
    assert "The depot cannot be reached" in run(course, "release", HW, "--force", code=1)
    depot.mkdir()
    run(course, "release", HW, "--force")
    assert "hints.dat" in zipfile.ZipFile(depot / f"release~{HW}~all.zip").namelist()

    roster = "id,first_name,last_name\nKLee,Kim,Simulated\nzed,Zed,Simulated\n"
    (tmp_path / "roster.csv").write_text(roster)
    run(course, "roster", tmp_path / "roster.csv")
    stamp = "2026-03-01 10:00:00.000000 UTC"
    for login in ("klee", "zed"):
        with zipfile.ZipFile(depot / f"work~{HW}~{login}~{stamp}.zip", "w") as parcel:
            parcel.writestr(f"{HW}.ipynb", notebook(course, WRONG))
    assert f"{HW} yes 2 0" in " ".join(run(course, "status").split())
    run(course, "release", HW, "--force")  # this exchange updates in place
    assert "Collected 2" in run(course, "collect", HW)
    mail(course, "zed", notebook(course, RIGHT))
    run(course, "set-time", HW, "KLee", "2026-02-01 09:00")
    assert "Collected 0" in nbgrader(course, "collect", HW, "--update")
    assert {id: each["score"] for id, each in grade(course)[0].items()} == {"KLee": 4, "zed": 8}

    assert "Released: 1." in nbgrader(course / "grading", "release_feedback", HW)
    (parcel,) = depot.glob("feedback~*")
    assert parcel.name == f"feedback~{HW}~klee~{stamp}.zip"
    assert b"4 / 10" in zipfile.ZipFile(parcel).read(f"{HW}.html")
    assert not (course / "exchange").exists()


def test_an_exchange_that_needs_force_gets_it_only_while_it_holds_no_work(course, tmp_path):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(parcels.SETTINGS.format(depot=str(tmp_path)))
        file.write('c.ExchangeFactory.release_assignment = "tests.integrations.parcels.Wipe"\n')
    for _ in range(2):
        run(course, "release", HW, "--force")
    work = tmp_path / f"work~{HW}~ann~2026-03-01 10:00:00.zip"
    work.touch()
    assert "handed in (1, by ann)" in run(course, "release", HW, "--force", code=1)
    assert work.exists()


def test_before_duedate_takes_the_last_attempt_that_was_on_time(course):
    configure(course, f'assignments = {{{HW!r}: {{"due": "2026-03-02"}}}}')
    on_time = notebook(course, WRONG)
    submit(course, "a", on_time)
    submit(course, "a", notebook(course, RIGHT), "2026-03-05 10:00:00.000000 UTC")
    nbgrader(course, "collect", HW, "--before-duedate")
    run(course, "collect", HW)
    assert counted(course, "a") == on_time


def test_nbgraders_commands_go_on_with_a_term_of_the_first_version(tmp_path):
    course = unpack_term(tmp_path / "course")
    config = (course / "nbgrader_config.py").read_text()
    assert "edited" not in nbgrader(course, "generate_assignment", HW)
    nbgrader(course, "generate_feedback", HW)
    assert "5.5 / 10" in page_of(course, "sample_b").read_text()
    assert column(course) == SCORES
    assert (course / "nbgrader_config.py").read_text() == config
