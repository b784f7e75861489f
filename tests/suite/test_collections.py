"""Exercises on deques, views of dicts and the order of keys, with right and wrong answers."""

from types import SimpleNamespace

import pytest

from autograder.audit.contents import prove_contents_count
from autograder.suite.reference import load_reference
from tests.engines.checks.workshop import assess, suite_of, write_course

SOLUTION = """
from collections import OrderedDict, deque

def last_two(items):
    return items[-2:]

def queue_of(items):
    return deque(items, maxlen=3)

def letters(text):
    return dict.fromkeys(text).keys()

def by_value(counts):
    return OrderedDict(sorted(counts.items(), key=lambda item: item[1]))

def with_total(counts):
    return dict(sorted(counts.items())), sum(counts.values())
"""
HIDDEN = """
from collections import deque
COUNTS = {"c": 2, "a": 3, "b": 1}

@points(1, exercise="last_two")
def test_last_two(student, reference):
    assert_matches(student.last_two, reference.last_two, at=([1, 2, 3],))
    assert student.last_two(["a", "b", "c"]) == ["b", "c"]

@points(1, exercise="queue_of")
def test_items(student, reference):
    assert_matches(student.queue_of, reference.queue_of, at=([1, 2, 3, 4],))

@points(2, exercise="queue_of")
def test_as_an_object(student, reference):
    for side in (student, reference):
        queue = side.queue_of([1, 2, 3])
        queue.append(4)
        assert queue.popleft() == 2
        assert list(queue) == [3, 4]
        assert isinstance(queue, deque)

@points(1, exercise="letters")
def test_letters(student, reference):
    assert_matches(student.letters, reference.letters, at=("banana",))
    assert_matches(student.letters("cab"), reference.letters("cab"))

@points(1, exercise="by_value")
def test_any_order(student, reference):
    assert_matches(student.by_value, reference.by_value, at=(COUNTS,))

@points(2, exercise="by_value")
def test_order(student, reference):
    assert_matches(student.by_value, reference.by_value, at=(COUNTS,), key_order=True)

@points(4, exercise="by_value")
def test_order_of_a_value(student, reference):
    assert_matches(student.by_value(COUNTS), reference.by_value(COUNTS), key_order=True)

@points(1, exercise="with_total")
def test_whole(student, reference):
    assert_matches(student.with_total, reference.with_total, at=(COUNTS,), key_order=True)

@points(2, exercise="with_total")
def test_part(student):
    assert_matches(student.with_total(COUNTS)[0], {"a": 3, "b": 1, "c": 2}, key_order=True)
"""
MISTAKES = """
@mistake("by_value", "Start with the smallest.")
def largest_first(counts):
    return dict(sorted(counts.items(), key=lambda item: -item[1]))
"""
SORTED = "lambda d: {key: d[key] for key in sorted(d, key=d.get, reverse=%s)}"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    return suite_of(write_course(root, SOLUTION, HIDDEN, mistakes=MISTAKES))


@pytest.mark.parametrize(
    ("exercise", "answer", "score", "words"),
    [
        ("last_two", "lambda items: deque(items, maxlen=2)", 1, ""),
        ("last_two", "lambda items: deque(items[:-3:-1])", 0, "order"),
        ("queue_of", "queue_of", 3, ""),
        ("queue_of", "lambda items: items[-3:]", 1, ""),
        ("queue_of", "deque", 0, ""),
        ("letters", "set", 1, ""),
        ("letters", "lambda text: dict.fromkeys(sorted(text)).keys()", 1, ""),
        ("letters", "lambda text: list(dict.fromkeys(text))", 1, ""),
        ("letters", "lambda text: set(text[1:])", 0, "It lacks 'b'."),
        ("letters", "lambda text: set(text.upper())", 0, "It lacks 'a', 'b', 'n'."),
        ("by_value", SORTED % False, 7, ""),
        ("by_value", SORTED % True, 1, "Start with the smallest."),
        ("by_value", "dict", 1, "keys in the order 'c', 'a', 'b' in place of 'b', 'c', 'a'"),
        ("with_total", "with_total", 3, ""),
        ("with_total", "lambda d: (d, 6)", 0, "keys in the order"),
    ],
)
def test_scores_and_hints(suite, exercise, answer, score, words):
    result = assess(suite, exercise, f"{SOLUTION}\n{exercise} = {answer}")
    assert result.score == score
    assert words in result.message


@pytest.mark.parametrize(
    ("assertion", "is_noted"),
    [
        ("assert list(student.by_key(D).items()) == [('a', 2), ('b', 1)]", True),
        ("assert_matches(student.by_key, {'a': 2, 'b': 1}, at=(D,), key_order=True)", False),
    ],
)
def test_the_audit_says_where_the_order_of_keys_is_not_checked(tmp_path, assertion, is_noted):
    solution = "def by_key(d):\n    return dict(sorted(d.items()))\n"
    hidden = f"D = dict(b=1, a=2)\n@points(1, exercise='by_key')\ndef test_it(student): {assertion}"
    lesson = write_course(tmp_path, solution, hidden)
    engine = SimpleNamespace(
        job=SimpleNamespace(lesson=lesson),
        reference=load_reference(lesson.secret),
        suite=suite_of(lesson),
    )
    notes = prove_contents_count(engine, []).notes
    assert any("The keys of by_key may be in any order" in each for each in notes) == is_noted
