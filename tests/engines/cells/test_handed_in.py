"""A student's files are found under any name, and none of the solution's takes their place."""

import pytest

from autograder.assignment.loading import load_assignment, require_supported_settings
from autograder.engines.engine import engine_for
from autograder.errors import UserError
from autograder.settings.course import load_course
from autograder.submission.loading import read_work
from tests.engines.cells.courses import cell, grade_with_ours, job_of, make_course
from tests.engines.cells.handed_in import (
    CLASS,
    IMPORTING,
    NOTEBOOKS,
    RIGHT,
    SOLVED,
    TESTS,
    WRONG,
    Work,
    course_with,
    with_g,
)
from tests.scores import assert_as_recorded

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
    **{
        student: Work(NOTEBOOKS | {name: RIGHT}, doubts=(f"Graded {name} as shapes.py.",))
        for student, name in (
            ("from_a_zip", "code/code/shapes.py"),
            ("capital", "Shapes.py"),
            ("as_text", "shapes.py.txt"),
        )
    },
    "two_folders": Work(
        {"one/a_lib.ipynb": SOLVED["a_lib.ipynb"]}
        | {f"two/{name}": each for name, each in (IMPORTING | {"shapes.py": RIGHT}).items()},
        doubts=(
            "Graded one/a_lib.ipynb as a_lib.ipynb.",
            *(f"Graded two/{name} as {name}." for name in ("b_use.ipynb", "shapes.py", "mine.py")),
        ),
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
    assert sorted(result.for_staff) == sorted(work.doubts)


@pytest.mark.parametrize("student", WORK)
def test_work_is_graded_as_it_was_meant(results, student):
    assert_graded_as_meant(results[student], WORK[student])


def test_scores_change_only_with_the_scoring_version(results):
    scores = {student: [cell.score for cell in each.cells] for student, each in results.items()}
    assert_as_recorded("handed_in_files", scores)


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


def read(root):
    return read_work(root / "submitted/ada/ps", "ada", job_of(root).assignment)


def about_files(submission):
    return [doubt for doubt in (*submission.ta_notes, *submission.unread) if ".ipynb" not in doubt]


IN_PS = {f"ps/{name}": content for name, content in SOLVED.items()}
USING = "b_use.ipynb"


@pytest.mark.parametrize(
    ("files", "expected", "doubts"),
    [
        (
            IN_PS | {"shapes.py": WRONG},
            {"shapes.py": RIGHT},
            ["Graded ps/shapes.py, and not shapes.py."],
        ),
        (IN_PS | {"shapes.py": RIGHT}, {"shapes.py": RIGHT}, []),
        (
            NOTEBOOKS | {"old/shapes.py": WRONG, "shapes (1).py": RIGHT},
            {"shapes.py": RIGHT},
            ["Graded shapes (1).py as shapes.py.", "Graded shapes (1).py, and not old/shapes.py."],
        ),
        (
            SOLVED | {USING: with_g("import mine"), "code/mine.py": "1"},
            {"mine.py": "1"},
            ["Graded code/mine.py as mine.py."],
        ),
        (
            IN_PS | {f"ps/{USING}": with_g("import mine"), "ps/mine.py": "1", "mine.py": "2"},
            {"mine.py": "1"},
            ["Graded ps/mine.py, and not mine.py."],
        ),
        (SOLVED | {USING: with_g("open('data/x.csv')"), "data/x.csv": "1"}, {"x.csv": None}, []),
        (SOLVED | {USING: with_g("import random"), "old/random.py": "1"}, {"random.py": None}, []),
        (
            SOLVED | {USING: with_g("open(d + '/x.csv')"), "p/x.csv": "1", "q/x.csv": "2"},
            {"x.csv": None},
            [],
        ),
    ],
)
def test_which_copy_of_a_needed_file_counts(tmp_path, files, expected, doubts):
    submission = read(course_with(tmp_path, {"ada": files}))
    texts = {name: content.decode() for name, content in submission.files.items()}
    assert {name: texts.get(name) for name in expected} == expected
    assert about_files(submission) == doubts


def with_source_files(root, handed_in, source, listed):
    """The course, with these files in its source, and these in `exclude_overwriting`."""
    course_with(root, {"ada": NOTEBOOKS | handed_in})
    (root / "source/ps/shapes.py").unlink()
    config = f"c.Autograde.exclude_overwriting = { {'ps': listed} }"
    return make_course(root, {}, dict.fromkeys(source, RIGHT), config)


def test_a_module_that_lost_its_folder_counts(tmp_path):
    wanted = ["lib/shapes.py"]
    submission = read(with_source_files(tmp_path, {"shapes.py": WRONG}, wanted, wanted))
    assert submission.files["lib/shapes.py"] == WRONG.encode()
    assert about_files(submission) == ["Graded shapes.py as lib/shapes.py."]


def test_a_copy_of_a_given_file_is_not_said_to_be_graded(tmp_path):
    source = ["shapes.py", "lib/shapes.py"]
    submission = read(with_source_files(tmp_path, {"lib/shapes-1.py": WRONG}, source, source[:1]))
    assert (list(submission.files), about_files(submission)) == (["lib/shapes-1.py"], [])


def test_a_file_that_is_listed_without_its_folder_is_refused(tmp_path):
    course = load_course(with_source_files(tmp_path, {}, ["lib/shapes.py"], ["shapes.py"]))
    with pytest.raises(UserError, match=r"lists shapes\.py, .* List lib/shapes\.py there"):
        require_supported_settings(course, load_assignment(course, "ps"))
    with pytest.raises(UserError, match=r"lists shapes\.py"):
        engine_for(job_of(tmp_path)).prepare()  # as for `score`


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
