"""A class whose methods are exercises of their own. The recipe for one is in test_recipes.py."""

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.errors import UserError
from autograder.settings.course import load_course
from tests.engines.checks.workshop import ID, cell, graded, pool_for, write_course
from tests.support import grade, notebook, place, run

STUB = """\
class Vector:
    def __init__(self, x):
        self.x = x
        self.uses = 0

    def plus(self, other):
        raise NotImplementedError()

    @property
    def size(self):
        raise NotImplementedError()
"""
PLUS, SIZE = "return Vector(self.x + other.x)", "return abs(self.x) * 3"
BLANK = "raise NotImplementedError()"
TOTAL = "total = Vector(-2.0).plus(Vector(7.5)).size\n"
SOLUTION = STUB.replace(BLANK, PLUS, 1).replace(BLANK, SIZE) + "\n\n" + TOTAL
LESSON = cell("from autograder import check", 'tags=["setup"]') + cell(STUB)
LESSON += cell('check("Vector-plus")') + cell('check("Vector-size")')
LESSON += cell("total = ...") + cell('check("total")')
HIDDEN = """
@points(1, exercise="Vector-plus")
def test_plus(student):
    assert_matches(student.Vector(2.0).plus(student.Vector(5.0)).x, 7.0)


@points(2, exercise="Vector-size")
def test_size(student):
    assert_matches(student.Vector(2.0).plus(student.Vector(-7.0)).size, 15.0)


@points(4, exercise="total")
def test_total(student):
    assert_matches(student.total, 16.5)
"""
VISIBLE = """
@visible("Vector-plus")
def test_plus(student):
    assert_matches(student.Vector(1.0).plus(student.Vector(3.0)).x, 4.0)


@visible("Vector-size")
def test_size(student):
    assert_matches(student.Vector(1.0).plus(student.Vector(3.0)).size, 12.0)


@visible("total")
def test_total(student):
    assert student.total > 0
"""
MISTAKES = """
from solution import Vector


@mistake("Vector-plus", "That is the difference.")
def subtracts(self, other):
    return Vector.plus(self, Vector(-other.x))
"""


def course_in(root, lesson=LESSON):
    return write_course(root, SOLUTION, HIDDEN, lesson=lesson, visible=VISIBLE, mistakes=MISTAKES)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with pool_for(course_in(tmp_path_factory.mktemp("methods"))) as pool:
        yield pool


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plus", "size", "score", "words"),
    [
        (PLUS, SIZE, 7, ""),
        ("return Vector(self.x - other.x)", SIZE, 6, "That is the difference."),
        (BLANK, SIZE, 6, "still raises NotImplementedError"),
        (PLUS, "return 1.0", 5, "Vector"),
        # What the solution's `plus` returns has the student's `size`, and not the solution's.
        (BLANK, "return 1.0", 4, "still raises NotImplementedError"),
    ],
)
def test_each_method_pays_for_itself_alone(pool, plus, size, score, words):
    result = graded(pool, SOLUTION.replace(PLUS, plus).replace(SIZE, size))
    assert (result.score, result.doubts) == (score, ())
    assert words in " ".join(each.message for each in result.exercises.values())


@pytest.mark.slow
def test_the_ta_is_asked_about_an_answer_that_needs_a_class_with_a_syntax_error(pool):
    (doubt,) = graded(pool, SOLUTION.replace(PLUS, "return = 1")).doubts
    assert "total may lose its points only through the mistake in Vector-plus" in str(doubt)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Vector-plus", "Vector.plus", 'check\\("Vector-plus"\\)'),
        ("Vector-plus", "Vector", "not both"),
        ("Vector-plus", "Vector-__init__", "no method __init__ that is left to fill in"),
        ('check("Vector-size")', "pass", 'no cell holds check\\("Vector-size"\\)'),
    ],
)
def test_a_lesson_must_check_just_the_methods_that_are_left_blank(tmp_path, old, new, words):
    with pytest.raises(UserError, match=words):
        course_in(tmp_path, LESSON.replace(old, new))


@pytest.mark.slow
def test_methods_go_from_the_release_to_the_gradebook(tmp_path):
    course_in(tmp_path)
    assert load_lesson(load_course(tmp_path), ID).exercises[:2] == ["Vector-plus", "Vector-size"]
    run(tmp_path, "build", ID)
    assert notebook(tmp_path, {}, "", ID).count(b"class Vector:") == 1
    wrong = STUB.replace(BLANK, "return Vector(self.x - other.x)", 1).replace(BLANK, SIZE)
    work = notebook(tmp_path, {"Vector-plus": wrong, "total": TOTAL}, "", ID)
    folder = place(tmp_path, "simulated", work, name=f"{ID}.ipynb", assignment=ID)
    assert grade(tmp_path, assignment=ID)[0]["simulated"]["score"] == 6
    told = run(tmp_path, "check", folder / f"{ID}.ipynb", code=1)
    assert "That is the difference." in told and "This needs your Vector-plus" in told


TALLY = """\
from collections import Counter, defaultdict

class Tally:
    def __init__(self):
        self.counts = {made}

    def add(self, words):
        {add}

    def count(self, word):
        {count}
"""
TALLY_CHECKS = """
@points(1, exercise=["Tally-add", "Tally-count"])
def test_tally(student, exercise):
    tally = student.Tally()
    tally.add("abab")
    tally.add("a")
    assert len(tally.counts) == 2 if exercise == "Tally-add" else tally.count("a") == 3
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("made", "add", "count"),
    [
        ("Counter()", "self.counts.update(words)", "return self.counts[word]"),
        ("defaultdict(int)", "for w in words: self.counts[w] += 1", "return self.counts[word]"),
        (
            "defaultdict(Counter)",
            "for w in words: self.counts[w].update(w)",
            "return self.counts[word].total()",
        ),
    ],
)
def test_a_replaced_method_meets_a_counter_as_a_counter(tmp_path, made, add, count):
    lesson = cell(TALLY.format(made=made, add=BLANK, count=BLANK))
    lesson += cell('check("Tally-add")') + cell('check("Tally-count")')
    solution = TALLY.format(made=made, add=add, count=count)
    with pool_for(write_course(tmp_path, solution, TALLY_CHECKS, lesson=lesson)) as pool:
        right, wrong = (
            graded(pool, TALLY.format(made=made, add="pass", count=each))
            for each in (count, "return 1")
        )
    assert (right.score, right.doubts, wrong.score, wrong.doubts) == (1, (), 0, ())
    assert "[Tally" not in wrong.exercises["Tally-count"].message
