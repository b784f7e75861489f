import re
from datetime import UTC, datetime

import pytest

from autograder.gradebook.attempt_files import Attempt, time_in
from autograder.gradebook.attempts import Attempts
from autograder.settings.course import load_course
from tests.gradebook.term import opened
from tests.support import run


@pytest.fixture
def course(tmp_path):
    (tmp_path / "assignments/hw").mkdir(parents=True)
    (tmp_path / "course_config.py").write_text('course_id = "c"\ntimezone = "Europe/Berlin"\n')
    return load_course(tmp_path)


def hand_in(course, text, day, student="ada", **details):
    (path := course.root / "upload").write_text(text)
    attempt = Attempt(time=day and datetime(2027, 2, day, tzinfo=UTC), **details)
    attempt.add(("hw.py",), path)
    with opened(course) as book:
        return Attempts.of(book, student, "hw").offer(attempt)[0]


def graded(course):
    folder = course.folder("submitted", "ada", "hw")
    return (folder / "hw.py").read_text(), time_in(folder, course)


def test_a_corrected_time_outlasts_collecting_again(course):
    hand_in(course, "work", 5, stamp="2027-02-05 01:00:00 CET")
    said = run(course.root, "set-time", "hw", "ada", "2027-02-03", "23:50")
    assert "2027-02-03 23:50:00 CET" in said
    assert not hand_in(course, "work", 5)
    assert graded(course) == ("work", datetime(2027, 2, 3, 22, 50, tzinfo=UTC))
    with opened(course) as book:
        assert Attempts.of(book, "ada", "hw").exchange_stamp() == "2027-02-05 01:00:00 CET"
    assert hand_in(course, "more work", 6)


def test_a_chosen_attempt_outlasts_collecting_again_but_not_a_new_one(course):
    hand_in(course, "first", 1)
    hand_in(course, "second", 2)
    run(course.root, "use-attempt", "hw", "ada", 1)
    assert not hand_in(course, "second", 2)
    assert graded(course)[0] == "first"
    listing = run(course.root, "attempts", "hw", "ada")
    assert re.search(r"1 +yes +2027-02-01 01:00:00 CET +hw.py\s+2 +2027-02-02", listing)
    assert hand_in(course, "third", 3)
    with opened(course) as book:
        assert len(Attempts.of(book, "ada", "hw").folders()) == 3


def test_an_attempt_with_no_time_is_as_new_as_its_collection(course):
    hand_in(course, "first", 1)
    hand_in(course, "mailed", None, received=datetime(2027, 2, 2, tzinfo=UTC))
    hand_in(course, "third", 3)
    listing = run(course.root, "attempts", "hw", "ada")
    assert re.search(r"1 +2027-02-01.*2 +no time.*3 +yes +2027-02-03", listing, re.DOTALL)


def test_a_time_that_could_not_be_read_is_kept_and_shown(course):
    hand_in(course, "work", None, stamp="2027-02-05 01:00:00 CST")
    assert "unclear: 2027-02-05 01:00:00 CST" in run(course.root, "attempts", "hw", "ada")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["set-time", "hw", "ada", "04.02.2027 10:00"], "may be 4 February 2027 or 2 April 2027"),
        (["set-time", "hw", "../ada", "2027-02-04 10:00"], "Nothing of '../ada'"),
        (["use-attempt", "hw", "ada", 2], "ada has no attempt 2"),
    ],
)
def test_a_typo_changes_nothing(course, words, cause):
    hand_in(course, "work", 1)
    assert cause in run(course.root, *words, code=1)
    assert graded(course) == ("work", datetime(2027, 2, 1, tzinfo=UTC))


@pytest.mark.parametrize(("day", "counts"), [(1, "as ada"), (3, "as Ada2")])
def test_of_two_ids_the_newest_attempt_counts_and_all_are_kept(course, day, counts):
    hand_in(course, "as ada", 2)
    hand_in(course, "early", None, "Ada2")
    hand_in(course, "as Ada2", day, "Ada2")
    with opened(course) as book:
        ours, other = (Attempts.of(book, student, "hw") for student in ("ada", "Ada2"))
        assert ours.absorb(other) == (counts == "as Ada2")
        assert graded(course)[0] == counts
        assert (len(ours.folders()), other.folders()) == (3, [])
