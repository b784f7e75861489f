"""Exercises that are variables: numbers, tables, fitted models and multiple choice."""

import random

import nbformat
import numpy as np
import pytest

from autograder.audit.contents import prove_contents_count
from autograder.engines.checks.hints import read_hints, record_hints, visible_suite
from autograder.errors import UserError
from autograder.runtime.calls import Call, in_process, recording_key
from autograder.runtime.invoke import Functions
from autograder.submission.model import parse
from autograder.suite.reference import load_reference
from autograder.workflow.simulated import AnswerBank
from tests.engines.checks.workshop import assess, cell, graded, pool_for, suite_of, write_course
from tests.support import program

SETUP = "import numpy as np\nimport pandas as pd\n\ndata = np.array([1.0, 2.0, 4.0, 9.0])"
LESSON = "".join(
    [
        cell(SETUP, 'tags=["setup"]'),
        cell("def spread(x):\n    raise NotImplementedError()") + cell('check("spread")'),
        cell("centre = ...  # the mean of the data") + cell('check("centre")'),
        cell("scaled = ...") + cell('check("scaled")'),
        cell("table = ...") + cell('check("table")'),
        cell("model = ...") + cell('check("model")'),
        cell("def shifted(x):\n    raise NotImplementedError()") + cell('check("shifted")'),
        cell("robust = ...", 'options=["mean", "median", "range"]') + cell('check("robust")'),
        cell("unchecked = ..."),
    ]
)
SOLUTION = f"""{SETUP}


def spread(x):
    return np.std(x)


centre = data.mean()
scaled = (data - centre) / spread(data)
table = pd.DataFrame({{"raw": data}})
table["scaled"] = scaled


class Line:
    def fit(self, y):
        self.slope = np.polyfit(np.arange(len(y)), y, 1)[0]

    def predict(self, x):
        return self.slope * x


model = Line()
model.fit(data)


def shifted(x):
    return x - centre


robust = "median"
"""
HIDDEN = """
x = np.array([1.0, -2.0, 3.5])


@points(1, exercise=["spread", "shifted"])
def test_function(student, reference, exercise):
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(x,))


@points(1, exercise=["centre", "scaled", "table", "robust"])
def test_value(student, reference, exercise):
    assert_matches(getattr(student, exercise), getattr(reference, exercise))


@points(1, exercise="model")
def test_model(student, reference):
    assert_matches(student.model.predict, reference.model.predict, at=(x,))
    assert_matches(student.model.slope, reference.model.slope)
"""
VISIBLE = """
@visible(["spread", "shifted"])
def test_zeros(student, exercise):
    getattr(student, exercise)(np.zeros(2))


@visible("centre")
def test_centre(student):
    assert 1 < student.centre < 9


@visible(["scaled", "table"])
def test_rows(student, exercise):
    assert len(getattr(student, exercise)) == 4


@visible("model")
def test_model(student):
    assert student.model.slope > 0
"""
TELLING = """
@visible("robust")
def test_choice(student):
    assert student.robust == "median"
"""
MISTAKES = """
from solution import data


@mistake("centre", "That is the median.")
def median_for_mean():
    return np.median(data)


@mistake("robust", "One outlier moves the mean without bound.")
def chose_mean():
    return "mean"


@mistake("robust", "The range is made of the outliers.")
def chose_range():
    return "range"
"""


def course(root, **changes):
    files = {"lesson": LESSON, "visible": VISIBLE, "mistakes": MISTAKES, "solution": SOLUTION}
    return write_course(root, hidden=HIDDEN, **files | changes)


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return course(tmp_path_factory.mktemp("variables"))


@pytest.fixture(scope="module")
def result_of(assignment):
    suite = suite_of(assignment)
    return lambda exercise, code="": assess(suite, exercise, f"{SOLUTION}\n{code}")


@pytest.fixture(scope="module")
def hints(assignment):
    path = assignment.root / "hints.dat"
    path.write_bytes(record_hints(assignment, load_reference(assignment.secret)))
    return read_hints(path)


@pytest.fixture(scope="module")
def checked(assignment, hints):
    suite = visible_suite(assignment.public / "test_visible.py", hints, {})

    def checked(exercise, code):
        exec(f"{SOLUTION}\n{code}", namespace := {})
        return suite.assess(exercise, in_process(Functions(namespace)))

    return checked


def test_only_a_blank_with_a_check_is_an_exercise(assignment):
    assert assignment.variables == ["centre", "scaled", "table", "model", "robust"]


def test_the_solution_and_the_code_cut_from_it_earn_everything(assignment, result_of):
    answers = AnswerBank.of(assignment).draw(random.Random(0), mistakes=0)
    suite = suite_of(assignment)
    for name in assignment.exercises:
        assert result_of(name).passed
        assert assess(suite, name, "\n".join([SETUP, *answers.values()])).passed


@pytest.mark.parametrize(
    ("exercise", "code", "mistake"),
    [
        ("centre", "centre = 3.0", "median_for_mean"),
        ("centre", "centre = ...", "not_implemented"),
        ("centre", "del centre", "missing"),
        ("scaled", "scaled = -scaled", "sign"),
        ("robust", "robust = 'mean'", "chose_mean"),
        ("robust", "robust = ' Range'", "chose_range"),
        ("robust", "robust = 'mode'", "no_option"),
        ("robust", "robust = ['median', 'mean']", "no_option"),
    ],
)
def test_a_wrong_variable_is_told_why(result_of, exercise, code, mistake):
    result = result_of(exercise, code)
    assert (result.score, result.mistake) == (0, mistake)


@pytest.mark.parametrize(
    ("exercise", "code"),
    [
        ("centre", "centre = None"),
        ("centre", "centre = '4.0'"),
        ("centre", "centre = lambda: 4.0"),
        ("table", "table.columns = ['scaled', 'raw']"),
        ("model", "model.slope += 1"),
        ("model", "model = Line()"),
        ("model", "model = 2.6"),
    ],
)
def test_no_other_value_passes(result_of, exercise, code):
    assert result_of(exercise, code).score == 0


def test_an_option_counts_in_any_case(result_of):
    assert result_of("robust", "robust = 'Median '").passed


def test_check_accepts_every_option_and_nothing_else(checked):
    results = {checked("robust", f"robust = {each!r}") for each in ("mean", "median", "range")}
    assert [each.passed for each in results] == [True]
    assert "one of 'mean', 'median' or 'range'" in checked("robust", "robust = 'mode'").message


def test_check_reads_variables(checked):
    assert checked("model", "").passed
    assert checked("centre", "centre = 3.0").passed
    assert not checked("centre", "centre = 30.0").passed


def test_the_release_records_nothing_of_a_variable(hints):
    for name in hints.variables:
        assert recording_key(Call().then(name, None, {}, None)) not in hints.expected
    assert recording_key(Call().then("spread", [np.zeros(2)], {}, None)) in hints.expected
    assert not hints.mistakes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mistakes": MISTAKES.replace('"range"', '"mean"')}, "'range' of robust has no hint"),
        ({"solution": SOLUTION + "robust = 'mode'"}, "robust must be one of"),
        ({"solution": SOLUTION + "del centre"}, "centre is missing"),
        ({"lesson": LESSON.replace('"median", "range"', '"Mean"')}, "two or more different"),
        (
            {"lesson": LESSON.replace("scaled = ...", "scaled = ...\ntable = ...")},
            "cell of its own",
        ),
        ({"visible": VISIBLE + TELLING}, "could give the answer away"),
    ],
)
def test_an_authors_mistake_is_refused(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        assignment = course(tmp_path, **changes)
        record_hints(assignment, load_reference(assignment.secret))


@pytest.mark.slow
def test_a_wrong_earlier_answer_costs_once(assignment):
    def failed(old, new):
        assert old in SOLUTION
        result = graded(pool, SOLUTION.replace(old, new))
        return {name: each for name, each in result.exercises.items() if not each.passed}, result

    with pool_for(assignment) as pool:
        wrong, result = failed("centre = data.mean()", "centre = np.median(data)")
        assert list(wrong) == ["centre"]
        assert result.exercises["table"].helpers == ("centre",)
        assert list(failed("np.std(x)", "np.var(x)")[0]) == ["spread"]
        assert list(failed("np.std(x)", "__import__('os')._exit(1)")[0]) == ["spread"]
        assert list(failed("centre = data.mean()", "centre = ...")[0]) == ["centre"]
        wrong, _ = failed("data.mean()\nscaled = (data - centre)", "0\nscaled = (centre - data)")
        assert (list(wrong), wrong["scaled"].mistake) == (["centre", "scaled"], "sign")


def one_variable(root, solution, hidden):
    lesson = cell(SETUP, 'tags=["setup"]') + cell("v = ...") + cell('check("v")')
    check = f'@points(1, exercise="v")\ndef test_it(student, reference):\n    {hidden}'
    visible = '@visible("v")\ndef test_it(student):\n    assert np.size(student.v) < 3'
    return write_course(root, f"{SETUP}\nv = {solution}", check, lesson=lesson, visible=visible)


TABLE = "pd.DataFrame({'n': [3, 1, 2]}, index=list('abc'))"


@pytest.mark.parametrize(
    ("solution", "options", "right", "wrong"),
    [
        (TABLE, "up_to='row order'", f"{TABLE}.sort_values('n')", f"{TABLE}.set_axis(list('cba'))"),
        (TABLE, "", TABLE, f"{TABLE}.sort_values('n')"),
        (TABLE, "", TABLE, f"{TABLE}.set_axis(list('xyz'))"),
        ("[[1, 2], [3]]", "up_to='row order'", "[[3], [1, 2]]", "[[1], [2, 3]]"),
        ("data", "exact_shape=True", "data.copy()", "data[:, None]"),
        ("2.5", "exact_shape=True", "5 / 2", "np.array([2.5])"),
    ],
)
def test_a_variable_is_compared_as_a_result_is(tmp_path, solution, options, right, wrong):
    hidden = f"assert_matches(student.v, reference.v, {options})"
    suite = suite_of(one_variable(tmp_path, solution, hidden))
    scores = [assess(suite, "v", f"{SETUP}\nv = {each}").score for each in (right, wrong)]
    assert scores == [1, 0]


def test_what_a_check_changes_in_a_variable_stays_changed(tmp_path):
    hidden = "(v := student.v).sort(); assert_matches(v, reference.v, exact_shape=True)"
    suite = suite_of(one_variable(tmp_path, "data", hidden))
    assert assess(suite, "v", f"{SETUP}\nv = data[::-1]").passed


def test_one_wrong_number_is_told_why(tmp_path):
    suite = suite_of(one_variable(tmp_path, "3 / 7", "assert_matches(student.v, reference.v)"))
    answers = {"0.43": "rounded", "300 / 7": "percentage", "-3 / 7": "sign", "0": None, "0.5": None}
    assert {each: assess(suite, "v", f"v = {each}").mistake for each in answers} == answers


def test_the_audit_does_not_take_a_relabelling_for_other_contents(tmp_path):
    hidden = "assert_matches(student.v, reference.v, up_to='relabelling')"
    assignment = one_variable(tmp_path, "np.array([0, 0, 1, 2, 1])", hidden)
    with pool_for(assignment) as pool:
        assert not pool.run(prove_contents_count, []).problems


def notebook_of(*sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells)).encode()


@pytest.mark.slow
def test_a_variable_counts_as_it_was_checked_or_as_it_ends(tmp_path):
    assignment = one_variable(tmp_path, "[1, 2]", "assert_matches(student.v, reference.v)")

    def result_of(first, later):
        work = notebook_of(first, 'check("v")', later)
        return pool.grade(parse(work, "work.ipynb", "simulated")).exercises["v"]

    with pool_for(assignment) as pool:
        assert result_of("v = [1, 2]", "v.append(3)").passed
        assert result_of("v = [1, 2]", "v = 'something else'").passed
        assert result_of("v = [0, 0]", "v = [1, 2]").passed
        assert not result_of("v = [0, 0]", "v.append(3)").passed
        assert "(`v = one`) with NameError" in result_of("v = one", "").message

    folder = assignment.public
    (folder / "hints.dat").write_bytes(record_hints(assignment, load_reference(assignment.secret)))
    (folder / "work.ipynb").write_bytes(notebook_of("v = [1, 2]", 'check("v")', "v.append(3)"))
    assert "passes" in program(folder, "autograder", "check", "work.ipynb")


RIGHT_CELLS = {
    "spread": "def spread(x):\n    return np.std(x)",
    "centre": "centre = data.mean()",
    "scaled": "scaled = (data - centre) / spread(data)",
    "table": "table = pd.DataFrame({'raw': data, 'scaled': scaled})",
    "model": SOLUTION[SOLUTION.index("class Line") : SOLUTION.index("def shifted")],
    "shifted": "def shifted(x):\n    return x - centre",
    "robust": "robust = 'median'",
}
SPOILS_CENTRE = f"centre = centre + 1\n{RIGHT_CELLS['scaled']}"
ADDS_TO_SCALED = (
    "scaled = {'s': scaled}\ntable = pd.DataFrame({'raw': data, 'scaled': scaled['s']})"
)


@pytest.fixture(scope="module")
def pool(assignment):
    with pool_for(assignment) as pool:
        yield pool


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ({}, []),
        ({"scaled": SPOILS_CENTRE}, ["scaled"]),
        ({"centre": "centre = 0", "scaled": SPOILS_CENTRE}, ["centre", "scaled"]),
        ({"table": ADDS_TO_SCALED}, []),
        ({"scaled": "scaled = data", "table": ADDS_TO_SCALED}, ["scaled"]),
        ({"robust": "robust = 'median'\nspread = spread(data)"}, []),
        ({"robust": "robust = 'median'\nfrom numpy import var as spread"}, []),
        ({"scaled": f"from numpy import var as spread\n{RIGHT_CELLS['scaled']}"}, ["scaled"]),
    ],
)
def test_a_later_change_to_an_answer_belongs_to_the_exercise_that_made_it(pool, changes, lost):
    cells = [(source, f'check("{name}")') for name, source in (RIGHT_CELLS | changes).items()]
    work = notebook_of(*(source for pair in cells for source in pair))
    results = pool.grade(parse(work, "work.ipynb", "simulated")).exercises
    assert [name for name, each in results.items() if not each.passed] == lost


@pytest.mark.slow
def test_a_variable_that_rests_on_a_wrong_model_keeps_its_point(tmp_path):
    lesson = LESSON + cell("guess = ...") + cell('check("guess")')
    solution = f"{SOLUTION}guess = model.predict(2.0)"
    hidden = HIDDEN.replace('"table", "robust"', '"table", "robust", "guess"')
    assignment = write_course(tmp_path, solution, hidden, lesson=lesson, mistakes=MISTAKES)
    with pool_for(assignment) as pool:
        result = graded(pool, solution.replace("fit(data)", "fit(-data)"))
    lost = [name for name, each in result.exercises.items() if not each.passed]
    assert (lost, result.doubts) == (["model"], ())
