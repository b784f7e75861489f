"""A course that the first version stored opens whole, and reading it changes nothing."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines import provenance as versions
from autograder.gradebook.gradebook import read_gradebook
from autograder.settings.course import load_course
from autograder.workflow.status import course_status, sync_gradebook
from tests.gradebook.term import SCORES, column, snapshot, unpack_term
from tests.support import HW, SCRIPTS, edit, exported, grade, gradebook, page_of, rows_of, run

SHEET = (
    "Student,ID,SIS User ID,SIS Login ID,Section,HW (1)\n"
    "    Points Possible,,,,,10\n"
    '"Sample, Bob",2,,sample_b,S,\n'
)


def test_it_exports_what_it_did_before_and_after_the_first_write(term):
    assert exported(term) == rows_of(term / "exported.csv")
    sync_gradebook(load_course(term))
    assert exported(term) == rows_of(term / "exported.csv")
    (status,) = course_status(load_course(term))
    assert (status.collected, status.graded, status.for_a_human, status.returned) == (4, 4, 1, 1)


def test_dates_edited_before_the_first_write_are_not_guessed_at(term):
    edit(term / "course_config.py", '"sample_c": "2027-02-10"', "")
    assert "extension of sample_c is 2027-02-10 23:59 CET in the gradebook" in run(term, "status")
    edit(term / "course_config.py", '"2027-02-03 23:59"', '"2027-02-04 23:59"')
    assert "Either may be the newer" in run(term, "status", code=1)


def test_its_scores_are_exported_with_a_warning_until_they_are_made_again(term):
    output = run(term, "export", "--output", term / "out.csv")
    assert "Since these were graded, autograder changed: sample_a, sample_b" in output
    assert f"autograder grade {HW}" in run(term, "status")


@pytest.mark.slow
def test_grading_it_again_keeps_all_and_an_upgrade_outdates_it_once_more(term, monkeypatch):
    entries, output = grade(term)
    before = json.loads((term / "graded.json").read_text())["submissions"]
    assert {id: each["score"] for id, each in entries.items()} == {
        each["student"]: each["score"] for each in before
    }
    assert "Graded 4 now" in output
    assert "Totals that changed" not in output
    assert exported(term) == rows_of(term / "exported.csv")
    assert "Say by how much." in page_of(term, "sample_a").read_text()
    assert "Since these" not in run(term, "export", "--output", term / "out.csv")
    assert "Graded 0 now" in grade(term)[1]

    installed = versions._installed
    upgraded = {"matplotlib": {"matplotlib": "99.0"}, "pandas": {"pandas": "99.0"}}
    monkeypatch.setattr(versions, "_installed", lambda name: upgraded.get(name) or installed(name))
    output = run(term, "export", "--output", term / "out.csv")
    assert "matplotlib went from" in output
    assert "pandas" not in output  # the assignment does not import it
    assert column(term) == SCORES
    assert "Graded 4 now" in grade(term)[1]


def test_versions_follow_the_imports_of_an_assignment(term):
    (term / "reference" / HW / "helpers.py").write_text(
        "import os, scipy.linalg as la, solution\ndef f():\n    from sklearn.svm import SVC"
    )
    found = versions.versions_of(load_lesson(load_course(term), HW))
    assert {"autograder", "Python", "numpy", "matplotlib", "scipy", "scikit-learn"} <= found.keys()
    assert not {"os", "solution", "pandas"} & found.keys()


def test_queries_write_nothing(term, tmp_path):
    before = snapshot(term)
    run(term, "status")
    run(term, "history", "sample_a")
    run(term, "export", "--output", tmp_path / "grades.csv")
    assert snapshot(term) == before
    with read_gradebook(load_course(term)) as book, pytest.raises(RuntimeError, match="reading"):
        book.save_penalties({"any": 1.0})


def test_status_makes_no_gradebook(term):
    shutil.rmtree(term / "grading")
    assert f"autograder release {HW}" in run(term, "status")
    assert not (term / "grading").exists()


@pytest.mark.slow
def test_a_read_only_archive_can_be_read(term, tmp_path):
    (tmp_path / "sheet.csv").write_text(SHEET)
    as_mortal = []
    if os.geteuid() == 0:  # root may write anywhere, until it gives that right up
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to be held to a file's permissions")
        as_mortal = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    paths = [term, *term.rglob("*")]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    try:
        assert subprocess.run([*as_mortal, "touch", term / "probe"]).returncode != 0
        for command in (
            ["status"],
            ["export", "--output", "grades.csv"],
            ["export", HW, "--into", "sheet.csv", "--column", "HW", "--output", "filled.csv"],
            ["report", HW, "--output", "report.html"],
        ):
            words = [*as_mortal, SCRIPTS / "autograder", *command, "--course", term]
            subprocess.run(words, cwd=tmp_path, check=True)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert rows_of(tmp_path / "grades.csv") == rows_of(term / "exported.csv")
    assert "sample_b,S,5.5" in (tmp_path / "filled.csv").read_text()
    assert "sample_b" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["why? not", "50%41 #1", "ML [2027]"])
def test_any_name_of_a_folder_leads_to_the_same_gradebook(tmp_path, name):
    from nbgrader.api import Gradebook

    from autograder.gradebook.workspace import gradebook_url

    course = unpack_term(tmp_path / name)
    sync_gradebook(load_course(course))
    assert column(course) == SCORES
    with Gradebook(gradebook_url(load_course(course))) as book:
        assert book.find_submission(HW, "sample_a").score == 9.5
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_later_schema_is_refused_by_readers_and_writers(term):
    sync_gradebook(load_course(term))
    with closing(sqlite3.connect(term / "grading/gradebook.db")) as connection, connection:
        connection.execute("UPDATE autograder_version SET version = version + 1")
    assert "newer autograder" in run(term, "status", code=1)
    assert "newer autograder" in run(term, "drop", "sample_a", code=1)


def test_a_damaged_gradebook_is_named_and_left_alone(term):
    (path := term / "grading/gradebook.db").write_text("not a database, " * 100)
    assert f"{path} cannot be used" in run(term, "status", code=1)
    assert f"{path} cannot be used" in run(term, "drop", "sample_a", code=1)
    assert path.read_text().startswith("not a database")


def test_a_stale_manual_grade_is_never_exported(term):
    with gradebook(term) as book:
        book.find_grade("shrinking", HW, HW, "sample_a").needs_manual_grade = True
        unread = book.find_grade("shrinking", HW, HW, "sample_b")
        unread.manual_score, unread.needs_manual_grade = None, True
        book.db.commit()
    assert column(term, "score", "--pending-as-zero") == SCORES | {
        "sample_a": "",
        "sample_b": "5.0",
    }
    assert "may be for another answer" in run(term, "export", "--output", term / "out.csv")
