"""What an author's secret code writes reaches neither students' code nor a release."""

import pytest

from autograder.assignment.working import refresh_working_folder
from tests.engines.checks.workshop import (
    ID,
    graded,
    lesson_for,
    pool_for,
    suite_of,
    write_course,
)
from tests.support import run

SOLUTION = """\
from pathlib import Path

FACTOR = int(Path("data/factor.txt").read_text())
Path("by_solution.txt").write_text("secret")

def scaled(x):
    Path("by_call.txt").write_text("secret")
    Path("notes.txt").write_text("secret")
    return FACTOR * x
"""
HIDDEN = """
from pathlib import Path

Path("by_import.txt").write_text("secret")

@points(1, exercise="scaled")
def test_scaled(student, reference):
    Path("data/by_check.txt").write_text("secret")
    assert_matches(student.scaled, reference.scaled, at=(5,))
"""
VISIBLE = '@visible("scaled")\ndef test_scaled(student):\n    assert student.scaled(1) == 3\n'
PUBLIC = {"data/factor.txt": "3", "notes.txt": "given"}


def course_in(root, **others):
    return write_course(root, SOLUTION, HIDDEN, visible=VISIBLE, public=PUBLIC, **others)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_public_folder_stays_as_it_is(tmp_path):
    lesson = course_in(tmp_path)
    before = contents(lesson.public)
    suite_of(lesson)
    assert contents(lesson.public) == before


def test_the_copy_follows_the_public_folder(tmp_path):
    public = course_in(tmp_path).public
    copy = refresh_working_folder(public)
    (copy / "notes.txt").write_text("overwritten")
    (public / "data/factor.txt").unlink()
    (public / "linked").symlink_to(tmp_path / "reference" / ID)
    refresh_working_folder(public)
    assert (copy / "notes.txt").read_text() == "given"
    assert not (copy / "data/factor.txt").exists()
    assert (copy / "linked/seed.txt").read_text() == "a seed"


@pytest.mark.slow
def test_students_get_only_what_is_public_or_the_set_up_writes(tmp_path):
    setup = 'from pathlib import Path\nPath("by_setup.txt").write_text("given")'
    lesson = course_in(tmp_path, lesson=lesson_for(SOLUTION, setup))
    answer = (
        "def scaled(x):\n"
        "    seen = [*Path().glob('*.txt'), *Path('data').glob('*.txt')]\n"
        "    assert sorted(each.read_text() for each in seen) == ['3', 'given', 'given']\n"
        "    return 3 * x\n"
    )
    with pool_for(lesson) as pool:
        result = graded(pool, answer)
    assert (result.score, result.files_read) == (1, {})
    run(tmp_path, "build", ID)
    released = contents(tmp_path / "grading/release" / ID)
    assert len(released) > 3
    assert not any(content == b"secret" for content in released.values())
