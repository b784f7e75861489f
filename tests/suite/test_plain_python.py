"""Checks as a first course in Python writes them, with right and sly answers to each."""

import pytest

from autograder.runtime.calls import Respondent
from autograder.suite.state import plain_value
from tests.engines.checks.workshop import assess, suite_of, write_course

SOLUTION = """
def is_even(n):
    return n % 2 == 0

def count(items):
    return len(items)

def flatten(rows):
    return [each for row in rows for each in row]

def pairs(n):
    return {"all": [(i, i / 2) for i in range(n)]}

def is_odd(n):
    return n % 2 == 1

def ordered(items):
    return sorted(items)

class Bag:
    def __init__(self, *items):
        self.items = items

    def first(self):
        return self.items[0]

    def __repr__(self):
        return f"Bag{self.items}"

    def __contains__(self, item):
        return item in self.items

    def __add__(self, other):
        return Bag(*self.items, *other.items)

    def __gt__(self, other):
        return len(self.items) > len(other.items)

class Account:
    def __init__(self, balance):
        self.balance, self.history = balance, []

    def withdraw(self, amount):
        if amount > self.balance:
            raise ValueError("not enough money")
        self.balance -= amount
        self.history.append(-amount)
"""
HIDDEN = """
@points(1, exercise="is_even")
def test_even(student):
    assert student.is_even(2) is True
    assert student.is_even(3) is False

@points(1, exercise="is_even")
def test_even_matches(student, reference):
    assert_matches(student.is_even, reference.is_even, at=(4,))

@points(1, exercise="count")
def test_count(student):
    assert isinstance(student.count("ab"), int)
    assert 6 / student.count("abc") == 2
    assert_matches(student.count("a"), 1, exact_shape=True)

@points(1, exercise="flatten")
def test_flatten(student, reference):
    assert student.flatten([[1], [2, 3]]) == [1, 2, 3]
    assert student.flatten([[1]]) + [2] == reference.flatten([[1, 2]])
    assert not student.flatten([])

@points(1, exercise="flatten")
def test_flatten_matches(student, reference):
    assert_matches(student.flatten, reference.flatten, at=([[1, 2]],))

@points(1, exercise="pairs")
def test_pairs(student):
    assert student.pairs(2) == {"all": [(0, 0), (1, 0.5)]}

@points(1, exercise="is_odd")
def test_odd(student):
    assert student.is_odd(3)

@points(1, exercise="ordered")
def test_ordered(student):
    assert isinstance(student.ordered([2, 1]), list)

@points(1, exercise="Bag")
def test_empty_bag(student):
    with pytest.raises(IndexError):
        student.Bag().first()

@points(2, exercise="Bag")
def test_operators(student):
    one, both = student.Bag(1), student.Bag(1) + student.Bag(2)
    assert str(both) == repr(both) == "Bag(1, 2)"
    assert 2 in both and 2 not in one
    assert one < both and not one > both

@points(1, exercise="Account")
def test_overdraft(student):
    account = student.Account(40)
    with pytest.raises(ValueError):
        account.withdraw(41)
    assert account.history == []
    account.withdraw(30)
    account.withdraw(10)
    assert account.history == [-30, -10]
"""
NOTES_FIRST = """
class Account(Account):
    def withdraw(self, amount):
        self.history.append(-amount)
        if amount > self.balance:
            raise ValueError
        self.balance -= amount
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return suite_of(write_course(tmp_path_factory.mktemp("plain"), SOLUTION, HIDDEN))


@pytest.mark.parametrize(
    ("exercise", "code", "score"),
    [
        ("is_even", "", 2),
        ("is_even", "is_even = lambda n: np.mod(n, 2) == 0", 2),
        ("is_even", "is_even = lambda n: [n % 2 == 0]", 0),
        ("is_even", "is_even = lambda n: str(n % 2 == 0)", 0),
        ("count", "count = lambda items: np.int32(len(items))", 1),
        ("count", "count = lambda items: 0", 0),
        ("count", "count = lambda items: (len(items),)", 0),
        ("count", "count = lambda items: len(items) if items[1:] else np.ones(1, int)", 0),
        ("flatten", "", 2),
        ("flatten", "flatten = lambda rows: np.array(sum(rows, []))", 2),
        ("flatten", "flatten = lambda rows: (each for row in rows for each in row)", 2),
        ("flatten", "flatten = lambda rows: rows", 0),
        ("flatten", "flatten = lambda rows: [[each] for row in rows for each in row]", 0),
        ("pairs", "pairs = lambda n: {'all': [[i, i / 2] for i in range(n)]}", 1),
        ("pairs", "pairs = lambda n: {'all': [(i, i // 2) for i in range(n)]}", 0),
        ("is_odd", "is_odd = lambda n: n % 2", 1),
        ("is_odd", "is_odd = lambda n: 'False'", 0),
        ("is_odd", "is_odd = lambda n: [False]", 0),
        ("is_odd", "is_odd = lambda n: is_odd", 0),
        ("ordered", "", 1),
        ("ordered", "ordered = np.sort", 0),
        ("Bag", "", 3),
        ("Bag", "Bag.first = lambda self: None", 2),
        ("Bag", "del Bag.__gt__\nBag.__lt__ = lambda a, b: len(a.items) < len(b.items)", 3),
        ("Bag", "del Bag.__gt__", 1),
        ("Bag", "del Bag.__repr__", 1),
        ("Bag", "Bag.__contains__ = lambda self, item: True", 1),
        ("Bag", "Bag.__add__ = lambda self, other: None", 1),
        ("Account", "", 1),
        ("Account", NOTES_FIRST, 0),
    ],
)
def test_scores(suite, exercise, code, score):
    assert assess(suite, exercise, f"import numpy as np\n{SOLUTION}\n{code}").score == score


def test_a_call_that_raised_is_part_of_its_objects_history(suite):
    exec(SOLUTION + NOTES_FIRST, namespace := {})
    (check,) = (each for each in suite.checks if each.exercise == "Account")
    call = next(each for each in check.calls if each.steps[-1].name == "history")
    assert plain_value(Respondent.of(namespace).ask(call)) == [-41]


def test_an_object_is_not_made_again_after_a_call_that_raised(suite):
    once = "made = []\nclass Account(Account):\n    def __new__(cls, balance):\n"
    once += "        assert not made\n        made.append(1)\n        return super().__new__(cls)"
    assert assess(suite, "Account", SOLUTION + once).passed


def test_an_error_in_a_check_is_not_blamed_on_an_exception_that_it_waited_for(tmp_path):
    hidden = HIDDEN.replace("account.history == []", "acount.history == []")
    with pytest.raises(Exception, match="acount"):
        suite_of(write_course(tmp_path, SOLUTION, hidden))
