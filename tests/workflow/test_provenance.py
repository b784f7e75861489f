"""A result holds for as long as all that it was made from is unchanged, and no longer."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.engines.checks.workshop import ID, cell, write_course
from tests.support import edit, exported, grade, place, run

# Each kind of the author's code reads a file of its own, outside the assignment's folders.
DATA = "import pathlib\nDATA = pathlib.Path({}).absolute().parents[{}] / 'data'\n"
IN_FILE = DATA.format("__file__", 2)
SETUP = DATA.format("", 1) + "OFFSET = int((DATA / 'setup.txt').read_text())"
LESSON = (
    cell(SETUP, 'tags=["setup"]')
    + cell("def scale(x):\n    raise NotImplementedError()")
    + cell('check("scale")')
)
SOLUTION = f"""{IN_FILE}
def scale(x):
    return x * int((DATA / "solution.txt").read_text())
"""
MISTAKES = f"""{IN_FILE}
@mistake("scale", (DATA / "mistake.txt").read_text())
def unscaled(x):
    return x
"""
HIDDEN = f"""{IN_FILE}
import sys
from hypothesis import given, strategies as st

sys.path.append(str(DATA))
import shared


@pytest.fixture
def factor():
    return int(np.loadtxt(DATA / "fixture.txt"))


@points(1, exercise="scale")
def test_scale(student, factor):
    assert student.scale(shared.ONE) == factor * int((DATA / "check.txt").read_text())


@points(1, exercise="scale")
@given(st.integers(1, 9).map(lambda x: x * int((DATA / "strategy.txt").read_text())))
def test_any(student, reference, x):
    assert student.scale(x) == reference.scale(x)
"""
VISIBLE = "@visible('scale')\ndef test_scale(student):\n    assert student.scale(0) == 0\n"
FILES = {
    "setup.txt": "0",
    "solution.txt": "2",
    "fixture.txt": "2",
    "check.txt": "1",
    "strategy.txt": "1",
    "mistake.txt": "Scale it.",
    "shared.py": "ONE = 1",
}
WORK = b"def scale(x):\n    return (2 * x if x < 10 else 0) + OFFSET"


def hand_in(root, student):
    place(root, student, WORK, name="work.py", assignment=ID)


def scores(root, *options):
    return {id: each["score"] for id, each in grade(root, *options, assignment=ID)[0].items()}


def exported_score(root):
    return exported(root)["early"]["score"]


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    root = tmp_path_factory.mktemp("provenance")
    (root / "data").mkdir()
    for name, text in (FILES | {"unread.txt": ""}).items():
        (root / "data" / name).write_text(text)
    write_course(root, SOLUTION, HIDDEN, lesson=LESSON, visible=VISIBLE, mistakes=MISTAKES)
    hand_in(root, "early")
    assert scores(root) == {"early": 2}
    return root


@pytest.fixture
def root(graded_course, tmp_path):
    """The course has also moved, which must not matter."""
    return shutil.copytree(graded_course, tmp_path / "course")


@pytest.mark.parametrize("name", FILES)
def test_a_result_goes_stale_with_a_file_that_the_authors_code_read(root, name):
    (root / "data" / name).write_text(FILES[name] + "\n")
    assert exported_score(root) == ""
    (root / "data" / name).write_text(FILES[name])
    assert exported_score(root) == "2.0"


def test_it_outlives_prose_and_files_that_nothing_read(root):
    (root / "data/unread.txt").write_text("news")
    (root / "data/another.txt").write_text("news")
    edit(root / "assignments" / ID / "lesson.md", "```python\ndef", "Some prose.\n\n```python\ndef")
    assert "Graded 0 now" in grade(root, assignment=ID)[1]


def test_a_course_that_is_archived_without_its_data_keeps_its_grades(root):
    shutil.rmtree(root / "data")
    assert exported_score(root) == "2.0"
    assert "data/check.txt is gone" in run(root, "export", "--output", root / "grades.csv")
    assert "no grade was changed" in run(root, "grade", ID, code=1)
    assert exported_score(root) == "2.0"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "score"), [("setup.txt", 0), ("strategy.txt", 1)])
def test_the_same_work_gets_the_same_grade_after_an_edit_to_data(root, name, score):
    (root / "data" / name).write_text("10")
    hand_in(root, "late")
    assert scores(root) == {"early": score, "late": score}
    assert f"data/{name} changed" in run(root, "history", "early")


@pytest.mark.slow
def test_a_late_result_knows_what_was_read_to_draw_its_inputs(root):
    hand_in(root, "late")
    assert "Graded 1 now" in grade(root, assignment=ID)[1]
    (root / "data/strategy.txt").write_text("10")
    assert exported(root)["late"]["score"] == ""


@pytest.mark.slow
def test_only_grade_compares_the_confinement(root):
    for options in (["--unconfined"], []):
        assert "Graded 1 now" in grade(root, *options, assignment=ID)[1]
        assert "Graded 0 now" in grade(root, *options, assignment=ID)[1]
        assert "Since these" not in run(root, "export", "--output", root / "grades.csv")
        assert exported_score(root) == "2.0"


@pytest.mark.slow
def test_a_new_time_keeps_the_score_and_reaches_nbgraders_copy(root):
    run(root, "set-time", ID, "early", "2027-02-03 12:00")
    assert exported_score(root) == "2.0"
    grade(root, assignment=ID)
    assert "2027-02-03" in (root / "grading/autograded/early" / ID / "timestamp.txt").read_text()
    assert "Graded 0 now" in grade(root, assignment=ID)[1]


READERS = """
import glob, sqlite3, subprocess, tempfile
from autograder.runtime import reads

reads.watch()
import email.mime.text, numpy

glob.glob("folder/*.csv")
sqlite3.connect("table.db").close()
subprocess.run(["cat", "piped.txt"])
try:
    open("optional.txt")
except OSError:
    pass
open("log.txt", "w").close()
open("log.txt").close()
with tempfile.TemporaryDirectory() as scratch:
    numpy.save(f"{scratch}/array.npy", [1])
    numpy.load(f"{scratch}/array.npy")
print(*sorted(reads.files_read()))
"""


def test_inputs_are_noted_and_neither_libraries_nor_what_the_code_wrote_itself(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "piped.txt").touch()
    with closing(sqlite3.connect(tmp_path / "table.db")) as connection:
        connection.execute("CREATE TABLE points (x)")
    output = subprocess.check_output([sys.executable, "-c", READERS], cwd=tmp_path, text=True)
    names = ("folder", "optional.txt", "piped.txt", "table.db")
    assert output.split() == [str(tmp_path / name) for name in names]
