"""A student's files are found under any name, and none of the solution's takes their place."""

import pytest

from autograder.submission.loading import read_work
from tests.engines.cells.courses import cell, grade_with_ours, job_of
from tests.engines.cells.handed_in import (
    CLASS,
    RIGHT,
    SOLVED,
    TESTS,
    WRONG,
    Work,
    course_with,
    with_g,
)

PRYING = "import glob; print([open(name).read() for name in glob.glob('*.*')])"
MORE = {
    "prying": Work(
        {"b_use.ipynb": with_g(PRYING)},
        (0, 0, 0, 1),
        ("a_lib.ipynb was not handed in. It scores 0.", "shapes.py was not handed in."),
    ),
    "helper_notebook": Work(
        SOLVED
        | {"b_use.ipynb": with_g("get_ipython().run_line_magic('run', 'mine.ipynb')")}
        | {"mine-1.ipynb": [cell("g = lambda x: 2 * x + 1")]},
        doubts=("Graded mine-1.ipynb as mine.ipynb.",),
    ),
    "both_copies": Work(
        SOLVED | {"shapes-1.py": WRONG}, doubts=("Graded shapes.py, and not shapes-1.py.",)
    ),
}
WORK = CLASS | MORE


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = {student: work.files for student, work in WORK.items()}
    results, warnings = grade_with_ours(course_with(tmp_path_factory.mktemp("files"), files))
    assert warnings == []
    return results


def assert_graded_as_meant(result, work):
    scores = {each.grade_id: each.score for each in result.cells}
    assert tuple(scores[name] for name in TESTS) == work.scores
    assert sorted(result.doubts) == sorted(work.doubts)


@pytest.mark.parametrize("student", WORK)
def test_work_is_graded_as_it_was_meant(results, student):
    assert_graded_as_meant(results[student], WORK[student])


def test_the_student_is_told_of_a_missing_module(results):
    assert "shapes.py was not handed in." in results["module_missing"].notes


def test_the_working_folder_holds_no_solution_and_no_marking_scheme(results):
    printed = results["prying"].outputs["b_use.ipynb"].decode().partition('"stdout"')[2]
    printed = printed.partition('"id": "cell-3"')[0]
    assert "Be neat." in printed
    assert not any(secret in printed for secret in ("SECRET", "2 * x", "f(x) + 1", "s * s"))


def test_one_notebook_is_read_with_the_module_beside_it(tmp_path):
    assignment = job_of(course_with(tmp_path, {"ada": SOLVED})).assignment
    submission = read_work(tmp_path / "submitted/ada/ps/b_use.ipynb", "ada", assignment)
    assert submission.files == {"shapes.py": RIGHT.encode()}


@pytest.mark.slow
def test_a_real_kernel_finds_the_same_files(tmp_path):
    students = ("all_renamed", "module_missing")
    course_with(tmp_path, {student: CLASS[student].files for student in students})
    settings = 'from_nbgrader = True\nassignments = {"ps": {"kernel": True}}'
    (tmp_path / "course_config.py").write_text(settings)
    results, warnings = grade_with_ours(tmp_path)
    assert warnings == []
    for student in students:
        assert_graded_as_meant(results[student], CLASS[student])
