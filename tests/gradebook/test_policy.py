"""The policy against a plain model of it, in terms that span changes of the clocks."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import combinations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.gradebook.policy import Handin, assess, total
from autograder.gradebook.totals import term_totals
from autograder.settings.syllabus import Rules, Syllabus
from autograder.settings.times import Deadline, LatePolicy
from autograder.submission.students import Mark, Standing, State, Student

# A few days before the clocks go forward, and before they go back. Santiago's do so at midnight,
# and Lord Howe's by half an hour.
STARTS = [
    datetime(2027, month, day, tzinfo=ZoneInfo(zone))
    for zone, month, day in [
        ("America/New_York", 3, 11),
        ("America/New_York", 11, 4),
        ("Europe/Berlin", 3, 25),
        ("Europe/Berlin", 10, 28),
        ("America/Santiago", 4, 1),
        ("America/Santiago", 9, 2),
        ("Australia/Lord_Howe", 4, 1),
        ("Australia/Lord_Howe", 9, 30),
    ]
]
DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)


@dataclass(frozen=True)
class Homework:
    id: str
    due: datetime
    extension: timedelta
    submitted: datetime | None
    score: int
    points: int
    weight: int | None
    late: LatePolicy
    excused: bool


@dataclass(frozen=True)
class Term:
    homework: tuple[Homework, ...]
    slip_days: int
    extra_days: int
    drop_lowest: int
    now: datetime


@st.composite
def terms(draw):
    start, has_weights = draw(st.sampled_from(STARTS)), draw(st.booleans())
    homework = []
    for number in range(draw(st.integers(1, 5))):
        minutes = draw(st.sampled_from([30, 90, 105, 150, 180, 23 * 60 + 30, 23 * 60 + 59]))
        due = start + draw(st.integers(0, 2)) * DAY + minutes * MINUTE
        # Work comes near a whole number of days late, where an hour or a second decides.
        delay = draw(st.integers(-1, 6)) * DAY + timedelta(
            minutes=draw(st.sampled_from([-61, -60, -45, -30, 0, 1, 15, 16, 30, 45, 60, 61, 600])),
            seconds=draw(st.sampled_from([0, 59])),
        )
        points = draw(st.sampled_from([5, 10, 40]))
        late = LatePolicy(
            *(draw(st.sampled_from(each)) for each in ([0, 15], [20, 50, 0], [100, 40]))
        )
        homework.append(
            Homework(
                f"hw{number}",
                due,
                draw(st.sampled_from([0, 0, 30, 1440, 3000])) * MINUTE,
                due.astimezone(UTC) + delay if draw(st.integers(0, 4)) < 4 else None,
                points - draw(st.integers(0, points)),
                points,
                draw(st.sampled_from([1, 3, 10, 0])) if has_weights else None,
                late,
                excused=draw(st.integers(0, 6)) == 6,
            )
        )
    counts = (draw(st.integers(0, most)) for most in (4, 2, 3))
    return Term(tuple(homework), *counts, start.astimezone(UTC) + draw(st.integers(0, 12)) * DAY)


def by_policy(term):
    """The verdict on each assignment, and the total."""
    rules = {each.id: Rules(each.late, weight=each.weight) for each in term.homework}
    syllabus = Syllabus(rules, slip_days=term.slip_days, drop_lowest=term.drop_lowest)
    handins = []
    for each in term.homework:
        deadline = Deadline(each.due, {"ada": each.due + each.extension}, {"ada": term.extra_days})
        due = deadline.for_student("ada")
        handins.append(
            Handin(each.id, each.due, due, each.submitted, each.excused, each.score, each.points)
        )
    verdicts = assess(syllabus, handins)
    standings = [
        Standing(
            each.id,
            Student("ada"),
            State.GRADED if each.submitted else State.MISSING,
            each.points,
            (Mark("all", each.score, each.points),) if each.submitted else (),
            penalty=verdicts[each.id].penalty,
            excused=each.excused,
            last_moment=verdicts[each.id].last_moment,
        )
        for each in term.homework
    ]
    return verdicts, term_totals(syllabus, standings, term.now)[0].percent


def last_minute(day, zone):
    """Watch the clock for the last minute at which it shows no more than `day`."""
    minute = day.replace(tzinfo=zone).astimezone(UTC) + 61 * MINUTE
    while minute.astimezone(zone).replace(tzinfo=None) > day:
        minute -= MINUTE
    return minute


def by_model(term):
    """Walk through the term a day at a time, and then try every way of dropping."""
    left, facts, counted = term.slip_days, {}, []
    for each in sorted(term.homework, key=lambda each: (each.due, each.id)):
        zone = each.due.tzinfo
        due = (each.due + each.extension + term.extra_days * DAY).replace(tzinfo=None)
        grace = each.late.grace_minutes * MINUTE
        used = charged = 0
        if each.submitted and not each.excused:
            came = each.submitted.replace(second=0)
            while came > last_minute(due, zone) + grace:
                due, grace = due + DAY, timedelta()
                if left:
                    left, used = left - 1, used + 1
                else:
                    charged += 1
            lost = (
                each.points * min(charged * each.late.percent_per_day, each.late.max_percent) / 100
            )
            counted.append((max(0, each.score - lost) / each.points, each))
        elif not each.excused:
            end = last_minute(due + left * DAY, zone) + (timedelta() if left else grace)
            counted += [(0, each)] if term.now > end else []
        facts[each.id] = (charged, used, left)
    weighted = [(share, e.points if e.weight is None else e.weight) for share, e in counted]
    weighted = [(share, weight) for share, weight in weighted if weight]
    averages = [
        100 * sum(share * weight for share, weight in kept) / sum(weight for _, weight in kept)
        for size in range(max(1, len(weighted) - term.drop_lowest), len(weighted) + 1)
        for kept in combinations(weighted, size)
    ]
    return facts, max(averages, default=None)


def is_clear(term):
    """Whether the settings would take its dates. They refuse one that comes twice, or never."""
    dates = [date for each in term.homework for date in (each.due, each.due + each.extension)]
    return all(date.utcoffset() == date.replace(fold=1).utcoffset() for date in dates)


@settings(max_examples=150)
@given(terms().filter(is_clear))
def test_the_policy_agrees_with_a_plain_model(term):
    verdicts, percent = by_policy(term)
    facts, expected = by_model(term)
    assert {
        id: (each.days_late, each.slip_days_used, each.slip_days_left)
        for id, each in verdicts.items()
    } == facts
    assert percent == pytest.approx(expected, abs=1e-4)


def kinder_terms(term):
    """The same term with more time, or one more point, in each way that there is."""
    yield replace(term, slip_days=term.slip_days + 1)
    yield replace(term, extra_days=term.extra_days + 1)
    yield replace(term, drop_lowest=term.drop_lowest + 1)
    for each in term.homework:
        grace = LatePolicy(
            each.late.grace_minutes + 30, each.late.percent_per_day, each.late.max_percent
        )
        changes = [{"score": each.score + 1}, {"late": grace}]
        for more in (30 * MINUTE, DAY, 3 * DAY):
            changes.append({"extension": each.extension + more})
            changes.append({"submitted": each.submitted and each.submitted - more})
        for change in changes:
            homework = (replace(each, **change) if e is each else e for e in term.homework)
            yield replace(term, homework=tuple(homework))


@settings(max_examples=100)
@given(terms())
def test_more_time_or_one_more_point_never_lowers_a_total(term):
    before = by_policy(term)[1] or 0
    for kinder in kinder_terms(term):
        assert (by_policy(kinder)[1] or 0) >= before, kinder


def test_an_extension_does_not_move_a_slip_day_to_a_lighter_assignment():
    start, late = STARTS[0], LatePolicy(percent_per_day=50)
    project = Homework("project", start, 0 * DAY, start + 3 * DAY, 10, 10, 9, late, False)
    quiz = Homework("quiz", start + DAY, 0 * DAY, start + 2 * DAY, 10, 10, 1, late, False)
    term = Term((replace(project, extension=2 * DAY), quiz), 1, 0, 0, start + 9 * DAY)
    assert by_policy(term)[1] == 95


def test_a_heavy_assignment_is_dropped_before_a_lower_light_one():
    rules = {id: Rules(weight=weight) for id, weight in {"a": 1, "b": 10, "c": 1}.items()}
    scores = {"a": (5, 10), "b": (6, 10), "c": (10, 10)}
    assert total(Syllabus(rules, drop_lowest=1), scores) == (75, ["b"])
