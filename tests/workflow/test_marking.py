"""Marking by question: rubrics, groups of answers, and several TAs at once."""

import shutil
from datetime import timedelta

import pytest
from msgspec.structs import replace

from autograder.errors import UserError
from autograder.gradebook import handouts
from autograder.settings.course import load_course
from autograder.workflow.marking import Change, Marking
from tests import support
from tests.engines.cells import courses as stock
from tests.gradebook.term import column
from tests.support import HW, RIGHT, WRONG, grade, notebook, page_of, place, run
from tests.workflow.test_doubts import POOL

SAME = "It shrinks every weight."
WORK = {
    "a": (RIGHT, SAME),
    "b": (WRONG, SAME),
    "c": (WRONG, "By $1 - 2\\eta\\lambda$. <script>alert(1)</script>"),
    "d": (RIGHT, "YOUR ANSWER HERE"),
    "e": (RIGHT, "YOUR ANSWER HERE"),
}


@pytest.fixture(scope="module")
def graded(released_course, tmp_path_factory):
    root = shutil.copytree(released_course, tmp_path_factory.mktemp("graded") / "course")
    for student, (answers, writing) in WORK.items():
        place(root, student, notebook(root, answers, writing))
    grade(root, "--jobs", 1)
    return root


class Desk:
    """One question, as TAs see it."""

    def __init__(self, root, name, assignment=HW):
        self.root, self.marking = root, Marking(load_course(root), assignment)
        self.question = self.marking.question(name)

    def answer(self, student):
        return next(each for each in self.marking.answers(self.question) if each.student == student)

    def give(self, student, marker="tess", shown=None, **entered):
        shown = shown or self.answer(student)
        change = Change(
            shown.submission, shown.digest, shown.draft, replace(shown.draft, **entered)
        )
        return self.marking.save(self.question, marker, [change])

    def item(self, id, points, text="Says that it shrinks.", marker="tess"):
        self.marking.set_item(self.question, marker, id, points, text)

    def next(self, marker, **options):
        return self.marking.open_next(self.question, marker, **options).answer


@pytest.fixture
def root(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


@pytest.fixture
def desk(root):
    return Desk(root, "shrinking")


def test_a_rubric_gives_the_score_and_a_changed_item_rescores_all_who_have_it(root, desk):
    desk.item("x", "1,5")
    desk.item("y", "-0.5", "Omits $\\eta$.")
    desk.give("a", items=("x", "y"), adjustment="0,25")
    desk.give("b", items=("x",))
    desk.give("c", adjustment="2")
    assert column(root) == {"a": "9.25", "b": "5.5", "c": "6.0", "d": "8.0", "e": "8.0"}

    shown = desk.answer("b")
    desk.item("x", "1", marker="ulf")
    assert [desk.answer(each).score for each in "abc"] == [0.75, 1, 2]
    assert desk.give("b", shown=shown, comment="Rescoring is no conflict.") == []
    with support.gradebook(root) as book:
        assert book.find_grade("shrinking", HW, HW, "a").score == 0.75
    history = run(root, "history", "a")
    assert "tess gave 1.25 (+1.5 Says that it shrinks.;" in history
    assert "ulf changed the rubric, and so gave 0.75" in history
    run(root, "feedback", HW)
    assert "Says that it shrinks." in page_of(root, "b").read_text()
    assert "Omits" not in page_of(root, "b").read_text()
    with pytest.raises(UserError, match="Some answers have this item"):
        desk.marking.remove_item(desk.question, "tess", "y")


def test_deductions_start_from_full_points_and_a_plain_score_ignores_the_start(desk):
    desk.item("x", "-1.5")
    desk.item("y", "-1", "Names no factor.")
    desk.give("a", items=("x", "y"))
    desk.give("b", items=("y",))
    desk.give("c", adjustment="0")
    assert [desk.answer(each).score for each in "abc"] == [0, 1, 2]
    desk.marking.set_start(desk.question, "tess", from_full=False)
    assert [desk.answer(each).score for each in "abc"] == [0, 0, 2]


@pytest.mark.parametrize(
    "entered",
    [{"adjustment": "15"}, {"adjustment": "nan"}, {"adjustment": "1,2,3"}, {"items": ("gone",)}],
)
def test_a_mark_that_makes_no_sense_is_refused(desk, entered):
    with pytest.raises(UserError):
        desk.give("a", **entered)
    assert desk.answer("a").score is None


def test_a_score_from_the_formgrader_replaces_the_items_and_a_comment_does_not(root, desk):
    desk.item("x", "1")
    desk.give("a", items=("x",))
    support.grade_by_hand(root, "a", "shrinking", 1, "More, please.")
    assert desk.answer("a").draft.items == ("x",)
    support.grade_by_hand(root, "a", "shrinking", 1 / 3)
    run(root, "feedback", HW)
    assert "Says that" not in page_of(root, "a").read_text()
    desk.item("x", "2")
    assert desk.answer("a").score == 1 / 3
    assert desk.give("a", comment="No conflict over the last digits.") == []


def test_the_second_of_two_tas_is_shown_the_firsts_mark(desk):
    shown = desk.answer("a")
    for _ in ("sent", "sent again"):
        assert desk.give("a", shown=shown, adjustment="1") == []
    (theirs,) = desk.give("a", "ulf", shown=shown, adjustment="2")
    assert (theirs.marked_by, theirs.score) == ("tess", 1)
    assert desk.give("a", "ulf", shown=theirs, adjustment="2") == []
    desk.give("b", adjustment="0.5")
    assert desk.marking.progress()[-1].means == {"tess": 0.5, "ulf": 2}


def test_no_answer_is_handed_to_two_tas_and_none_that_is_absent(desk, monkeypatch):
    handed = {marker: desk.next(marker) for marker in ("tess", "ulf", "vera")}
    assert {each.student for each in handed.values()} == {"a", "b", "c"}
    assert all("<script>" not in each.html for each in handed.values())
    assert desk.next("walt") is None
    assert desk.next("tess", after=handed["tess"].submission, give_back=False) is None
    assert desk.next("walt") is None
    desk.next("tess", after=handed["tess"].submission)
    monkeypatch.setattr(handouts, "RESERVED_FOR", timedelta(0))
    for marker in ("walt", "xena"):  # whose reservation ends at once
        assert desk.next(marker).student == handed["tess"].student


def test_a_flag_for_a_second_look_holds_the_grade(root, desk):
    desk.give("a", adjustment="2", second_look=True)
    desk.give("b", second_look=True)
    assert column(root, "score", "--pending-as-zero")["a"] == ""
    assert desk.next("tess").student == "c"
    assert desk.next("ulf") is None
    desk.give("a", second_look=False)
    assert column(root)["a"] == "10.0"


def test_like_answers_form_groups_and_credit_adds_to_the_checks(root, desk):
    (texts,) = desk.marking.groups(desk.question)
    assert {each.student for each in texts.members} == {"a", "b"}
    code = Desk(root, "penalty_gradient")
    (group,) = code.marking.groups(code.question)
    members = code.marking.open_group(code.question, group.key).members
    assert (group.title, {each.student for each in members}) == ("Two left out", {"b", "c"})
    assert all("return w * strength" in each.html for each in members)
    code.item("x", "2")
    code.give("b", items=("x",))
    assert code.answer("b").score == code.answer("c").score + 2


@pytest.mark.slow
def test_items_follow_the_checks_score_and_the_questions_points(root, desk):
    code = Desk(root, "penalty_gradient")
    code.item("x", "-0.5")
    code.give("a", items=("x",))
    shown = code.answer("d")
    desk.item("x", "1")
    desk.give("a", items=("x",), adjustment="0.5")
    support.edit(root / "assignments" / HW / "lesson.md", "points=2", "points=4")
    hidden = root / "reference" / HW / "test_hidden.py"
    support.edit(
        hidden, 'points(3, exercise="penalty_gradient")', 'points(7, exercise="penalty_gradient")'
    )
    grade(root, "--jobs", 1)
    code, desk = Desk(root, "penalty_gradient"), Desk(root, "shrinking")
    code.give("d", shown=shown, items=("x",))  # on a page from before, where the checks gave 4
    assert [code.answer(each).score for each in "ad"] == [7, 7]
    desk.give("a", comment="It adds up as before.")
    assert desk.answer("a").score == 3


@pytest.mark.slow
def test_grading_again_keeps_a_mark_that_adds_to_a_settled_score(course):
    place(course, "pool", notebook(course, RIGHT | {"penalty_gradient": POOL}))
    grade(course)
    support.run(course, "settle", HW, "refusal", "full")
    code = Desk(course, "penalty_gradient")
    code.item("x", "-0.5")
    code.give("pool", items=("x",))
    grade(course, "--force")
    assert (code.answer("pool").score, code.answer("pool").has_changed) == (3.5, False)


@pytest.mark.slow
def test_partial_credit_does_not_keep_a_score_down_once_the_checks_are_mended(root):
    code = Desk(root, "penalty_gradient")
    code.item("x", "1")
    code.give("b", items=("x",))
    secret = root / "reference" / HW
    (secret / "mistakes.py").unlink()
    support.edit(secret / "solution.py", "2 * strength * w", "strength * w")
    support.edit(
        secret / "test_hidden.py",
        "assert_gradient(student.penalty_gradient, of=reference.penalty",
        "assert_matches(student.penalty_gradient, reference.penalty_gradient",
    )
    grade(root, "--jobs", 1)
    assert code.answer("b").score == 4


def test_a_rubric_file_is_applied_and_saved_and_undoes_no_result(root, desk):
    path = root / "reference" / HW / "shrinking.rubric.md"
    path.write_text("\ufeff# Mine\r\n- -0,5 No factor.\r\n-2 Wrong.\r\n")
    desk.marking.apply_rubric_file(desk.question)
    first, second = desk.marking.rubric(desk.question).items
    desk.give("a", items=(first.id,))
    desk.item(second.id, "-1.5", second.text)
    support.edit(path, "-0,5", "-1")
    desk.marking.save_rubric_file(desk.question)
    assert path.read_text() == "Start from full points.\n\n-1 No factor.\n-1.5 Wrong.\n"
    assert column(root)["a"] == "9.0"
    path.write_text("Half for the factor\n")
    with pytest.raises(UserError, match=r"shrinking.rubric.md was not read. Line 1"):
        desk.marking.apply_rubric_file(desk.question)
    with pytest.raises(UserError, match="Another item has that text"):
        desk.item("new", "-1", second.text)
    path.write_text("-1 Wrong.\n-2 Wrong.\n")
    with pytest.raises(UserError, match="Line 2 repeats"):
        desk.marking.apply_rubric_file(desk.question)
    path.write_text("-1 No Hölder bound.\n", encoding="cp1252")
    with pytest.raises(UserError, match="not saved as UTF-8"):
        desk.marking.apply_rubric_file(desk.question)


def test_a_group_of_students_is_marked_once(root):
    support.configure(root, f'assignments = {{"{HW}": {{"groups": [["d", "e"]]}}}}')
    desk = Desk(root, "shrinking")
    (theirs,) = (each for each in desk.marking.answers(desk.question) if each.student in "de")
    desk.give(theirs.student, adjustment="1")
    assert [column(root)[each] for each in "de"] == ["9.0", "9.0"]


@pytest.mark.slow
def test_a_stock_assignment_is_marked_too(tmp_path):
    def cells(code, text, *added):
        return [
            stock.cell("Double it.", kind="markdown"),
            stock.answer("f", f"def f(x):\n    return {code}"),
            stock.tested("t", "assert f(3) == 6", points=2),
            stock.cell("Why?", kind="markdown"),
            stock.manual("why", text),
            *added,
            stock.task("tidy", "Be tidy."),
        ]

    stock.write_notebook(tmp_path / "source/ps/p.ipynb", cells("2 * x", "The model answer."))
    for student in "ab":
        work = cells("x + 2", "Because.", stock.cell("And so on.", kind="markdown"))
        stock.write_notebook(tmp_path / f"submitted/{student}/ps/p.ipynb", work)
    run(tmp_path, "grade", "ps", "--jobs", 1)
    test, why, tidy = (Desk(tmp_path, name, "ps") for name in ("t", "why", "tidy"))
    assert "Why?" in why.question.text and "The model answer." in why.question.model_answer
    assert "And so on." in why.next("tess").html
    assert "x + 2" in test.next("tess").html
    assert [len(each.members) for each in test.marking.groups(test.question)] == [2]

    test.item("x", "0.5", "Close.")
    test.give("a", items=("x",), comment="Multiply.")
    why.give("a", adjustment="2")
    tidy.give("a", adjustment="3")
    assert test.answer("a").draft.comment == "Multiply."
    assert column(tmp_path) == {"a": "5.5", "b": ""}
    run(tmp_path, "feedback", "ps")
    page = (tmp_path / "feedback/a/ps/p.html").read_text()
    assert "Close." in page and "Multiply." in page
