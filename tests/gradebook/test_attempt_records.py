"""What we know of an attempt stays out of its folder, and stays with the attempt.

old_marks.zip has a graded course from each of the commits e48c493 and 1fe521a, with the
exported.csv that each wrote. The students are simulated.

    sample_a  marked LATE by Canvas                                              4
    sample_b  marked LATE and worth 4, and then replaced by an unmarked upload   8
    sample_c  in 1fe521a only: from the exchange, with its time corrected        8
"""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from autograder.gradebook.attempts import Attempts, collected
from autograder.gradebook.exchange.outbound import return_address
from autograder.gradebook.gradebook import read_gradebook
from autograder.settings.course import load_course
from tests.gradebook.term import opened, snapshot
from tests.lms.samples import write_zip
from tests.support import HW, exported, rows_of, run

STAMP = "2027-02-05 10:00:00.000000 UTC"
OWN_FILES = {"late.txt": "", "exchange_timestamp.txt": "2020-01-01 00:00:00 UTC", ".marks": "{}"}


def old_course(tmp_path, commit):
    with zipfile.ZipFile(Path(__file__).with_name("old_marks.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path / commit


def listed(course, student):
    """Each attempt's late mark and files."""
    with read_gradebook(load_course(course)) as book:
        attempts = Attempts.of(book, student, HW)
        read = map(attempts.read, attempts.folders())
        return [(each.late, sorted(map(str, each.files))) for each in read]


def counted(course, student):
    with read_gradebook(load_course(course)) as book:
        return collected(book, HW)[student]


def stamp_of(course, student):
    with read_gradebook(load_course(course)) as book:
        return Attempts.of(book, student, HW).exchange_stamp()


def address_of(course, student):
    with read_gradebook(load_course(course)) as book:
        return return_address(book, student, HW)


def collect(course, files):
    return run(course, "collect", HW, "--from", write_zip(course.parent / "in.zip", files))


@pytest.mark.parametrize("commit", ["e48c493", "1fe521a"])
def test_old_attempts_open_with_their_marks_and_keep_them_when_they_move(tmp_path, commit):
    course = old_course(tmp_path, commit)
    before = snapshot(course / "grading")
    assert exported(course) == rows_of(course / "exported.csv")
    with read_gradebook(load_course(course)) as book:
        assert [id for id, each in collected(book, HW).items() if each.marked_late] == ["sample_a"]
    assert snapshot(course / "grading") == before

    both = [(True, [f"{HW}.ipynb"]), (False, [f"{HW}.ipynb"])]
    assert listed(course, "sample_b") == both
    run(course, "use-attempt", HW, "sample_b", 1)
    assert listed(course, "sample_b") == both
    assert counted(course, "sample_b").marked_late
    run(course, "use-attempt", HW, "sample_b", 2)
    assert exported(course) == rows_of(course / "exported.csv")

    work = (course / "grading/submitted/sample_a" / HW / f"{HW}.ipynb").read_bytes()
    assert "Unchanged: 1" in collect(course, {f"sampleann_LATE_1_10_{HW}.ipynb": work})
    run(course, "set-time", HW, "sample_a", "2027-02-01 10:00")
    assert listed(course, "sample_a") == [(False, [f"{HW}.ipynb"])]


def test_an_old_corrected_attempt_keeps_its_address_in_the_exchange(tmp_path):
    course = old_course(tmp_path, "1fe521a")
    assert address_of(course, "sample_c").stamp == STAMP
    run(course, "set-time", HW, "sample_c", "2026-02-02 10:00")
    run(course, "merge", "sample_c", "sample_a")
    run(course, "use-attempt", HW, "sample_a", 1)
    assert address_of(course, "sample_a").stamp == STAMP
    assert listed(course, "sample_a") == [(False, [f"{HW}.ipynb"]), (True, [f"{HW}.ipynb"])]


@pytest.fixture
def course(tmp_path):
    root = tmp_path / "course"
    (root / "assignments" / HW).mkdir(parents=True)
    (root / "course_config.py").write_text('course_id = "c"\n')
    (root / "class.csv").write_text("id,first_name,last_name,lms_user_id\nann,Ann,Sample,1\n")
    with opened(load_course(root)):
        pass
    run(root, "roster", root / "class.csv")
    return root


def test_a_students_file_is_theirs_whatever_its_name(course):
    files = OWN_FILES | {"hw.py": "work"}
    collect(course, {f"ann/{name}": text for name, text in files.items()})
    folder = counted(course, "ann").folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == files
    assert (listed(course, "ann"), stamp_of(course, "ann")) == ([(False, sorted(files))], "")
    digest = counted(course, "ann").digest

    run(course, "set-time", HW, "ann", "2027-02-01 10:00")
    assert all((folder / name).read_text() == text for name, text in files.items())
    (folder / "late.txt").write_text("other data")
    assert counted(course, "ann").digest != digest


def test_the_late_mark_is_no_file_and_goes_with_its_attempt(course):
    collect(course, {"sampleann_LATE_1_10_hw.py": "first"})
    assert os.listdir(course / "grading/submitted/ann" / HW) == ["hw.py"]
    collect(course, {"sampleann_1_11_hw.py": "second"})
    assert not counted(course, "ann").marked_late
    run(course, "use-attempt", HW, "ann", 1)
    assert counted(course, "ann").marked_late


def test_a_record_outlasts_an_edit_but_not_other_work_in_their_place(course):
    collect(course, {"HW_ann_attempt_2027-02-05-10-00-00_hw.py": "first"})
    run(course, "set-time", HW, "ann", "2027-02-01 10:00")
    folder = counted(course, "ann").folder
    (folder / "hw.py").write_text("with a typo mended")
    assert stamp_of(course, "ann") == STAMP
    (folder / "timestamp.txt").write_text("2027-02-09 10:00:00 UTC")
    assert stamp_of(course, "ann") == "2027-02-09 10:00:00 UTC"


@pytest.mark.parametrize("cause", ["cannot be used", "newer autograder"])
def test_records_that_cannot_be_read_are_named(course, cause):
    collect(course, {"ann.py": "work"})
    with closing(sqlite3.connect(course / "grading/gradebook.db")) as connection, connection:
        if cause == "newer autograder":
            connection.execute("UPDATE autograder_version SET version = 4")
        else:
            connection.execute("DROP TABLE autograder_attempt")
    assert cause in run(course, "attempts", HW, "ann", code=1)


@pytest.mark.parametrize("renames", range(3))
def test_a_collect_that_is_stopped_at_any_rename_keeps_each_late_mark(course, monkeypatch, renames):
    collect(course, {"sampleann_LATE_1_10_first.py": ""})
    rename, left = Path.rename, iter(range(renames))

    def rename_or_stop(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return rename(path, target)

    second = write_zip(course.parent / "second.zip", {"sampleann_1_11_second.py": ""})
    with monkeypatch.context() as patched:
        patched.setattr(Path, "rename", rename_or_stop)
        run(course, "collect", HW, "--from", second, code=1)
    run(course, "collect", HW, "--from", second)
    assert listed(course, "ann") == [(True, ["first.py"]), (False, ["second.py"])]
    assert not counted(course, "ann").marked_late


@pytest.mark.parametrize(("old", "new"), [("ann", "ann2"), ("ann2", "ann")])
@pytest.mark.parametrize(("earlier", "later"), [("ann", "ann2"), ("ann2", "ann")])
@pytest.mark.parametrize("how", ["two collections", "one collection", "the earlier has a time"])
def test_of_mailed_work_under_two_ids_the_later_counts(course, how, earlier, later, old, new):
    (course / "class.csv").write_text("id,first_name,last_name\nann2,Ann,Again\n")
    run(course, "roster", course / "class.csv")
    (mail := course.parent / "mail").mkdir()
    (mail / f"{earlier}.py").write_text("earlier")
    if how == "one collection":
        os.utime(mail / f"{earlier}.py", (1e9, 1e9))
    else:
        run(course, "collect", HW, "--from", mail)
        (mail / f"{earlier}.py").unlink()
    (mail / f"{later}.py").write_text("later")
    run(course, "collect", HW, "--from", mail)
    if how == "the earlier has a time":
        run(course, "set-time", HW, earlier, "2020-02-01 10:00")
    moved = shutil.copytree(course, course.parent / "moved", copy_function=shutil.copyfile)

    assert f"the attempt of {later} counts" in run(moved, "merge", old, new)
    assert os.listdir(moved / "grading/attempts") == [new]
    assert (moved / "grading/submitted" / new / HW / f"{later}.py").read_text() == "later"
    assert len(listed(moved, new)) == 2
