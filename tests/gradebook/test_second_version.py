"""A course that the second version stored keeps its grades, before and after it is graded again.

second_version_course.zip was built and graded by commit 1fe521a. Its students are simulated. The
lesson is that of tests/workflow/test_releases.py, and forbids loops. It was built twice, with an
edit to the given helper `total` between.

    sample_a  first release; uses `total`; also did the stock assignment ps   1 and 3
    sample_b  second release; uses a helper of the set-up                     1
    sample_c  second release; uses a helper of tools.py                       1
    sample_d  second release; has a loop                                      0

exported.csv in it is what that version wrote.
"""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from autograder.gradebook.gradebook import read_gradebook
from autograder.settings.course import load_course
from tests.engines.checks.workshop import ID
from tests.support import edit, grade, run

SCORES = {"sample_a": 1, "sample_b": 1, "sample_c": 1, "sample_d": 0}


@pytest.fixture
def root(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("second_version_course.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def exports_as_before(root):
    run(root, "export", "--output", root / "now.csv")
    return (root / "now.csv").read_text() == (root / "exported.csv").read_text()


def test_its_results_count_with_a_warning(root):
    assert exports_as_before(root)
    assert f"{ID}: autograder changed" in run(root, "status")


def test_results_that_hold_a_field_which_is_gone_still_open(root):
    with closing(sqlite3.connect(root / "grading/gradebook.db")) as connection:
        stored = connection.execute("SELECT result FROM autograder_result").fetchall()
    assert any('"basis":{"mean":' in text for (text,) in stored)
    with read_gradebook(load_course(root)) as book:
        assert {id: each.score for id, each in book.results(ID).items()} == SCORES


def test_its_results_go_stale_with_a_check(root):
    edit(root / "reference" / ID / "test_hidden.py", "== 3", "== 3.0")
    assert not exports_as_before(root)


@pytest.mark.slow
def test_both_its_releases_outlive_a_third(root):
    for name in ("lesson.md", "tools.py"):
        edit(root / "assignments" / ID / name, "result += x", "result = result + x")
    for _ in ("before the third is built", "after"):
        entries, output = grade(root, "--force", assignment=ID)
        assert {id: each["score"] for id, each in entries.items()} == SCORES
        assert "Totals that changed" not in output
        run(root, "build", ID)
        assert "Graded 0 now" in grade(root, assignment=ID)[1]
    assert exports_as_before(root)
