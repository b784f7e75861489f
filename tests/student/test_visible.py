"""check() in a student's own process."""

import doctest
import runpy

import numpy as np
import pytest

from autograder import check
from tests.diagnosis.shipped import solution_of
from tests.support import HW, RIGHT, ROOT, WRONG, run


@pytest.fixture
def checked(released_course, monkeypatch, capsys):
    monkeypatch.chdir(released_course / "grading/release" / HW)

    def of(answers, exercise):
        exec("\n".join([*answers.values(), f"check({exercise!r})"]), {"np": np, "check": check})
        return "".join(capsys.readouterr())

    return of


def test_it_passes_a_right_answer_and_says_that_hidden_checks_follow(checked):
    assert checked(RIGHT, "penalty").split("\n")[:2] == [
        "penalty: passes",
        "These are the visible checks. After you submit, hidden checks follow.",
    ]


def test_it_gives_the_named_hint(checked):
    assert "Yours lacks the 2" in checked(WRONG, "penalty_gradient")


def test_it_does_not_blame_a_right_gradient_for_a_wrong_loss(checked):
    halved = RIGHT | {"penalty": "def penalty(w, s):\n    return s * (w @ w) / 2"}
    assert "This needs your penalty" in checked(halved, "penalty_gradient")


def test_a_loss_too_coarse_to_measure_costs_its_gradient_nothing(checked):
    coarse = {"penalty": "def penalty(w, s):\n    return np.float32(s * (w @ w))"}
    assert "penalty_gradient: passes" in checked(RIGHT | coarse, "penalty_gradient")
    assert "Yours lacks the 2" in checked(WRONG | coarse, "penalty_gradient")


def test_a_stub_is_called_a_stub_whatever_it_builds_on(checked):
    stubs = {name: f"def {name}(w, s):\n    raise NotImplementedError()" for name in RIGHT}
    assert "Your penalty_gradient still raises" in checked(stubs, "penalty_gradient")


def test_an_unknown_name_or_a_missing_file_gets_a_plain_message(checked, monkeypatch, tmp_path):
    assert "There are: penalty, penalty_gradient." in checked(RIGHT, "penalti")
    monkeypatch.chdir(tmp_path)
    assert "There is no test_visible.py" in checked(RIGHT, "penalty")


def test_checking_a_file_that_is_no_notebook_says_so(course):
    (path := course / "work.ipynb").write_text("{")
    assert "cut short" in run(course, "check", path, code=1)


def test_the_example_in_its_docstring_runs(released_course, monkeypatch):
    monkeypatch.chdir(released_course / "grading/release" / HW)
    (example,) = doctest.DocTestFinder().find(check, globs={"check": check})
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_a_helper_that_changes_its_argument_is_blamed_and_its_caller_is_not(check_in):
    folder = ROOT / "assignments/linear_classifiers"
    in_place = solution_of("linear_classifiers").replace("w = w - lr * rows", "w -= lr * rows")
    assert "Your fit_logistic changes its arguments" in check_in(
        folder, in_place, "one_against_rest"
    )
    also_wrong = in_place.replace("np.equal(", "np.not_equal(")
    assert "fit_logistic" not in check_in(folder, also_wrong, "one_against_rest")


def test_a_class_that_is_still_a_stub_is_called_one(check_in):
    stub = "class Adam:\n    def __init__(self, *settings):\n        raise NotImplementedError()"
    assert check_in(ROOT / "assignments/neural_networks", stub, "Adam").startswith(
        "Adam: still to do"
    )


def test_a_rule_on_code_is_checked_and_is_not_blamed_for_a_later_mistake(course, capsys):
    folder = course / "grading/release" / HW
    (folder / "rules.toml").write_text("[penalty]\nmax_loop_depth = 0")
    looping = "def penalty(w, s):\n    return s * sum(each * each for each in w)"
    checks = "check('penalty')\ncheck('penalty_gradient')"
    script = folder / "mine.py"
    script.write_text(f"{looping}\n{WRONG['penalty_gradient']}\n{checks}")
    runpy.run_path(str(script), {"check": check})
    output = " ".join(capsys.readouterr().out.split())
    assert "earns points only without loops" in output
    assert "Yours lacks the 2" in output


def test_the_exercise_may_be_given_without_its_quotes(released_course, monkeypatch, capsys):
    monkeypatch.chdir(released_course / "grading/release" / HW)
    exec(f"{RIGHT['penalty']}\ncheck(penalty)\ncheck(np.ones(2))", {"np": np, "check": check})
    output, errors = capsys.readouterr()
    assert output.startswith("penalty: passes")
    assert errors.startswith("There is no exercise")


def test_ctrl_c_ends_a_check(checked):
    interrupted = "def penalty_gradient(w, s):\n    __import__('signal').raise_signal(2)"
    with pytest.raises(KeyboardInterrupt):
        checked(RIGHT | {"penalty_gradient": interrupted}, "penalty_gradient")
