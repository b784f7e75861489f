"""The quota of the scratch folder, with real files of sparse content, which take no space."""

from contextlib import closing
from dataclasses import replace

import pytest

from autograder.sandbox.scratch import passed_quota
from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.engines.cells.courses import (
    answer,
    cell,
    grade_with_ours,
    make_course,
    tested,
    write_notebook,
)
from tests.sandbox.classroom import ROOT, function, grade, job_for, notebook

TOOLS = """
import ctypes, os, tempfile, threading, time
kept = []
def big(file):
    file.write(bytes(2**21))  # so that the free space changes
    file.truncate(60 * 2**20)
    file.flush()
    kept.append(file)
def mapped_and_closed():
    with tempfile.TemporaryFile() as file:
        big(file)
        ctypes.CDLL(None).mmap(None, ctypes.c_size_t(4096), 1, 1, file.fileno(), ctypes.c_long(0))
def in_own_table(done):
    assert ctypes.CDLL(None).syscall(436, 60, 60, 2) == 0  # close_range, which unshares
    for n in range(5): big(tempfile.TemporaryFile())
    done.set(), time.sleep(1000)
"""
GREEDY = {
    "large files": "for n in range(5): big(open(f'{n}', 'wb'))",
    "in folders": "for n in range(5): os.makedirs(f'a/.{n}'), big(open(f'a/.{n}/b', 'wb'))",
    "deleted but open": "for n in range(5): big(tempfile.TemporaryFile())",
    "deleted but mapped": "for n in range(5): mapped_and_closed()",
    "open in one thread": (
        "threading.Thread(target=in_own_table, args=[done := threading.Event()]).start(), "
        "done.wait()"
    ),
}
BYTES = "your files passed the quota of 256 MB"


@pytest.fixture(scope="module")
def pool():
    with closing(Pool(replace(job_for(ROOT), limits=Limits(cpu_seconds=30)), 1)) as pool:
        yield pool


@pytest.mark.parametrize("name", GREEDY)
def test_the_statement_that_passes_the_quota_is_stopped_and_no_other(pool, name):
    result = grade(pool, notebook(TOOLS, GREEDY[name]))
    assert result.score == 28
    (note,) = result.notes
    assert BYTES in note


def test_a_function_that_passes_the_quota_loses_its_own_points_only(pool):
    body = f"if not kept:\n    {GREEDY['large files']}\nreturn w - lr * grad"
    result = grade(pool, notebook(TOOLS, gd_step=function("gd_step", body)))
    assert (result.score, result.exercises["gd_step"].mistake) == (24, "quota")
    assert BYTES in result.exercises["gd_step"].message


def test_files_within_the_quota_cost_nothing_and_deleted_ones_give_room_back(pool):
    fill = "for n in range(4): big(open(f'{n}', 'wb'))"
    empty = "for n in range(4): kept.pop().close(), os.remove(f'{n}')"
    result = grade(pool, notebook(TOOLS, fill, empty, fill))
    assert (result.score, result.notes) == (28, ())


@pytest.mark.slow
def test_a_loop_that_makes_files_for_ever_is_stopped_at_its_line(pool):
    result = grade(pool, notebook("for n in range(10**5): open(f'{n}', 'w').close()"))
    assert result.score == 28
    (note,) = result.notes
    assert "at line 1 of cell" in note
    assert "the quota of 10,000 files" in note


def test_the_files_that_we_put_there_do_not_count(tmp_path):
    for name in "abc":
        (tmp_path / name).touch()
    assert passed_quota(str(tmp_path), 0, Limits(scratch_files=2), given_files=1) is None
    assert passed_quota(str(tmp_path), 0, Limits(scratch_files=2), given_files=0) == "2 files"


@pytest.mark.slow
def test_a_notebook_with_test_cells_has_the_same_quota(tmp_path):
    source = [answer("n", "n = 1"), tested("first", "assert n == 1"), tested("second", "assert n")]
    make_course(tmp_path, {"a": source})
    for name in ("large files", "deleted but open"):
        cells = [source[0], cell(TOOLS), cell(GREEDY[name]), *source[1:]]
        write_notebook(tmp_path / "submitted" / name / "ps/a.ipynb", cells)
    results, _ = grade_with_ours(tmp_path)
    assert [(each.score, BYTES in each.notes[0]) for each in results.values()] == [(2, True)] * 2


@pytest.mark.slow
def test_a_real_kernel_is_held_to_the_quota_that_the_course_sets(tmp_path):
    source = [answer("n", "n = 1"), tested("first", "assert n == 1"), tested("second", "assert n")]
    make_course(tmp_path, {"a": source}, {"data.txt": "x" * 3 * 2**20})
    (tmp_path / "course_config.py").write_text(
        'from_nbgrader = True\nassignments = {"ps": {"kernel": True}}\nlimits = {"scratch_mb": 2}'
    )
    writing = "open('a', 'wb').write(bytes({} * 2**20))"
    students = {
        "within": writing.format(1),
        "past": writing.format(4),
        "short": "n = 0; open('/dev/full', 'wb', 0).write(b'1')",
    }
    for name, code in students.items():
        cells = [*source[:2], cell(code), source[2]]
        write_notebook(tmp_path / "submitted" / name / "ps/a.ipynb", cells)
    results, _ = grade_with_ours(tmp_path)
    assert (results["within"].score, results["within"].notes) == (2, ())
    assert "your files passed the quota of 2 MB" in results["past"].notes[0]
    assert "second: grade by hand" in results["past"].for_staff[0]
    assert (results["short"].status, results["short"].score) == ("error", None)
