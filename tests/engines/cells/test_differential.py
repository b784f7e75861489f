"""Every cell gets the grade that stock nbgrader gives it."""

import json
import shutil
from types import SimpleNamespace

import pytest
from nbgrader.nbgraderformat import reads

from tests.engines.cells import handed_in, stripped, survey
from tests.engines.cells.courses import (
    EXAMPLES,
    grade_with_ours,
    id_of,
    make_course,
    write_notebook,
)
from tests.engines.cells.differential import (
    grades_of_ours,
    grades_of_stock,
    run_stock,
    simulate_class,
)

pytestmark = pytest.mark.slow


def graded_by_both(root, assignment, turns=100):
    simulate_class(root, assignment, turns)
    results, warnings = grade_with_ours(root, assignment)
    run_stock(root, "autograde", assignment)
    stock = grades_of_stock(root, assignment)
    return SimpleNamespace(root=root, results=results, warnings=warnings, stock=stock)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    root = tmp_path_factory.mktemp("survey")
    return graded_by_both(make_course(root, survey.NOTEBOOKS, survey.FILES, survey.CONFIG), "ps")


def test_the_survey_gets_stocks_grades(surveyed):
    assert grades_of_ours(surveyed.results) == surveyed.stock
    assert {score for score, _ in surveyed.stock.values()} == {None, 0, 0.5, 1, 2, 2.5}
    solved = surveyed.results["solved"]
    assert (solved.score, solved.for_staff, surveyed.warnings) == (solved.max_score, (), [])


def shown(content):
    """What each cell of a notebook holds and shows, less the wording of errors and warnings."""

    def brief(output):
        if output.output_type == "stream":
            return output.text if output.name == "stdout" else "stderr"
        return output.get("ename") or (sorted(output.data), output.data["text/plain"][:12])

    cells = reads(content, 4).cells  # which also validates nbgrader's metadata
    return [(id_of(c), c.source, [brief(each) for each in c.get("outputs", ())]) for c in cells]


@pytest.mark.parametrize("student", ["solved", "untouched"])
def test_the_executed_notebook_shows_what_stocks_shows(surveyed, student):
    stock = (surveyed.root / "autograded" / student / "ps/first.ipynb").read_text()
    assert shown(surveyed.results[student].outputs["first.ipynb"].decode()) == shown(stock)


def test_the_ta_is_told_where_stocks_rule_misleads(surveyed):
    doubts = "\n".join(surveyed.results["mutant-1-0"].for_staff)
    assert "second/warns passes, but scores 0" in doubts
    for name, value in [("value_2", "np.float64(0.5)"), ("value_3", "False"), ("value_6", "nan")]:
        assert f"second/{name} ends in {value}, which by nbgrader's rule earns all" in doubts
    assert "second/ignored" not in doubts


def scores_of_stock(root):
    run_stock(root, "generate_assignment", "ps")
    run_stock(root, "autograde", "ps")
    return scores_in_tests(grades_of_stock(root, "ps"))


def scores_in_tests(grades):
    return {key: score for key, (score, _) in grades.items() if key[2].startswith("test")}


def test_files_get_the_grades_that_stock_gives_them_under_their_own_names(tmp_path):
    work = handed_in.CLASS
    ours = handed_in.course_with(tmp_path / "ours", {name: work[name].files for name in work})
    meant = {name: each.meant or each.files for name, each in work.items()}
    stock = scores_of_stock(handed_in.course_with(tmp_path / "stock", meant))
    assert scores_in_tests(grades_of_ours(grade_with_ours(ours)[0])) == stock
    assert set(stock.values()) == {0, 1}


def test_a_stripped_notebook_gets_the_grades_that_stock_gives_its_answers(tmp_path):
    ours, stock = (make_course(tmp_path / name, {"p": stripped.SOURCE}) for name in "ab")
    write_notebook(stock / "submitted/ada/ps/p.ipynb", stripped.SOURCE)
    for student, cells in stripped.RIGHT.items():
        write_notebook(ours / "submitted" / student / "ps/p.ipynb", stripped.as_cells(cells))
    expected = {
        (student, *key[1:]): score
        for key, score in scores_of_stock(stock).items()
        for student in stripped.RIGHT
    }
    assert scores_in_tests(grades_of_ours(grade_with_ours(ours)[0])) == expected
    assert set(expected.values()) == {1}


@pytest.mark.parametrize(("assignment", "turns"), [("ps1", 100), ("ps1_autotest", 1)])
def test_nbgraders_own_examples_get_stocks_grades(tmp_path, assignment, turns):
    shutil.copytree(EXAMPLES / "source" / assignment, tmp_path / "source" / assignment)
    shutil.copy(EXAMPLES / "source/header.ipynb", tmp_path / "source")
    shutil.copy(EXAMPLES / "autotests.yml", tmp_path)
    if assignment == "ps1":
        shutil.copytree(EXAMPLES / "submitted", tmp_path / "submitted")
    else:  # it differs from that of ps1 in no test cell
        (tmp_path / "source" / assignment / "problem2.ipynb").unlink()
    header = "c.IncludeHeaderFooter.header = 'source/header.ipynb'"
    both = graded_by_both(make_course(tmp_path, {}, config=header), assignment, turns)
    assert grades_of_ours(both.results) == both.stock
    assert both.results["solved"].score == both.results["solved"].max_score > 0
    assert json.loads(both.results["solved"].outputs["problem1.ipynb"])["cells"]
