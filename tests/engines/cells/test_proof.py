"""Grading stops, and says how to go on, if the source notebook loses a point through us."""

import pytest

from autograder.engines.cells.source import require_supported
from autograder.errors import UserError
from tests.engines.cells.courses import (
    PYTHON,
    answer,
    cell,
    changed,
    grade_with_ours,
    job_of,
    make_course,
    tested,
    write_notebook,
)

KERNEL = 'from_nbgrader = True\nassignments = {"ps": {"kernel": True}}'


def course_with(root, solution, config=""):
    cells = [answer("n", solution), tested("test_n", "assert n == 1"), tested("other", "0.5")]
    cells[-1]["metadata"]["nbgrader"]["points"] = 0.5
    write_notebook(root / "submitted/ada/ps/a.ipynb", cells)
    write_notebook(root / "submitted/bob/ps/a.ipynb", changed(cells, n="n = 2"))
    return make_course(root, {"a": cells}, config=config)


def scores(root, **options):
    results, warnings = grade_with_ours(root, **options)
    assert warnings == []
    return results["ada"].score, results["bob"].score


@pytest.mark.slow
def test_a_solution_that_needs_a_subprocess_has_two_ways_on(tmp_path):
    course_with(tmp_path, "out = !echo 1\nn = int(out[0])")
    with pytest.raises(UserError, match=r"test_n: cell 1 runs .*`echo 1`.*--unconfined.*kernel"):
        grade_with_ours(tmp_path)
    assert scores(tmp_path, unconfined=True) == (1.5, 0.5)
    (tmp_path / "course_config.py").write_text(KERNEL)
    assert scores(tmp_path) == (1.5, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solution", "says"),
    [
        ("import numpy\nn = numpy.empty(2**31, 'u1').ndim", "cell 1 needs more memory.*memory_mb"),
        ("import no_such_library\nn = 1", "No module named 'no_such_library'.*Install it"),
    ],
    ids=["memory", "library"],
)
def test_the_cause_is_named(tmp_path, solution, says):
    with pytest.raises(UserError, match=f"Nothing was graded.*a.ipynb.*test_n.*{says}"):
        grade_with_ours(course_with(tmp_path, solution))


@pytest.mark.slow
def test_a_solution_that_fails_under_stock_too_is_only_warned_of(tmp_path):
    results, (warning,) = grade_with_ours(course_with(tmp_path, "n = 3"))
    assert warning.startswith("The source notebook itself earns 0 of 1 in test_n")
    assert results["ada"].score == 0.5


@pytest.mark.slow
def test_the_kernel_that_checks_a_lost_point_finds_the_other_notebooks(tmp_path):
    needs_a_shell = "out = !echo 1\nassert out == ['1'] and open('a.ipynb').read()"
    make_course(tmp_path, {"a": [answer("n", "n = 1")], "b": [tested("test_n", needs_a_shell)]})
    with pytest.raises(UserError, match="runs the shell command"):
        grade_with_ours(tmp_path)


def test_another_language_is_refused_by_name(tmp_path):
    make_course(tmp_path, {})
    write_notebook(tmp_path / "source/ps/a.ipynb", [cell("1")], PYTHON | {"language": "R"})
    with pytest.raises(UserError, match=r'a\.ipynb is in R.*"kernel": True'):
        require_supported(job_of(tmp_path).assignment)


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        ([tested("t", "1"), tested("t", "2")], "two cells have the id t"),
        ([answer("a", "### BEGIN SOLUTION\n1")], "a: BEGIN SOLUTION has no END SOLUTION"),
        ([tested("t", "1", "many")], "t: could not convert"),
        ("nothing", "cannot be read as a notebook"),
    ],
)
def test_a_faulty_source_is_explained(tmp_path, cells, says):
    with pytest.raises(UserError, match=rf"a\.ipynb.*{says}"):
        job_of(make_course(tmp_path, {"a": cells}))


def test_results_go_stale_with_the_tests_but_not_with_the_prose(tmp_path):
    def fingerprint(text="Why?", test="assert n", data="1"):
        cells = [cell(text, kind="markdown"), tested("t", test)]
        return job_of(make_course(tmp_path, {"a": cells}, {"data.csv": data})).provenance.checks

    assert fingerprint() == fingerprint(text="How?")
    assert len({fingerprint(), fingerprint(test="assert m"), fingerprint(data="2")}) == 3
