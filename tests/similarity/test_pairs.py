"""Which pairs are listed, and whether their reasons are true. Every student is simulated."""

from autograder.similarity.answers import AnswerReader, Handout
from autograder.similarity.pairs import Author, find_pairs
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission

ITEMS = ["first", "second", "third"]
LONG = """
    seen, todo = set(), [(a, b, 0)]
    while todo:
        left, right, cost = todo.pop(0)
        while left and right and left[0] == right[0]:
            left, right = left[1:], right[1:]
        if left == right:
            return cost
        for step in ((left[1:], right), (left, right[1:]), (left[1:], right[1:])):
            if step not in seen and len(step[0]) < 2 * len(a + b):
                seen.add(step)
                todo.append((*step, cost + 1))
        todo.sort(key=lambda each: each[2] + abs(len(each[0]) - len(each[1])))
"""


def listed(own):
    """The reasons of each pair in a class of 24. `own` has some bodies, by student and item."""
    reader, authors = AnswerReader(Handout(names=ITEMS)), []
    for number in range(24):
        bodies = {item: f" return a * {number}{at}.5" for at, item in enumerate(ITEMS)}
        bodies |= own.get(number, {})
        cells = [Cell("code", f"def {item}(a, b):{body}", 1) for item, body in bodies.items()]
        authors.append(Author(str(number), reader.read(Submission.of("id", "a.ipynb", cells))))
    return {pair.names: pair.reasons for pair in find_pairs(authors)}


def test_one_long_answer_that_only_two_have_is_enough():
    pairs = listed({0: {"first": LONG}, 1: {"first": LONG.replace("todo", "queue")}})
    assert list(pairs) == [("0", "1")]
    assert pairs["0", "1"][0] == "code of the same structure in `first`, which nobody else has"


def test_code_that_many_pasted_is_not_rare_where_only_two_put_it():
    assert listed({n: {"first" if n < 2 else "second": LONG} for n in range(8)}) == {}


def test_names_that_another_has_in_any_answer_are_not_said_to_be_nobody_elses():
    names = {"second": " seen = todo = left = right = cost = step = each = 0"}
    reasons = listed({0: {"first": LONG}, 1: {"first": LONG}, 2: names})["0", "1"]
    assert reasons[1].startswith("the same names") and reasons[1].endswith("which 1 other has")


def test_a_third_copy_with_a_change_is_counted():
    changed = LONG.replace("2 * len(a + b)", "99").rpartition("        todo.sort")[0]
    pairs = listed({0: {"first": LONG}, 1: {"first": LONG}, 2: {"first": changed}})
    assert pairs["0", "1"][0].endswith("most of which 1 other has")


def test_answers_that_share_only_a_part_are_not_called_the_same():
    ends = ["print(max(a) - min(b), [str(c).upper() for c in b if c])", "del a[b.index(7) :: -3]"]
    ends = [f"{LONG}    {end}\n    {end.replace('b', 'b.T')}" for end in ends]
    pairs = listed({number: {"first": body} for number, body in enumerate(ends)})
    assert pairs["0", "1"][0].startswith("code partly of the same structure in `first`")
