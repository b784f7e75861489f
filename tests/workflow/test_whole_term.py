"""A state machine runs a term, and after every step compares it with term_model.py.

Each exported grade is the model's, and is blank, with a reason, only where the model sees something
to wait for. No work, mark or decision is lost, and no page has another total than the export.
In the environment, TERM_SEEDS="7 8 9" gives the long run other seeds, and TERM_EXAMPLES more terms
for each. Every student is simulated.
"""

import csv
import inspect
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import tempfile
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
import sqlalchemy
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from autograder.gradebook import marks
from autograder.gradebook.gradebook import CellKey, open_unlocked
from autograder.settings.course import load_course
from autograder.workflow import recorder
from autograder.workflow.doubts import list_doubts
from autograder.workflow.pages import refresh_pages
from tests.engines.checks.workshop import cell
from tests.integrations.ways import nbgrader, released_page, submit
from tests.support import HW, edit, gradebook, notebook, place, rows_of, run
from tests.workflow.term_model import DAY, STUDENTS, Assignment, Mark, Term, Work
from tests.workflow.test_watch import PATIENCE, in_a_thread, wait_for

SEEDS = [int(each) for each in os.environ.get("TERM_SEEDS", "1").split()]
EXAMPLES = int(os.environ.get("TERM_EXAMPLES", "1"))
TRIES = 1
FILES = {
    "assignments/{}/lesson.md": cell("from autograder import check", 'tags=["setup"]')
    + cell("def double(x):\n    raise NotImplementedError()")
    + cell('check("double")')
    + '<!-- #region question="why" points=2 -->\nWhy?\n<!-- #endregion -->\n',
    "reference/{}/solution.py": "def double(x):\n    return 2 * x\n",
    "reference/{}/seed.txt": "a seed",
    "reference/{}/test_hidden.py": "import pytest\n\n"
    '@pytest.mark.points(8, exercise="double")\n'
    "def test_double(student):\n    assert student.double(3) == 6\n",
}

# What each parameter of a step is drawn from. A value that is listed twice is the likelier.
VALUES = {
    "assignment": ["hw1", "hw2"],
    "student": STUDENTS,
    "way": ["ours", "nbgrader"],
    "is_right": [True, True, False],
    "same_answer": [True, True, False],
    "share": [0, 0.25, 0.5, 1, 1.5],
    "days_ago": [1, 2, 3, 5],
    "due_in_days": [-7, -5, -4, -3, -2, -1, 1],
    "days": [0, 1, 2, 3],
    "points": [2, 4, 5],
    "groups": [[], [["ann", "ben"]], [["ben", "cleo"]], [[*STUDENTS]]],
}
# The steps of one round. Those that start a worker take a second each, and the others far less.
QUICK_ROUND = """
    hand_in backdate mail collect grade grade watch correct_time mark mark mark
    move_due_date move_due_date extend accommodate set_slip_days adjust regroup change_points
    settle settle undo undo release_feedback export_otherwise kill:collect kill:settle
""".split()  # noqa: SIM905
LONG_ROUND = (
    QUICK_ROUND
    + """
    hand_in hand_in hand_in mail collect grade grade grade build excuse mark mark settle undo
    regroup move_due_date kill:mail kill:grade kill:undo kill:correct_time kill:release_feedback
""".split()  # noqa: SIM905
)
WRITING_EVENTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "commit"}


def run_until_killed(course, words, writes):
    """Run a command in this process, which kills itself just before that many writes are done."""
    counter, pid = count(1), os.getpid()

    def before(event, arguments):
        is_write = event in WRITING_EVENTS or (event == "open" and arguments[2] & os.O_CREAT)
        if is_write and os.getpid() == pid and next(counter) == writes:
            os.kill(pid, signal.SIGKILL)

    # The count of writes must not depend on the machine's speed, or on what it has compiled.
    recorder.SECONDS_BETWEEN_COMMITS, sys.dont_write_bytecode = 0, True
    sys.addaudithook(before)
    sqlalchemy.event.listen(sqlalchemy.Engine, "commit", lambda _: before("commit", ()))
    run(course, *words)


def title_of(page):
    return re.search(r"<h1>(.*?)</h1>", page.read_text())[1]


def content_of(course, assignment, work):
    code = f"def double(x):\n    return {2 if work.is_right else 5} * x  # attempt {work.serial}"
    return notebook(course, {"double": code}, work.answer, assignment.id)


def write_settings(course, term):
    """hw1 has its dates here. hw2 has them in nbgrader's gradebook."""
    rules = {
        id: {"groups": each.groups, "excused": each.excused}
        for id, each in term.assignments.items()
    }
    hw1 = term.assignments["hw1"]
    rules["hw1"]["due"] = f"{hw1.due:%F %R}"
    rules["hw1"]["extensions"] = {
        student: f"{hw1.due + days * DAY:%F %R}" for student, days in hw1.extensions.items() if days
    }
    values = {
        "course_id": "course",
        "late": {"percent_per_day": 10},
        "tries": TRIES,
        "slip_days": term.slip_days,
        "accommodations": {each: {"extra_days": days} for each, days in term.extra_days.items()},
        "assignments": rules,
    }
    lines = (f"{name} = {value!r}\n" for name, value in values.items())
    (course / "course_config.py").write_text("".join(lines))


class Machine(RuleBasedStateMachine):
    def __init__(self, course, term, rounds, number, seen):
        super().__init__()
        self.course, self.term, self.rounds, self.number = course, term, rounds, number
        self.seen = seen  # counts of what happened
        self.serials = count(10)
        self.folders = {}  # in the exchange, by the work's serial
        self.is_killing = False
        self.may_have_stale_pages = False  # until the next command, as the docs allow

    @initialize(salt=st.integers(0, 999))
    def shuffle_the_steps(self, salt):
        self.rng = random.Random(f"{self.number} {salt}")
        self.steps = [step for each in self.rounds for step in self.rng.sample(each, len(each))]

    @rule(data=st.data())
    def take_a_step(self, data):
        """With a rule for each step, Hypothesis would leave most of them out of a short run."""
        self.data, self.before = data, deepcopy(self.term)
        prefix, _, name = self.steps.pop().rpartition(":")
        self.is_killing = bool(prefix)
        step = getattr(self, name)
        drawn = {each: self.pick(VALUES[each]) for each in inspect.signature(step).parameters}
        note(f"{prefix} {name} {drawn}".strip())
        if "assignment" in drawn:
            drawn["assignment"] = self.term.assignments[drawn["assignment"]]
        step(**drawn)
        self.is_killing = False
        for each in self.term.assignments.values():
            # The docs do not say whether a group's marks go over before `grade` has run.
            if each.asks_for_grading and (each.groups or name == "regroup"):
                self.check_everything()
                self.grade_all(each)

    def pick(self, options):
        """Draw one. They are shuffled, or Hypothesis's first run would always take the first."""
        index = self.data.draw(st.integers(0, len(options) - 1))
        return self.rng.sample(options, len(options))[index]

    def pick_where(self, condition):
        """Draw an assignment and a student who meet a condition, if any do."""
        pairs = [
            (a, s) for a in self.term.assignments.values() for s in STUDENTS if condition(a, s)
        ]
        assignment, student = self.pick(pairs) if pairs else (None, None)
        note(f"    for {assignment and assignment.id}, {student}")
        return assignment, student

    def command(self, *words, stock=None, way="ours", is_done=lambda: False):
        """Run a command that the model has just taken. One that is killed is run again."""
        self.may_have_stale_pages = False
        if self.is_killing:
            writes = self.pick(range(1, 24))
            process = multiprocessing.get_context("fork").Process(
                target=run_until_killed, args=(self.course, words, writes)
            )
            process.start()
            process.join()
            note(f"    at write {writes}: exit code {process.exitcode}")
            assert process.exitcode in (0, -signal.SIGKILL)
            if not process.exitcode:
                return
            self.seen["kills"] += 1
            self.check_half_done()
            if is_done():
                return
        if way == "nbgrader":
            nbgrader(self.course, stock, words[1])
        else:
            run(self.course, *words)

    def change_settings(self):
        write_settings(self.course, self.term)
        self.may_have_stale_pages = True

    # What students do

    def new_work(self, assignment, student, is_right, same_answer, time):
        serial, last = next(self.serials), assignment.work(student)
        answer = last.answer if last and same_answer else f"Answer {serial}."
        return Work(serial, is_right, answer, datetime.now(UTC), time)

    def send(self, assignment, student, work):
        content, stamp = content_of(self.course, assignment, work), f"{work.time:%F %T.%f} UTC"
        self.folders[work.serial] = submit(self.course, student, content, stamp, assignment.id)
        assignment.waiting[student].append(work)
        self.may_have_stale_pages = True

    def past(self, days_ago):
        """A time that no other work has."""
        return self.term.start - days_ago * DAY + timedelta(hours=-8, minutes=next(self.serials))

    def hand_in(self, assignment, student, is_right, same_answer):
        work = self.new_work(assignment, student, is_right, same_answer, datetime.now(UTC))
        self.send(assignment, student, work)

    def backdate(self, is_right, same_answer, days_ago):
        time = self.past(days_ago)

        def would_be_newest(assignment, student):
            works = assignment.attempts[student] + assignment.waiting[student]
            return all(e.time and e.time < time and e.serial not in self.folders for e in works)

        assignment, student = self.pick_where(would_be_newest)
        if assignment:
            work = self.new_work(assignment, student, is_right, same_answer, time)
            work.is_backdated = True
            self.send(assignment, student, work)

    def mail(self, assignment, student, is_right, same_answer):
        work = self.new_work(assignment, student, is_right, same_answer, None)
        folder = Path(tempfile.mkdtemp(dir=self.course.parent))
        (folder / f"{student}.ipynb").write_bytes(content_of(self.course, assignment, work))
        assignment.attempts[student].append(work)
        for each in assignment.waiting[student]:  # a decision holds until the work changes
            each.decisions.clear()
        self.command("collect", assignment.id, "--from", folder)

    # Commands

    def collect(self, assignment, way):
        assignment = self.pick_where(lambda a, s: a.waiting[s])[0] or assignment
        assignment.collect()
        self.command("collect", assignment.id, stock="collect", way=way)

    def grade(self, assignment, way):
        ungraded = self.pick_where(lambda a, s: a.work(s) and not a.is_graded(s))[0]
        self.grade_all(ungraded or assignment, way)

    def grade_all(self, assignment, way="ours"):
        assignment.grade()
        assignment.asks_for_grading = False
        options = ["--jobs", 1, "--force"] if self.is_killing else ["--jobs", 1]
        self.command("grade", assignment.id, *options, stock="autograde", way=way)

    def build(self, assignment, way):
        self.command("build", assignment.id, stock="generate_assignment", way=way)

    def watch(self, assignment, student, is_right, same_answer):
        """Hand in while `watch` runs. It gives a score only within the group's tries."""
        self.hand_in(assignment, student, is_right, same_answer)
        work = assignment.waiting[student][-1]
        page = released_page(self.course, self.folders[work.serial], assignment.id)
        in_one_round = patch("autograder.workflow.watch.WAIT_SECONDS", PATIENCE)  # at any speed
        answered = self.pages_sent(assignment)
        with in_one_round, in_a_thread(self.course, [assignment.id]):
            wait_for(page.exists)
        assignment.collect()
        self.may_have_stale_pages = True  # it turns to other pages once it has been idle a while
        sent = self.pages_sent(assignment)  # it also grades and answers earlier submissions
        assignment.grade([assignment.submitter(author) for author, _ in sent.keys() - answered])
        assignment.tries |= {key for key, text in sent.items() if "This was try" in text}
        used = sum(author in assignment.members(student) for author, _ in assignment.tries)
        if title_of(page) == "Received":
            assert used >= TRIES
        else:
            assert used <= TRIES
            assert 'id="restricted"' in page.read_text()
            self.check_page(assignment, student, page)
        self.check_everything()
        self.grade_all(assignment)

    def pages_sent(self, assignment):
        """The text of each page in the exchange, by the author and serial of collected work."""
        pages = {
            (author, work.serial): released_page(self.course, folder, assignment.id)
            for author, works in assignment.attempts.items()
            for work in works
            if (folder := self.folders.get(work.serial))
        }
        return {key: page.read_text() for key, page in pages.items() if page.exists()}

    def correct_time(self, days_ago):
        assignment, student = self.pick_where(lambda a, s: a.own_work(s) and not a.waiting[s])
        work = assignment.own_work(student)
        work.time, work.is_backdated, assignment.asks_for_grading = self.past(days_ago), False, True
        self.command("set-time", assignment.id, student, f"{work.time:%F %R}")

    def adjust(self, days):
        assignment, student = self.pick_where(lambda a, s: a.is_graded(s))
        if assignment:
            assignment.adjustments[student] = -days / 2
            self.command("adjust", assignment.id, student, "--points", -days / 2)

    def release_feedback(self, assignment, way):
        graded = [each for each in assignment.submitters() if assignment.is_graded(each)]
        sent = {each: self.folders.get(assignment.work(each).serial) for each in graded}
        way = way if any(sent.values()) else "ours"  # nbgrader's fails if it has nothing to send
        self.command("feedback", assignment.id, "--release", stock="release_feedback", way=way)
        for student, folder in sent.items():
            if folder and not assignment.asks_for_grading:
                page = released_page(self.course, folder, assignment.id)
                self.check_page(assignment, student, page)
                assert page.read_text() == self.pages(assignment, student)[0].read_text()
        pages = [page for each in STUDENTS for page in self.pages(assignment, each)]
        are_whole = {'id="restricted"' not in page.read_text() for page in pages}
        assert False not in are_whole or not self.term.is_closed(assignment)
        if True in are_whole and not assignment.whole_pages_at:
            assignment.whole_pages_at = datetime.now(UTC)

    # Marks and decisions

    def mark(self, share, way):
        """Mark what the grading page shows, which is the work that was graded last."""

        def is_shown(assignment, student):
            is_alone = assignment.members(student) == [student]
            is_current = assignment.is_graded(student) and not assignment.asks_for_grading
            is_listed = student in assignment.submitters() and student in assignment.graded
            return is_listed and (is_current or (is_alone and way == "nbgrader"))

        def is_waiting(assignment, student):
            return is_shown(assignment, student) and not assignment.mark(student)

        assignment, student = self.pick_where(is_waiting)
        if not assignment:
            assignment, student = self.pick_where(is_shown)
        if not assignment:
            return
        id, answer = assignment.id, assignment.graded[student][0].answer
        mark = Mark(next(self.serials), share, answer)
        if old := assignment.marks.get(student):  # a decision can be undone while its score stands
            mark.decisions = old.decisions
        assignment.set_mark(student, mark)
        if way == "nbgrader":
            with gradebook(self.course) as book:
                grade = book.find_grade("why", id, id, student)
                grade.manual_score, grade.needs_manual_grade = share * grade.max_score, False
                book.find_comment("why", id, id, student).manual_comment = mark.comment
                book.db.commit()
            self.may_have_stale_pages = True
            return
        course, item = load_course(self.course), CellKey(id, "why")
        with open_unlocked(course) as book:
            shown = marks.read(book, id).get((student, item), marks.NO_MARK)
            score, answer = share * book.points(id)[item], book.answers(id)[student, item]
            given = marks.ManualMark(score, 0, mark.comment, answer=answer, given_by="tess")
            assert marks.save_all(book, id, [marks.Edit(student, item, given, shown)]).stored
        refresh_pages(course)

    def doubts(self, *, settled):
        groups = list_doubts(load_course(self.course), settled=settled)
        return {(g.assignment, d.student, d.kind): d for g in groups for d in g.doubts}

    def settle(self):
        """Decide one of the doubts that a TA is shown. If there is none, a mark causes one."""
        if not self.doubts(settled=False):
            self.mark(1.5, self.pick(VALUES["way"]))
            self.before = deepcopy(self.term)
        if doubts := self.doubts(settled=False):
            id, student, kind = key = self.pick(sorted(doubts))
            choice = self.pick([each.name for each in doubts[key].choices])
            note(f"    {key}: {choice}")
            self.seen[f"{kind} {choice}"] += 1
            self.term.assignments[id].settle(student, kind, choice)
            words = ("settle", id, kind, choice, "--student", student)
            self.command(*words, is_done=lambda: key not in self.doubts(settled=False))

    def undo(self):
        """Take a decision back. If none is listed, first make one about a mark."""
        if not self.doubts(settled=True):
            self.mark(1.5, self.pick(VALUES["way"]))
            for id, student, kind in sorted(self.doubts(settled=False)):
                if kind == "above-points":
                    self.term.assignments[id].settle(student, kind, "cap")
                    run(self.course, "settle", id, kind, "cap", "--student", student)
            self.check_everything()
            self.before = deepcopy(self.term)
        if doubts := self.doubts(settled=True):
            id, student, kind = key = self.pick(sorted(doubts))
            note(f"    {key}")
            self.seen[f"{kind} undone"] += 1
            self.term.assignments[id].undo(student, kind)
            words = ("settle", id, kind, "--undo", "--student", student)
            self.command(*words, is_done=lambda: key not in self.doubts(settled=True))

    # Edits of the course

    def change_points(self, assignment, points):
        lesson = self.course / "assignments" / assignment.id / "lesson.md"
        edit(lesson, f"points={assignment.question_points}", f"points={points}")
        assignment.question_points, self.may_have_stale_pages = points, True

    def move_due_date(self, assignment, due_in_days):
        hours = 6 if assignment.id == "hw1" else 7
        assignment.due = self.term.start + timedelta(days=due_in_days, hours=hours)
        if assignment.id == "hw2":
            nbgrader(
                self.course, "db assignment add", "hw2", f"--duedate={assignment.due:%F %T} UTC"
            )
        self.change_settings()

    def extend(self, days):
        assignment, student = self.pick_where(lambda a, s: a.id == "hw1" or s in a.graded)
        assignment.extensions[student] = days
        if assignment.id == "hw2":
            with gradebook(self.course) as book:
                book.grant_extension("hw2", student, days=days)
        self.change_settings()

    def accommodate(self, student, days):
        self.term.extra_days = {student: days}
        self.change_settings()

    def set_slip_days(self, days):
        self.term.slip_days = days
        self.change_settings()

    def excuse(self, assignment, student):
        assignment.excused = [] if assignment.excused else [student]
        self.change_settings()

    def regroup(self, assignment, groups):
        if assignment.groups:
            self.grade_all(assignment)
        assignment.regroup(groups)
        self.change_settings()

    # What must hold

    def exported(self):
        """The scores by assignment and student, and the reasons that were given for blanks."""
        output = self.course.parent / "grades.csv"
        printed = run(self.course, "export", "--output", output)
        return self.scores_in(output), " ".join(printed.split())

    def scores_in(self, path):
        with path.open(newline="") as file:
            rows = {(row["assignment"], row["student_id"]): row for row in csv.DictReader(file)}
        return {key: round(float(r["score"]), 4) if r["score"] else None for key, r in rows.items()}

    def pages(self, assignment, student):
        return list(self.course.glob(f"grading/feedback/{student}/{assignment.id}/*.html"))

    def check_page(self, assignment, student, page):
        """Any page, final or not, has a total that some way to settle the doubts would give."""
        score, points = map(float, re.findall(r"[\d.]+", title_of(page)))
        assert points == assignment.points
        assert round(score, 4) in {each for each, _ in self.term.outcomes(assignment, student)}

    def check_half_done(self):
        for (id, student), score in self.exported()[0].items():
            either = [
                each.expected(each.assignments[id], student) for each in (self.before, self.term)
            ]
            assert score in (None, *(each.score for each in either)), (id, student)

    @invariant()
    def check_everything(self):
        self.check_grades_and_pages()
        self.check_that_no_mark_is_lost()
        self.check_that_no_work_is_lost()

    def check_grades_and_pages(self):
        pages = self.course.glob("grading/feedback/*/*/*.html")
        written = {page: page.read_bytes() for page in pages}
        scores, printed = self.exported()
        if not self.may_have_stale_pages:  # or else the export has just mended them
            assert [page for page, old in written.items() if page.read_bytes() != old] == []
        self.may_have_stale_pages = False
        assert len(scores) == len(self.term.assignments) * len(STUDENTS)
        for (id, student), score in scores.items():
            assignment, where = self.term.assignments[id], (id, student, printed)
            expected = self.term.expected(assignment, student)
            assert score == expected.score or (score is None and expected.may_be_blank), where
            self.seen["blank" if score is None else "final"] += 1
            is_excused = student in assignment.excused
            if score is None and assignment.work(student) and not is_excused:
                assert re.search(rf"\b{student}\b[^:]*: (waits for|has work)[^(]", printed), where
            for page in self.pages(assignment, student):
                if score is not None:
                    assert title_of(page) == f"{score:g} / {assignment.points}", where
                elif not is_excused:
                    assert title_of(page).endswith("so far"), where
                if self.term.is_open(assignment):
                    assert 'id="restricted"' in page.read_text(), where

    def check_that_no_mark_is_lost(self):
        with gradebook(self.course) as book:
            for id, assignment in self.term.assignments.items():
                for student, mark in assignment.marks.items():
                    grade = book.find_grade("why", id, id, student)
                    has_score = mark and mark.share is not None
                    score = mark.share * grade.max_score if has_score else None
                    assert grade.manual_score == pytest.approx(score), (id, student)
                    comment = book.find_comment("why", id, id, student).manual_comment
                    assert not has_score or comment == mark.comment, (id, student)

    def check_that_no_work_is_lost(self):
        for id, assignment in self.term.assignments.items():
            for student, works in assignment.attempts.items():
                files = self.course.glob(f"grading/*/{student}/{id}/**/*.ipynb")
                kept = "".join(each.read_text() for each in files if "autograded" not in each.parts)
                assert all(f'# attempt {each.serial}"' in kept for each in works), (id, student)

    def export_otherwise(self, assignment):
        """The other exports agree with the first."""
        scores, output = self.exported()[0], self.course.parent / "other.csv"
        nbgrader(self.course, "export", f"--to={output}")
        assert self.scores_in(output) == scores
        run(self.course, "export", assignment.id, "--by-question", "--output", output)
        for student, row in rows_of(output).items():
            score = None if row["score"] in ("", "EX") else round(float(row["score"]), 4)
            assert score == scores[assignment.id, student]
        run(self.course, "export", "--totals", "--output", output)
        for student, row in rows_of(output).items():
            own = [each for each in self.term.assignments.values() if student not in each.excused]
            handed_in = [each for each in own if each.work(student) or each.has_newer_work(student)]
            earned = [scores[each.id, student] for each in handed_in]
            if None in earned:
                assert (row["total"], bool(row["reason"])) == ("", True)
            elif own and all(each in handed_in or self.term.is_closed(each) for each in own):
                total = 100 * sum(earned) / sum(each.points for each in own)
                assert float(row["total"]) == pytest.approx(total, abs=0.01)


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A course whose early work is graded and marked, and the model of it."""
    course = tmp_path_factory.mktemp("begun") / "course"
    start = datetime.now(UTC).replace(second=0, microsecond=0)
    hw1 = Assignment("hw1", start + timedelta(days=-5, hours=6))
    hw2 = Assignment("hw2", start + timedelta(days=-2, hours=7))
    term = Term(start, {"hw1": hw1, "hw2": hw2}, slip_days=1)
    run(course, "init")
    for folder in ("assignments", "reference"):
        shutil.rmtree(course / folder / HW)
    for id in term.assignments:
        for name, text in FILES.items():
            (path := course / name.format(id)).parent.mkdir(exist_ok=True)
            path.write_text(text)
    write_settings(course, term)
    (roster := course.parent / "roster.csv").write_text(
        "id,last_name\n" + "".join(f"{each},Simulated\n" for each in STUDENTS)
    )
    run(course, "roster", roster)
    serials = count()
    for assignment, students in ((hw1, STUDENTS[:2]), (hw2, STUDENTS)):
        id = assignment.id
        run(course, "release", id, "--force")
        for days_ago, student in zip((4, 6, 7), students, strict=False):
            serial, time = next(serials), start - days_ago * DAY
            work = Work(serial, True, f"Answer {serial}.", time, time)
            content = content_of(course, assignment, work)
            place(course, student, content, f"{time:%F %R}", f"{id}.ipynb", id)
            assignment.attempts[student].append(work)
            assignment.marks[student] = Mark(serial, 0.5, work.answer)
        run(course, "grade", id, "--jobs", 1)
        assignment.grade()
        with gradebook(course) as book:
            for student, mark in assignment.marks.items():
                grade = book.find_grade("why", id, id, student)
                grade.manual_score, grade.needs_manual_grade = 1, False
                book.find_comment("why", id, id, student).manual_comment = mark.comment
            book.db.commit()
    nbgrader(course, "db assignment add", "hw2", f"--duedate={hw2.due:%F %T} UTC")
    run(course, "status")
    return course, term


def run_terms(begun, folder, number, rounds, terms):
    """Take the steps of each round in a random order. Return counts of what happened."""
    seen = Counter()

    @seed(number)
    def machine():
        course = shutil.copytree(begun[0], Path(tempfile.mkdtemp(dir=folder)) / "course")
        return Machine(course, deepcopy(begun[1]), rounds, number, seen)

    bounds = settings(
        max_examples=terms,
        stateful_step_count=1 + sum(map(len, rounds)),
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=bounds)
    print(sorted(seen.items()))
    return seen


def test_a_short_term(begun, tmp_path):
    seen = run_terms(begun, tmp_path, 0, [QUICK_ROUND], terms=1)
    assert seen["final"] > seen["blank"] / 2
    assert seen["kills"]


@pytest.mark.slow
@pytest.mark.parametrize("number", SEEDS)
def test_a_long_term(begun, tmp_path, number):
    seen = run_terms(begun, tmp_path, number, [LONG_ROUND] * 2, terms=EXAMPLES)
    assert seen["final"] > seen["blank"] / 10
    assert seen["kills"]
