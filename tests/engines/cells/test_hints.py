"""Hints for test cells, with the cells run in this process."""

from dataclasses import replace

import numpy as np
import pytest
from traitlets.config import Config

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook
from autograder.engines.cells import hints as stock_hints
from autograder.engines.cells.hints import HintFinder
from autograder.engines.cells.recording import CallRecorder
from autograder.runtime import replay
from autograder.runtime.outcomes import Stopped
from autograder.settings.stock import StockSettings

SETTINGS = StockSettings.of(Config(), "ps1")
MEAN_SQUARE = "def f(x):\n    return float(np.mean(x**2))"
TWO_ARRAYS = """\
assert np.isclose(f(np.array([1.0, 2, 4])), 7)
assert np.isclose(f(np.array([3.0, 1])), 5)"""
SQUARES = "def f(n):\n    if n < 1:\n        raise ValueError\n    return [i * i for i in range(n)]"


def run(sources, observer, ask=None):
    """Runs cells that are answers and tests by turns. Gives whether each test passed."""
    namespace, passed = {"np": np}, []
    ask = ask or replay.ReplayServer(namespace).serve
    for cell in notebook_of(sources).cells:
        if cell.role is CellRole.TEST:
            observer.before_test(ask, cell)
        try:
            exec(cell.source, namespace)
            works = True
        except Exception:
            works = False
        if cell.role is CellRole.TEST:
            observer.after_test(ask, cell, works)
            passed.append(works)
    observer.at_end(ask)
    return passed


def notebook_of(sources):
    roles = (CellRole.ANSWER, CellRole.TEST)
    cells = [
        SourceCell(roles[n % 2], "code", source, "", f"c{n}", 1, f"c{n}")
        for n, source in enumerate(sources)
    ]
    return SourceNotebook("p", tuple(cells), {})


def observe(solution, test, answer, *later, settings=SETTINGS):
    recorder = CallRecorder(notebook_of([solution, test, *later]))
    assert all(run([solution, test, *later], recorder))
    finder = HintFinder(recorder.usages, settings, notebook_of([solution, test, *later]))
    finder.passed = run([answer, test, *later], finder)
    return finder


def test_a_function_gets_the_diagnosis_and_a_call_to_try():
    (hint,) = observe(MEAN_SQUARE, TWO_ARRAYS, MEAN_SQUARE.replace("mean", "sum")).hints["c1"]
    assert hint.mistake == "sum_for_mean"
    assert (hint.lines, hint.got, hint.expected) == ("f(np.array([3.0, 1.0]))", "10", "5")


def test_one_tested_input_is_enough_with_those_near_it():
    test = "assert f(3.0) == 9"
    (hint,) = observe("def f(x):\n    return x * x", test, "f = lambda x: -x * x").hints["c1"]
    assert "sign" in hint.mistake
    assert hint.lines == "f(3.0)"


def test_one_tested_array_is_enough_to_tell_a_sum_from_a_factor():
    test = "assert f(np.array([1.0, 2, 4])) == 7"
    (hint,) = observe(MEAN_SQUARE, test, MEAN_SQUARE.replace("mean", "sum")).hints["c1"]
    assert hint.mistake == "sum_for_mean"


def test_a_variable_gets_a_hint_that_does_not_give_its_value():
    test = "assert np.allclose(w, [1.5, 2.5, 4, 7])"
    solution = "w = np.array([1.5, 2.5, 4, 7])"
    (hint,) = observe(solution, test, f"{solution} * 2", "w = None", "pass").hints["c1"]
    assert hint.message == "Your w is 2 times what it should be."
    assert hint.expected == hint.lines == ""


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        ("def f(n):\n    print(n)", "nothing_returned"),
        ("def f(n):\n    return [i * i for i in range(n)]", "no_exception"),
        ("def g(n):\n    return 1", "missing"),
    ],
)
def test_other_causes(answer, mistake):
    test = "assert f(2) == [0, 1]\ntry:\n    f(0)\nexcept ValueError:\n    pass\nelse:\n    1 / 0"
    assert observe(SQUARES, test, answer).hints["c1"][0].mistake == mistake


def test_students_with_the_same_wrong_text_share_a_signature():
    def signature(text):
        finder = observe("name = 'ridge'", "assert name == 'ridge'", f"name = {text}")
        return finder.hints["c1"][0].signature

    assert signature("'lasso'") == signature("'las' + 'so'") != signature("'net'")


def test_a_hidden_tests_inputs_stay_hidden_where_the_course_hides_them():
    test = f"### BEGIN HIDDEN TESTS\n{TWO_ARRAYS}\n### END HIDDEN TESTS"
    hiding = replace(SETTINGS, feedback_hides_tests=True)
    summed = MEAN_SQUARE.replace("mean", "sum")
    (hint,) = observe(MEAN_SQUARE, test, summed, settings=hiding).hints["c1"]
    assert (hint.mistake, hint.lines, hint.got, hint.plot) == ("sum_for_mean", "", "", None)
    leaking = "def f(x):\n    raise KeyError(x)"
    assert observe(MEAN_SQUARE, test, leaking, settings=hiding).hints == {}
    assert observe(MEAN_SQUARE, test, summed).hints["c1"][0].lines


@pytest.mark.parametrize("wrong", ["{k.upper(): 7 for k in x}", "dict.fromkeys(x, 8)", "len(x)"])
def test_a_hint_on_a_dict_quotes_no_key_of_a_hidden_test(wrong):
    right, wrong = (f"def f(x):\n    return {each}" for each in ("dict.fromkeys(x, 7)", wrong))
    asserts = "assert f(['owl']) == {'owl': 7}\nassert f(['hen', 'owl']) == {'hen': 7, 'owl': 7}"
    test = f"### BEGIN HIDDEN TESTS\n{asserts}\n### END HIDDEN TESTS"
    hiding = replace(SETTINGS, feedback_hides_tests=True)
    (hint,) = observe(right, test, wrong, settings=hiding).hints["c1"]
    assert not any(secret in hint.message.lower() for secret in ("owl", "hen", "7"))


def test_random_results_are_no_evidence():
    solution = "def f(n):\n    return np.random.default_rng().random(n)"
    finder = observe(solution, "assert len(f(3)) == 3 and f(3).max() < 1", f"{solution} + 1")
    assert (finder.passed, finder.hints) == ([False], {})


def test_a_generator_is_not_used_up_before_the_test_reads_it():
    finder = observe("xs = [1, 2]", "assert list(xs) == [1, 2]", "xs = iter([1, 2])")
    assert finder.passed == [True]


def test_a_hard_coded_answer_is_a_doubt():
    test = "assert f(2) == [0, 1]\nassert f(5) == [0, 1, 4, 9, 16]"
    finder = observe(SQUARES, test, "def f(n):\n    return [0, 1] if n == 2 else [0, 1, 4, 9, 16]")
    assert (finder.passed, finder.hints) == ([True], {})
    assert [each.evidence for each in finder.doubts] == [
        "f passes its tests, but disagrees with the solution on nearby inputs such as f(3), "
        "as a hard-coded answer does."
    ]


@pytest.mark.parametrize(
    ("solution", "test", "answer"),
    [
        (SQUARES, "assert f(2) == [0, 1]", "f = lambda n: (np.arange(n) ** 2).tolist()"),
        ("f = lambda n: [n, 0]", "assert set(f(2)) == {0, 2}", "f = lambda n: [0, n]"),
        (
            "f = lambda p: -p @ np.log(p)",
            "assert f(np.ones(2) / 2) > 0.69",
            "def f(p):\n    assert p.sum() == 1\n    return -p @ np.log(p)",
        ),
    ],
)
def test_another_right_answer_is_not(solution, test, answer):
    finder = observe(solution, test, answer)
    assert (finder.passed, finder.doubts) == ([True], [])


def test_an_answer_that_never_ends_on_a_nearby_input_costs_nothing(monkeypatch):
    monkeypatch.setattr(replay, "SECONDS_TO_REPLAY", 0.02)
    endless = "def f(n):\n    while n != 2:\n        pass\n    return [0, 1]"
    finder = observe(SQUARES, "assert f(2) == [0, 1]", endless)
    assert (finder.passed, finder.doubts) == ([True], [])


def test_a_solution_that_never_ends_on_a_varied_input_still_gives_hints(monkeypatch):
    monkeypatch.setattr(replay, "SECONDS_TO_REPLAY", 0.05)
    solution = "def f(n):\n    while n % 2:\n        pass\n    return n"
    (hint,) = observe(solution, "assert f(2) == 2", "def f(n):\n    pass").hints["c1"]
    assert hint.mistake == "nothing_returned"


@pytest.mark.parametrize("trouble", [RuntimeError(), Stopped(None)])
def test_trouble_costs_only_the_hint(monkeypatch, trouble):
    def fail(*arguments):
        raise trouble

    monkeypatch.setattr(stock_hints, "replay", fail)
    assert observe(MEAN_SQUARE, TWO_ARRAYS, "f = sum").hints == {}
