"""Work is judged against the release that the student got."""

import json
import shutil
import zipfile

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.integrations.gradescope.run import job_in
from autograder.runtime.plan import Given, plan_cells
from autograder.settings.course import load_course
from autograder.source.cells import Origin, fingerprints
from autograder.submission.model import parse
from tests.engines.checks.workshop import ID, cell, write_course
from tests.support import edit, grade, notebook, place, program, run

LOOP = "    result = 0\n    for x in xs:\n        result += x\n    return result"
SETUP = f"from autograder import check\nimport tools\n\n\ndef add_up(xs):\n{LOOP}"
EXAMPLE = f"def total(xs):\n{LOOP}"
STUB = "def mean(xs):\n    raise NotImplementedError()"
LESSON = cell(SETUP, 'tags=["setup"]') + cell(EXAMPLE) + cell(STUB) + cell('check("mean")')
SOLUTION = "def mean(xs):\n    return sum(xs) / len(xs)\n"
CHECK = """
@{mark}
def test_mean(student):
    assert student.mean([1, 2, 6]) == 3
"""
ANSWERS = {
    "example": "def mean(xs):\n    return total(xs) / len(xs)",
    "setup": "def mean(xs):\n    return add_up(xs) / len(xs)",
    "module": "def mean(xs):\n    return tools.summed(xs) / len(xs)",
    "own_loop": f"def own(xs):\n{LOOP}\n\ndef mean(xs):\n    return own(xs) / len(xs)",
}
SCORES = {"example": 1, "setup": 1, "module": 1, "own_loop": 0}


def write_lesson(root):
    write_course(
        root,
        SOLUTION,
        CHECK.format(mark='points(1, exercise="mean")'),
        lesson=LESSON,
        visible=CHECK.format(mark='visible("mean")'),
        public={"tools.py": f"def summed(xs):\n{LOOP}\n", "rules.toml": "mean.max_loop_depth = 0"},
    )


def hand_in(root, student, answer):
    work = notebook(root, {"mean": answer}, assignment=ID)
    folder = place(root, student, work, name=f"{ID}.ipynb", assignment=ID)
    shutil.copy(root / "grading/release" / ID / "tools.py", folder)


def edit_helpers(root):
    for name in ("lesson.md", "tools.py"):
        edit(root / "assignments" / ID / name, "result += x", "result = result + x")


def scores(root, *options):
    return {id: each["score"] for id, each in grade(root, *options, assignment=ID)[0].items()}


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    write_lesson(root)
    run(root, "build", ID)
    for student, answer in ANSWERS.items():
        hand_in(root, student, answer)
    return root


@pytest.fixture
def root(first_release, tmp_path):
    return shutil.copytree(first_release, tmp_path / "course")


def test_an_untouched_helper_stays_the_courses_after_the_author_edits_it(root):
    edit_helpers(root)
    run(root, "build", ID)
    assert scores(root) == SCORES


@pytest.mark.slow
@pytest.mark.parametrize("release", ["first", "second"])
def test_the_students_check_agrees_beside_either_release(root, tmp_path, release):
    folder = shutil.copytree(root / "grading/release" / ID, tmp_path / "own")
    edit_helpers(root)
    run(root, "build", ID)
    if release == "second":
        shutil.copytree(root / "grading/release" / ID, folder, dirs_exist_ok=True)
    for student in ("example", "own_loop"):
        work = shutil.copy(root / "grading/submitted" / student / ID / f"{ID}.ipynb", folder)
        program(folder, "autograder", "check", work, code=1 - SCORES[student])
        cells = parse((folder / f"{ID}.ipynb").read_bytes(), "work.ipynb", student).code
        (folder / "work.py").write_text("\n".join(each.source for each in cells))
        assert ("without loops" in program(folder, "python", "work.py")) == (not SCORES[student])


def test_a_release_folder_with_no_record_counts_as_a_release(root):
    shutil.rmtree(root / "grading/releases")
    edit_helpers(root)
    edit(root / "assignments" / ID / "lesson.md", "def mean(xs)", "def mean(values)")
    given = Given.of(load_lesson(load_course(root), ID))
    work = parse(notebook(root, {}, assignment=ID), "work.ipynb", "simulated")
    (stub,) = (each for each in plan_cells(work, given) if each.origin is Origin.STUDENT)
    assert set(fingerprints(stub.source)) <= set(stub.stubs)


@pytest.mark.slow
def test_a_helper_that_became_an_exercise_is_the_students_own_and_is_not_shipped(root):
    lesson = root / "assignments" / ID / "lesson.md"
    stub = "def total(xs):\n    raise NotImplementedError()"
    edit(lesson, cell(EXAMPLE), cell(stub) + cell('check("total")'))
    (root / "reference" / ID / "solution.py").write_text(f"{SOLUTION}\n{EXAMPLE}")
    for path, mark in (
        (root / "reference" / ID / "test_hidden.py", 'points(2, exercise="total")'),
        (root / "assignments" / ID / "test_visible.py", 'visible("total")'),
    ):
        check = f"@{mark}\ndef test_total(student):\n    assert student.total([1, 2]) == 3\n"
        path.write_text(f"{path.read_text()}\n{check}")
    run(root, "build", ID)
    assert EXAMPLE.encode() not in (root / "grading/release" / ID / "hints.dat").read_bytes()
    work = notebook(root, {"total": EXAMPLE, "mean": SOLUTION}, assignment=ID)
    place(root, "later", work, name=f"{ID}.ipynb", assignment=ID)
    assert scores(root)["later"] == 3
    (root / "assignments" / ID / "rules.toml").write_text("total.max_loop_depth = 0")
    assert scores(root)["later"] == 1


@pytest.mark.slow
def test_gradescope_knows_the_releases(root, tmp_path):
    edit_helpers(root)
    run(root, "gradescope", ID, "--output", tmp_path / "bundle.zip")
    zipfile.ZipFile(tmp_path / "bundle.zip").extractall(tmp_path / "autograder/source")
    (release,) = job_in(tmp_path / "autograder").assignment.releases
    assert release.examples == (EXAMPLE,)


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1,", "Restore it from a backup"), (json.dumps({"format_version": 2}), "newer autograder")],
)
def test_a_record_that_cannot_be_read_stops_grading(root, content, message):
    (root / "grading/releases" / f"{ID}.json").write_text(content)
    assert message in run(root, "grade", ID, code=1)


HALF = "def part(x):\n    return x / 2"
THIRD = "def part(x):\n    return x / 3"
RENAMED = "def half(x):\n    return x / 2"
WIDER = "def part(x, n):\n    return x / n"


def write_helper(root, home, helper, divisor):
    """Write an assignment whose right answer is `part(x) + 1`, with a helper in this home."""
    name = helper.removeprefix("def ").partition("(")[0]
    setup = {"setup": helper, "module": f"from tools import {name}"}.get(home, "")
    example = helper if home == "example" else "1 + 1"
    lesson = cell(f"import math\n{setup}", 'tags=["setup"]') + cell(example)
    lesson += cell("def next_up(x):\n    raise NotImplementedError()") + cell('check("next_up")')
    check = "@{}\ndef test_it(student):\n    assert student.next_up(6) == {}\n"
    write_course(
        root,
        f"def next_up(x):\n    return x / {divisor} + 1",
        check.format('points(1, exercise="next_up")', 6 / divisor + 1),
        lesson=lesson,
        visible=check.format('visible("next_up")', 6 / divisor + 1),
        public={"tools.py": helper if home == "module" else ""},
    )


@pytest.mark.slow
@pytest.mark.parametrize("home", ["setup", "example", "module"])
def test_a_right_answer_stays_right_whatever_becomes_of_its_helper(tmp_path, home):
    write_helper(tmp_path, home, HALF, 2)
    run(tmp_path, "build", ID)
    for student, added in (("right", 1), ("wrong", 2)):
        answer = f"def next_up(x):\n    return part(x) + {added}"
        work = notebook(tmp_path, {"next_up": answer}, assignment=ID)
        folder = place(tmp_path, student, work, name=f"{ID}.ipynb", assignment=ID)
        shutil.copy(tmp_path / "grading/release" / ID / "tools.py", folder)
    for helper, divisor in ((THIRD, 3), (RENAMED, 2), (WIDER, 2)):
        write_helper(tmp_path, home, helper, divisor)
        assert scores(tmp_path) == {"right": 1, "wrong": 0}, helper
