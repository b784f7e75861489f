"""A decision is kept with who made it, and holds for the work that it was about."""

import getpass

from autograder.gradebook import decisions
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.decisions import Decision, in_force
from autograder.gradebook.gradebook import open_unlocked, read_gradebook
from autograder.settings.course import load_course
from tests.support import HW, run


def test_the_last_decision_holds_for_its_work_until_it_is_undone(term):
    first = Decision("sample_a", "warning", "work", "accept", "penalty", "harmless", "tess")
    with open_unlocked(load_course(term)) as book:

        def choice(digest="work", item="penalty"):
            found = in_force(decisions.read(book, HW), "sample_a", "warning", digest, item)
            return found and found.choice

        decisions.record(book, HW, first)
        assert (choice(), choice(digest="new work"), choice(item="slope")) == ("accept", None, None)
        decisions.record(book, HW, first._replace(choice="refuse"))
        assert choice() == "refuse"
        decisions.record(book, HW, first._replace(choice=None))
        assert choice() is None
        kept = decisions.read(book, HW, "sample_a")
        assert len(kept) == 3 and kept[0]._replace(decided_at=None) == first
        assert not decisions.read(book, HW, "sample_b")


def test_a_corrected_time_and_a_chosen_attempt_are_decisions_that_follow_a_merge(term):
    run(term, "set-time", HW, "sample_b", "2027-02-06 10:00")
    run(term, "merge", "sample_b", "sample_a")
    run(term, "use-attempt", HW, "sample_a", 1)
    with read_gradebook(load_course(term)) as book:
        time, attempt = decisions.read(book, HW, "sample_a")
        attempts = Attempts.of(book, "sample_a", HW)
        digests = [attempts.read(folder).digest() for folder in attempts.folders()]
    assert (time.topic, time.choice) == (decisions.TIME, "2027-02-06 09:00:00.000000 UTC")
    assert (attempt.topic, attempt.decided_by) == (decisions.ATTEMPT, getpass.getuser())
    assert [attempt.digest, time.digest] == digests
