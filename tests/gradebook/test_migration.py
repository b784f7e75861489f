"""Formats 1 and 2 reach format 3 whole, or stay as they were.

second_version_term.zip is the course of tests.gradebook.term, carried on by commit 1fe521a. There
penalty_gradient was renamed slope, and the question was taken out of lesson_with_question.md. The
students are simulated. exported.csv and printed.json are what that version wrote.

    sample_a  has 1.5 and a comment for the question that is gone
    sample_b  handed in again, so the 3 that a TA gave for slope waits for another look
    sample_c  has a data/late.txt of her own
    sample_d  was dropped
    sample_e  came through the exchange with a time in UTC, which was read as Berlin's
"""

import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from autograder.gradebook import tables
from autograder.gradebook.database import Database
from autograder.gradebook.gradebook import open_gradebook, read_gradebook
from autograder.settings.course import load_course
from tests.gradebook.term import column, snapshot
from tests.support import HW, exported, grade, gradebook, rows_of, run

STORED = [
    ("first_version_course.zip", ""),
    ("second_version_course.zip", ""),
    ("second_version_term.zip", ""),
    ("old_marks.zip", "e48c493"),
    ("old_marks.zip", "1fe521a"),
]


def unpack(tmp_path, name="second_version_term.zip", inside=""):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(tmp_path)
    return tmp_path / inside


def migrate(root):
    with open_gradebook(load_course(root)):
        pass


def dump(root):
    with closing(sqlite3.connect(root / "grading/gradebook.db")) as connection:
        return list(connection.iterdump())


def our_rows(root):
    with read_gradebook(load_course(root)) as book:
        return {
            name: sorted(map(repr, book.db.rows(table.select())))
            for name, table in tables.OURS.tables.items()
            if table is not tables.upgrade  # which has the time of each migration
        }


def assert_as_that_version_showed_it(root):
    assert exported(root) == rows_of(root / "exported.csv")
    for command, printed in json.loads((root / "printed.json").read_text()).items():
        assert run(root, *command.split()).partition("Not final:")[0].split() == printed.split()


@pytest.mark.parametrize(("name", "inside"), STORED)
def test_a_query_sees_what_the_first_write_stores(tmp_path, name, inside):
    root = unpack(tmp_path, name, inside)
    files, statements = snapshot(root), dump(root)
    as_read = our_rows(root)
    assert snapshot(root) == files

    migrate(root)
    assert our_rows(root) == as_read
    assert as_read["autograder_version"] == ["(3,)"]
    nbgraders = [each for each in statements if "autograder_" not in each[:40]]
    assert [each for each in dump(root) if "autograder_" not in each[:40]] == nbgraders
    assert not list(root.glob("grading/attempts/*/*/.*"))
    kept = {path: content for path, content in snapshot(root).items() if path.suffix != ".db"}
    assert kept.items() <= files.items()
    assert all(path.name[0] == "." or path.suffix == ".db" for path in files.keys() - kept.keys())
    run(root, "export", "--output", root / "now.csv")
    assert (root / "now.csv").read_text() == (root / "exported.csv").read_text()


def test_history_attempts_and_times_are_as_they_were(tmp_path):
    root = unpack(tmp_path)
    assert_as_that_version_showed_it(root)
    migrate(root)
    assert_as_that_version_showed_it(root)


def test_a_time_that_was_misread_is_corrected_by_the_next_collect(tmp_path):
    root = unpack(tmp_path)
    assert f"autograder collect {HW}" in run(root, "status")
    said = " ".join(run(root, "collect", HW).split())
    assert "Collected 0" in said and "wrong zone, and is now 2027-02-03 23:30 UTC" in said
    assert "wrong zone" not in run(root, "collect", HW)
    assert run(root, "attempts", HW, "sample_e").count(".ipynb") == 1
    assert column(root)["sample_e"] == "7.2"


def test_a_students_own_file_with_a_markers_name_is_now_part_of_the_work(tmp_path):
    migrate(root := unpack(tmp_path))
    (root / "grading/submitted/sample_c" / HW / "data/late.txt").write_text("4 trains")
    assert column(root)["sample_c"] == ""


@pytest.mark.slow
def test_marks_that_were_stale_or_set_aside_come_back(tmp_path):
    root = unpack(tmp_path)
    (root / "lesson_with_question.md").replace(root / "assignments" / HW / "lesson.md")
    run(root, "use-attempt", HW, "sample_b", 1)
    grade(root)
    scores = column(root)
    assert (scores["sample_a"], scores["sample_b"]) == ("9.5", "5.5")
    with gradebook(root) as book:
        assert book.find_comment("shrinking", HW, HW, "sample_a").comment == "Say by how much."


def fail(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(("name", "inside"), STORED[::2])
def test_a_migration_that_is_stopped_changes_nothing(tmp_path, monkeypatch, name, inside):
    root = unpack(tmp_path, name, inside)
    before = snapshot(root)
    monkeypatch.setattr(Database, "commit", fail)
    with pytest.raises(KeyboardInterrupt):
        migrate(root)
    assert snapshot(root) == before


KILLED_BEFORE_THE_COMMIT = """
import os, pathlib, sys
from autograder.gradebook import database, gradebook
from autograder.settings.course import load_course

begin = database.Database.begin

def begin_with_no_cache(db):  # so that the file itself is changed before the commit
    db.connection.exec_driver_sql("PRAGMA cache_size = 1")
    begin(db)

database.Database.begin = begin_with_no_cache
database.Database.commit = lambda db: os._exit(9)
gradebook.open_gradebook(load_course(pathlib.Path(sys.argv[1]))).__enter__()
"""


@pytest.mark.slow
def test_a_migration_that_is_killed_changes_nothing(tmp_path):
    root = unpack(tmp_path)
    before = dump(root)
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_COMMIT, root]).returncode == 9
    assert (root / "grading/gradebook.db-journal").exists()
    assert_as_that_version_showed_it(root)
    assert dump(root) == before
    migrate(root)
    assert_as_that_version_showed_it(root)
