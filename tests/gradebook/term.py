"""A small course in the middle of its term, for tests that need grades and start no worker.

first_version_course.zip was built and graded by commit e48c493, from the assignment that `init`
wrote. Its students are simulated. The work is due on 2027-02-03 at 23:59 in Berlin, and each day
late costs 1 of the 10 points.

    sample_a  right, on time; 1.5 and a comment for the question; handed back   9.5
    sample_b  one exercise wrong but given 3 by hand; 0.5; two days late        5.5
    sample_c  right, question blank, within an extension to 2027-02-10          8
    sample_d  a damaged file
    sample_e  nothing

exported.csv and graded.json in it are what that version wrote.
"""

import tempfile
import zipfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from autograder.gradebook.gradebook import open_gradebook
from autograder.settings.course import load_course
from tests.support import exported

SCORES = {"sample_a": "9.5", "sample_b": "5.5", "sample_c": "8.0", "sample_d": "", "sample_e": ""}


def unpack_term(root):
    with zipfile.ZipFile(Path(__file__).with_name("first_version_course.zip")) as archive:
        archive.extractall(root)
    return root


@cache
def _empty_gradebook():
    with tempfile.TemporaryDirectory() as root:
        Path(root, "course_config.py").write_text('course_id = "simulated"\n')
        (course := load_course(Path(root))).make_work_dir()
        with open_gradebook(course):
            pass
        return (course.work_dir / "gradebook.db").read_bytes()


@contextmanager
def opened(course):
    """The gradebook, open to write. A new one is copied, since nbgrader is slow to make it."""
    course.make_work_dir()
    if not (path := course.work_dir / "gradebook.db").exists():
        path.write_bytes(_empty_gradebook())
    with open_gradebook(course) as book:
        yield book


def column(course, name="score", *options):
    """One column of the export, by student."""
    return {student: row[name] for student, row in exported(course, *options).items()}


def snapshot(folder):
    """Every file and folder below one, with what it holds."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
