"""Hints on dicts, texts, objects and figures, and on checks that are written with plain asserts."""

import linecache
from types import SimpleNamespace

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.checks import assert_matches
from autograder.checks.failures import Mismatch
from autograder.diagnosis.evidence import Sample
from autograder.diagnosis.faults import _ADVICE
from autograder.diagnosis.items import wrong_items
from autograder.diagnosis.lines import is_worth_a_search
from autograder.engines.checks.loading import load_suite
from autograder.reports.restricted import safe_causes
from autograder.runtime.calls import in_process
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.source.flaws import FLAWS
from autograder.source.repairs.kinds import KINDS
from autograder.submission.result import CheckResult, ExerciseResult, Finding
from autograder.suite.reference import load_reference
from tests.diagnosis.shipped import searched

SOLUTION = """
import numpy as np

def counts(text):
    words = text.lower().split()
    return {word: words.count(word) for word in words}

def places(text):
    return {len(word): [word] for word in text.split()}

def initials(text):
    return "".join(word[0] + "." for word in text.lower().split())

def is_long(text):
    return len(text) > 11

def letters(text):
    return sum(map(ord, text))

def sums(grid):
    return [sum(column) for column in zip(*grid)]

def gaps(grid):
    return np.abs(np.array(grid) - 0.3)

def is_even(text):
    return text.startswith("a") and len(text) % 2 == 0 and "b" not in text

def where(text):
    return [n for n, each in enumerate(text) if each == "a"]

def mirror(text):
    return text[::-1]

def walk(f):
    return f(2.0)

class Account:
    def __init__(self, balance):
        self.balance = balance

    def withdraw(self, amount):
        if amount > self.balance:
            raise ValueError
        self.balance -= amount

spread = 2 ** 0.5
"""
CHECKS = """
"PYTEST_DONT_REWRITE, as the pytest that runs this file would."
import pytest
from autograder.checks import assert_matches, formula
from autograder.checks.strategies import each

@pytest.mark.points(1, exercise=["counts", "places", "initials", "is_long", "letters"])
@each("A cat a dog", "The hen saw the owl", "Go on go", "Bees  buzz buzz by")
def test_text(student, reference, exercise, case):
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(case,))

@pytest.mark.points(1, exercise=["sums", "gaps"])
@each([[1], [2]], [[1, 2], [4, 8]], [[3, 1, 2], [5, 7, 9]], [[2, 9, 4], [1, 6, 7], [8, 5, 3]])
def test_grid(student, reference, exercise, case):
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(case,))

@pytest.mark.points(1, exercise="is_even")
def test_even(student):
    assert student.is_even("ac")
    assert student.is_even("acca")
    assert not student.is_even("ca")
    assert not student.is_even("acc")
    assert not student.is_even("abcc")
    assert not student.is_even("acbc")

@pytest.mark.points(1, exercise="where")
def test_where(student):
    assert student.where("cat") == [1]
    assert student.where("banana") == [1, 3, 5]

@pytest.mark.points(1, exercise="mirror")
@each("Cat", "Hen", "Two owls")
def test_mirror(student, reference, case):
    assert student.mirror(case) == reference.mirror(case)

@pytest.mark.points(1, exercise="walk")
def test_walk(student):
    assert_matches(student.walk(formula("lambda x: x + c", c=1)), 3.0)

@pytest.mark.points(1, exercise="Account")
def test_account(student):
    account = student.Account(40)
    assert account.balance > 0
    account.withdraw(10)
    assert account.balance == 30 and True
    with pytest.raises(ValueError):
        account.withdraw(31)
    assert account.balance == 30

@pytest.mark.points(1, exercise="spread")
def test_spread(student, reference):
    assert_matches(student.spread, reference.spread)
"""
FUNCTIONS = ("counts", "places", "initials", "is_long", "letters", "sums", "gaps", "walk")
FUNCTIONS += ("is_even", "where", "mirror")


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("outputs")
    stubs = {name: f"def {name}(x):\n    raise NotImplementedError()" for name in FUNCTIONS}
    stubs["Account"] = (
        "class Account:\n    def __init__(self):\n        raise NotImplementedError()"
    )
    stubs["spread"] = "spread = ..."
    cells = (f"```python\n{stub}\n```\n\n```python\ncheck({n!r})\n```" for n, stub in stubs.items())
    for name, text in {
        "course_config.py": 'course_id = "simulated"',
        "assignments/outputs/lesson.md": "\n\n".join(cells),
        "reference/outputs/solution.py": SOLUTION,
        "reference/outputs/seed.txt": "any text",
        "reference/outputs/test_hidden.py": CHECKS,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assignment = load_lesson(load_course(root), "outputs")
    return load_suite(assignment, load_reference(assignment.secret), {})


def finding_of(suite, exercise, code):
    exec(code, namespace := {})
    return suite.assess(exercise, in_process(Functions(namespace))).findings[0]


def finding_for(suite, exercise, expression):
    """In the expression, `x` is the argument and `r` the right result."""
    wrong = f"def {exercise}(x, right={exercise}):\n    r = right(x)\n    return {expression}"
    return finding_of(suite, exercise, f"{SOLUTION}\n{wrong}")


@pytest.mark.parametrize(
    ("exercise", "expression", "cause", "told"),
    [
        ("counts", "dict.fromkeys(x.split(), 1)", "wrong_case", "should not have the key 'Go'"),
        ("counts", "{k + ' ': n for k, n in r.items()}", "spacing", "only in spaces"),
        ("counts", "dict(list(r.items())[1:])", "missing_keys", "lacks the key 'go'."),
        ("counts", "r | {'': 1}", "extra_keys", "should not have the key ''."),
        ("counts", "dict.fromkeys(x, 1)", "wrong_keys", "lacks the keys 'go', 'on', and should"),
        ("counts", "dict.fromkeys(r, 1)", None, "for the key 'go'. It is 1, and should be 2."),
        ("counts", "len(r)", "wrong_type", "is a single number, and should be a dict."),
        ("counts", "r | {'': 1} if 'cat' in x else {**r, 'go': 5}", None, "For this input"),
        ("places", "{k: v[0] for k, v in r.items()}", "wrong_items", "should hold lists"),
        ("initials", "r.upper()", "wrong_case", "only in upper and lower case"),
        ("initials", "r + ' '", "spacing", "only in spaces"),
        ("initials", "r[::-1]", "reversed", "in reverse order"),
        ("initials", "r[:-1]", "missing_text", "lacks the end"),
        ("initials", "r[2:]", "missing_text", "lacks the start"),
        ("initials", "r + 'x'", "extra_text", "more at its end"),
        ("initials", "list(r)", "not_joined", "join them"),
        ("initials", "r[:-1] if 'cat' in x else 'x'", None, "Your initials gives a wrong result."),
        ("is_long", "str(r)", "wrong_type", "is text, and should be True or False."),
        ("sums", "r[0] + 0.5", "wrong_shape", "a single number, and should be a list of 2 items."),
        ("letters", "r / 0.9001", "not_whole", "should be a whole number"),
        ("gaps", "r * 1.37", "odd_factor", "1.37 times"),
        ("gaps", "r.T", "transposed", "rows should be its columns"),
        ("gaps", "r ** 2", "squared", "the square of"),
        ("gaps", "r ** 0.5", "square_root", "the square root of"),
        ("gaps", "r ** 3", None, "Your gaps gives a wrong result."),
        ("gaps", "10.0 ** 400", "too_large", "A number there is too large."),
        ("gaps", "(r * r * 3).astype(int)", "wrong_type", "an array of integers"),
        ("sums", "[(n, n) for n in r]", "wrong_items", "holds tuples, and should hold numbers"),
        ("letters", "[(r, 2 * r)]", "wrong_shape", "is a list of 1 tuple of 2 items"),
        ("sums", "[r[:1], *r[1:], []]", "wrong_items", "one flat list"),
        ("sums", "[r]", "wrong_items", "one flat list"),
        ("walk", "x[0]", "function_not_called", "'function' object"),
    ],
)
def test_a_cause_is_named_only_if_it_holds_for_every_failure(
    suite, exercise, expression, cause, told
):
    finding = finding_for(suite, exercise, expression)
    assert (finding.mistake, told in finding.message) == (cause, True), finding.message
    assert is_worth_a_search(finding) or cause == "not_joined"


def on_lists(*pairs):
    call = SimpleNamespace(arguments=list)
    samples = [Sample(call, got, expected, failed=True) for got, expected in pairs]
    return wrong_items(samples, "It", SimpleNamespace(parameter_names=lambda call: [])).message


def test_two_swapped_items_are_no_sign_of_a_reversal():
    assert "reverse" not in on_lists(([6, 2], [2, 6]))
    assert "reverse" in on_lists(([6, 5, 4, 2], [2, 4, 5, 6]))


def test_what_is_said_of_an_order_is_true_of_the_input_that_is_shown():
    right = list(zip("gcafbed", range(7), strict=True))
    tied, mixed = ([("b", 1), ("a", 1)], [("a", 1), ("b", 1)]), (right[1:] + right[:1], right)
    assert on_lists(tied, mixed).endswith("only the items that tie are in the wrong order.")
    assert on_lists(mixed, tied).endswith("not in ascending order of each item's second value.")


def test_a_wrong_row_is_set_beside_the_right_one_with_its_key():
    with pytest.raises(Mismatch) as raised:
        assert_matches([("b", 0), ("a", 0)], [("a", 1), ("b", 2)], up_to="row order")
    assert raised.value.expected == [("b", 2), ("a", 1)]


def test_the_input_that_is_shown_is_not_degenerate(suite):
    assert finding_for(suite, "sums", "[2 * n for n in r]").lines == "sums([[1, 2], [4, 8]])"


def test_a_formula_is_pasted_on_one_line(suite):
    assert finding_for(suite, "walk", "0").lines == "walk(lambda x, c=1: x + c)"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("2 ** 0.25", "Your spread is the square root of the right value."),
        ("7", "Your spread has a wrong value."),
    ],
)
def test_a_variable_has_no_lines_to_paste(suite, value, message):
    finding = finding_of(suite, "spread", f"spread = {value}")
    assert (finding.message, finding.lines) == (message, "")


def account(suite, old, new):
    return finding_of(suite, "Account", SOLUTION.replace(old, new))


def test_a_plain_assert_with_a_literal_gives_both_values(suite):
    finding = account(suite, "-= amount", "+= amount")
    assert finding.message == "Your Account.balance is 50, and should be 30."
    assert finding.lines == "my_account = Account(40)\nmy_account.withdraw(10)\nmy_account.balance"


def test_a_plain_assert_against_the_solution_gives_both_values(suite):
    finding = finding_for(suite, "mirror", "r.lower()")
    assert (finding.mistake, finding.got, finding.expected) == ("wrong_case", "'tac'", "'taC'")


def test_a_cause_must_also_fit_the_calls_after_the_assert_that_failed(suite):
    assert "right" not in finding_for(suite, "where", "r[0]").message
    assert "right numbers" in finding_for(suite, "where", "[r]").message


def test_an_edit_that_only_gets_to_the_next_assert_is_not_told(suite):
    code = "def is_even(text):\n    return text.startswith('a') and len(text) % 1 == 0"
    linecache.cache["<cell 1>"] = (len(code), None, code.splitlines(True), "<cell 1>")
    exec(compile(code, "<cell 1>", "exec"), namespace := {})
    (finding,) = searched(suite, "is_even", namespace).findings
    assert (finding.got, finding.expected) == ("True", "False")
    assert "Look at" not in finding.message


def test_the_lines_to_paste_go_on_after_a_call_that_raised(suite):
    code = SOLUTION.replace("raise ValueError", "self.balance = -1; raise ValueError")
    finding = finding_of(suite, "Account", code)
    history, _, last = finding.lines.rpartition("\n")
    exec(f"{code}\n{history}", namespace := {})
    assert (eval(last, namespace), finding.got, finding.expected) == (-1, "-1", "30")


def test_any_other_assert_claims_no_expected_value(suite):
    finding = account(suite, "self.balance = balance", "self.balance = 0")
    assert (finding.got, finding.expected) == ("0", "")


@pytest.mark.parametrize(
    ("statement", "more"),
    [
        ("return", ""),
        ("return print('no')", " It prints, and `print` is not `raise`."),
        ("return ValueError()", " It returns the ValueError, and `return` is not `raise`."),
    ],
)
def test_a_missing_exception_is_told_in_plain_words(suite, statement, more):
    finding = account(suite, "raise ValueError", statement)
    lead = "For this input your Account.withdraw should raise ValueError, and does not."
    assert (finding.mistake, finding.message, finding.got) == ("no_exception", lead + more, "")


@pytest.mark.parametrize("spelling", ["_init_", "__init", "__int__"])
def test_a_misspelt_init_is_named(suite, spelling):
    finding = account(suite, "__init__", spelling)
    assert finding.mistake == "misspelt_init"
    assert f"has a method `{spelling}`, and no `__init__`" in finding.message


def test_a_class_that_has_an_init_is_not_told_to_spell_it(suite):
    finding = account(suite, "self.balance = balance", "pass\n    def init(self): pass")
    assert finding.mistake == "exception"


def restricted(cause):
    verdict = ExerciseResult((CheckResult("It is right.", 1, False),), (Finding("", cause),))
    return safe_causes(verdict, is_variable=False)


def test_the_restricted_page_shows_no_name_of_a_cause():
    nothing = restricted(None)
    assert restricted("fails_when_empty") == restricted("brand_new") == nothing
    assert all(restricted(advice.cause) != nothing for advice in _ADVICE)
    assert not any("{" in restricted(cause)[0] for cause in (*FLAWS, *KINDS))
