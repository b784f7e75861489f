"""A term in which commands, buttons, submissions and edits come in any order.

The machine keeps its own account of what people have done. After every step the course must still
hold all of it, and show one total for each student: the one that follows from that account.
TERM_SEED and TERM_EXAMPLES in the environment give other and longer runs.
"""

import inspect
import math
import os
import random
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.integrations.ways import formgrader, nbgrader, released_page, submit
from tests.support import HW, RIGHT, WRONG, configure, edit, exported, gradebook, notebook, run

SEED = int(os.environ.get("TERM_SEED", "1"))
EXAMPLES = int(os.environ.get("TERM_EXAMPLES", "2"))
WAYS = ("ours", "nbgrader", "button")
DECK = [
    *[(step, {}) for step in ("hand_in", "hand_in", "mail", "correct_time", "mark", "mark")],
    *[("edit_lesson", {"change": change}) for change in ("wording", "points", "question")],
    *[
        (step, {"way": way})
        for step in ("generate", "collect", "grade", "release_feedback", "move_due_date")
        for way in WAYS
    ],
]
DRAWN = {
    "student": st.sampled_from(["bob", "ann"]),
    "right": st.sampled_from([True, False]),
    "score": st.sampled_from([0.5, 0, 2]),
    "days": st.sampled_from([-3, -1, -6, 4]),  # from now
}
SETTLED = {
    "no-time": "on-time",
    "replaces-late": "on-time",
    "newer-work": "ignore",
    "after-feedback": "accept",
}
EXTRA = '\n<!-- #region question="extra" points=0 -->\nAny remarks?\n<!-- #endregion -->\n'


@dataclass(frozen=True)
class Attempt:
    content: bytes
    score: int  # of the checks
    time: datetime | None
    inbound: Path | None = None


@dataclass
class Account:
    """What people have done so far. The dicts are by student."""

    start: datetime
    serial: int = 0  # makes each attempt, comment and date differ from the others
    waiting: dict = field(default_factory=dict)  # the attempt that collecting should take
    counted: dict = field(default_factory=dict)
    taken_in: list = field(default_factory=list)  # every attempt that has counted
    marks: dict = field(default_factory=dict)  # the manual share of the points, and the comment
    ungraded: set = field(default_factory=set)
    due: datetime | None = None
    configured_due: datetime | None = None
    written_points: int = 2


class Term(RuleBasedStateMachine):
    def __init__(self, course, server, account):
        super().__init__()
        self.course, self.server, self.scratch = course, server, course.parent
        self.lesson = course / "assignments" / HW / "lesson.md"
        self.account = account
        self.deck = []

    @rule(data=st.data())
    def take_a_step(self, data):
        """Draw from a deck, so that even a short run takes every step in every way.

        With a rule for each step, Hypothesis would leave most of them out of each run.
        """
        if not self.deck:
            self.deck = random.Random(SEED).sample(DECK, len(DECK))
        name, given = self.deck.pop(data.draw(st.integers(0, len(self.deck) - 1)))
        note(f"{name} {given}")
        step = getattr(self, name)
        drawn = inspect.signature(step).parameters.keys() - given.keys()
        step(**given, **{each: data.draw(DRAWN[each], each) for each in sorted(drawn)})

    def step(self, way, ours, stock, *buttons):
        if way == "ours":
            run(self.course, *ours)
        elif way == "nbgrader":
            nbgrader(self.course, stock, HW)
        else:
            for path in buttons:
                self.server.press(path)

    def new_work(self, right):
        self.account.serial += 1
        answers = dict(RIGHT if right else WRONG)
        answers["penalty"] += f"  # attempt {self.account.serial}"
        return notebook(self.course, answers, "It shrinks."), 8 if right else 4

    def count(self, student, attempt):
        self.account.counted[student] = attempt
        self.account.taken_in.append(attempt)
        self.account.ungraded.add(student)

    def begin(self):
        self.hand_in("ann", right=True)
        self.hand_in("bob", right=False)
        self.collect("button")
        self.grade("ours")
        self.mark("ann", 1.5)
        self.move_due_date("button", days=-2)

    def hand_in(self, student, right):
        content, score = self.new_work(right)
        now = datetime.now(UTC)
        folder = submit(self.course, student, content, f"{now:%F %T.%f} UTC")
        self.account.waiting[student] = Attempt(content, score, now, folder)

    def mail(self, student, right):
        content, score = self.new_work(right)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / f"{student}.ipynb").write_bytes(content)
        run(self.course, "collect", HW, "--from", folder)
        self.account.waiting.pop(student, None)
        self.count(student, Attempt(content, score, None))

    def collect(self, way):
        self.step(way, ["collect", HW], "collect", f"assignment/{HW}/collect")
        while self.account.waiting:
            self.count(*self.account.waiting.popitem())

    def correct_time(self, student, days):
        if student in self.account.waiting:
            self.collect("ours")
        time = self.account.start + timedelta(days=days, hours=-1)
        run(self.course, "set-time", HW, student, f"{time:%F %R} UTC")
        self.account.counted[student] = replace(self.account.counted[student], time=time)
        self.account.ungraded.add(student)

    def grade(self, way):
        buttons = [
            f"submission/{HW}/{student}/autograde" for student in sorted(self.account.ungraded)
        ]
        self.step(way, ["grade", HW], "autograde", *buttons)
        self.account.ungraded.clear()

    def mark(self, student, score):
        self.account.serial += 1
        comment = f"Comment {self.account.serial}."
        with gradebook(self.course) as book:
            grade_id = book.find_grade("shrinking", HW, HW, student).id
            points = book.find_grade_cell("shrinking", HW, HW).max_score
            comment_id = book.find_comment("shrinking", HW, HW, student).id
        self.server.ask("PUT", f"grade/{grade_id}", {"manual_score": score})
        self.server.ask("PUT", f"comment/{comment_id}", {"manual_comment": comment})
        self.account.marks[student] = (score / points, comment)

    def move_due_date(self, way, days):
        account = self.account
        account.serial += 1
        due = account.start + timedelta(days=days, hours=6, minutes=account.serial)
        in_formgrader = {"duedate_notimezone": f"{due:%FT%R}", "duedate_timezone": "+0000"}
        if way == "ours":
            configure(self.course, f'assignments = {{{HW!r}: {{"due": "{due:%F %R}"}}}}')
            if account.due != account.configured_due:  # both sides have now been changed
                refusal = run(self.course, "feedback", HW, code=1)
                assert all(f"{each:%F %R}" in refusal for each in (due, account.due))
                listed = self.server.ask("GET", f"assignment/{HW}")["display_duedate"]
                assert f"{due:%F %R}" in listed
                self.server.ask("PUT", f"assignment/{HW}", in_formgrader)
            account.configured_due = due
        elif way == "nbgrader":
            run(self.course, "feedback", HW)  # copies any date that the settings have just got
            nbgrader(self.course, "db assignment add", HW, f"--duedate={due:%F %T} UTC")
        else:
            self.server.ask("PUT", f"assignment/{HW}", in_formgrader)
        account.due = due

    def edit_lesson(self, change):
        text = self.lesson.read_text()
        if change == "wording":
            edit(self.lesson, "One remedy", "Take note. One remedy")
            return
        if change == "points":
            old = self.account.written_points
            edit(self.lesson, f"points={old}", f"points={old + 1}")
            self.account.written_points += 1
        else:
            self.lesson.write_text(text.replace(EXTRA, "") if EXTRA in text else text + EXTRA)
        self.account.ungraded |= self.account.counted.keys()

    def generate(self, way):
        self.step(way, ["build", HW], "generate_assignment", f"assignment/{HW}/assign")
        built = (self.course / "grading/release" / HW / f"{HW}.ipynb").read_text()
        assert built.count("Take note.") == self.lesson.read_text().count("Take note.")

    def release_feedback(self, way):
        reached = {
            student: attempt.inbound
            for student, attempt in self.account.counted.items()
            if attempt.inbound and student not in self.account.ungraded
        }
        ours, button = ["feedback", HW, "--release"], f"assignment/{HW}/release_feedback"
        self.step(way if reached else "ours", ours, "release_feedback", button)
        for student, inbound in reached.items():
            assert total_on(released_page(self.course, inbound)) == self.total(student)

    def total(self, student):
        attempt = self.account.counted[student]
        share = self.account.marks.get(student, (0,))[0]
        earned = attempt.score + share * self.account.written_points
        overdue = (attempt.time - self.account.due) / timedelta(days=1) if attempt.time else 0
        penalty = max(0, math.ceil(overdue)) * (8 + self.account.written_points) / 10
        return pytest.approx(max(0, earned - penalty), abs=1e-4)

    @invariant()
    def no_work_is_lost(self):
        work = self.course / "grading"
        kept = {path.read_bytes() for path in work.glob(f"attempts/*/{HW}/*/*.ipynb")}
        for student, attempt in self.account.counted.items():
            (path,) = work.glob(f"submitted/{student}/{HW}/*.ipynb")
            assert path.read_bytes() == attempt.content
            kept.add(attempt.content)
            if attempt.time:
                assert path.with_name("timestamp.txt").read_text() == f"{attempt.time:%F %T.%f} UTC"
        assert {each.content for each in self.account.taken_in} <= kept

    @invariant()
    def no_mark_or_date_is_lost(self):
        with gradebook(self.course) as book:
            for student, (share, comment) in self.account.marks.items():
                mark = book.find_grade("shrinking", HW, HW, student)
                assert mark.manual_score == pytest.approx(share * mark.max_score)
                assert book.find_comment("shrinking", HW, HW, student).manual_comment == comment
        assert self.server.ask("GET", f"assignment/{HW}")["duedate"] == f"{self.account.due:%FT%T}"

    @invariant()
    def there_is_one_total(self):
        shown = {row["student"]: row for row in self.server.ask("GET", f"submissions/{HW}")}
        # In a copy, so that looking does not itself bring anything up to date.
        copy = shutil.copytree(self.course, self.scratch / "copy")
        rows = exported(copy, HW, "--pending-as-zero")
        run(copy, "feedback", HW)
        for student in self.account.counted:
            pages = list(copy.glob(f"grading/feedback/{student}/{HW}/*.html"))
            if student in self.account.ungraded and not shown[student]["autograded"]:
                assert (rows[student]["score"], pages) == ("", [])
            else:
                totals = [float(rows[student]["score"]), shown[student]["score"]]
                assert [*totals, *map(total_on, pages)] == [self.total(student)] * 3
        shutil.rmtree(copy)


def total_on(page):
    return float(re.search(r"<h1[^>]*>\s*([\d.]+) / ", page.read_text())[1])


def restore(course, saved):
    """Put a course back as it was saved, under a server that has its gradebook open."""
    book = course / "grading/gradebook.db"
    for path in [*course.iterdir(), *book.parent.iterdir()]:
        if path not in (book, book.parent):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(saved, course, dirs_exist_ok=True, ignore=shutil.ignore_patterns(book.name))
    old, new = sqlite3.connect(saved / "grading" / book.name), sqlite3.connect(book)
    with closing(old), closing(new):
        old.backup(new)


@pytest.mark.slow
def test_no_order_of_steps_loses_anything_or_splits_a_total(course):
    configure(course, 'late = {"percent_per_day": 10}')
    configure(course, f"settle = {SETTLED}")
    account = Account(datetime.now(UTC).replace(second=0, microsecond=0))
    with formgrader(course) as server:
        Term(course, server, account).begin()
        saved = shutil.copytree(course, course.parent / "saved")

        @seed(SEED)
        def term():
            restore(course, saved)
            return Term(course, server, deepcopy(account))

        bounds = settings(
            max_examples=EXAMPLES,
            stateful_step_count=len(DECK),
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(term, settings=bounds)
