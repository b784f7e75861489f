"""`autograder watch`: the time from a student's Submit to their page in the exchange.

A submission is written into the exchange as `nbgrader submit` writes it, whose own seconds of
start-up are left out. Its page counts as there from the moment that its file was written.
"""

import secrets
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import click
import psutil
from nbgrader.utils import notebook_hash

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import write_files
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.reports.terminal import say
from autograder.settings.course import load_course
from autograder.workflow.simulated import AnswerBank, filled_in
from benchmarks.measure import resident_mb, run
from benchmarks.students import Simulated, simulate

ROOT = Path(__file__).parent.parent
ID, COURSE_ID = "gradient_descent", "simulated"
GOAL_SECONDS, GOAL_AFTER_THE_CROWD = 3.0, 60.0
CROWD_PER_MINUTE = 400
PAUSE_SECONDS = 0.3  # between an answer and the next single submission
GIVE_UP_SECONDS = 600


class Sent(NamedTuple):
    """One submission, and where its page will be."""

    student: Simulated
    at: float
    page: Path


class Watched:
    """A course with one released assignment, and the command that watches it."""

    def __init__(self, folder: Path) -> None:
        lesson = load_lesson(load_course(ROOT), ID)
        self.bank, self._folder = AnswerBank.of(lesson), folder
        lesson.copy_to(folder)
        (folder / "course_config.py").write_text(f"course_id = {COURSE_ID!r}")
        run(f"autograder release {ID} --force", folder)
        self._notebook = (folder / "grading/release" / ID / f"{ID}.ipynb").read_bytes()
        self._exchange = load_course(folder).exchange / COURSE_ID
        self.peak_mb = 0.0
        log = folder / "watch.log"
        with log.open("w") as file:
            self.process = subprocess.Popen(["autograder", "watch"], cwd=folder, stdout=file)
        while "Watching" not in log.read_text():
            self._pause(0.1)

    def submit(self, student: Simulated) -> Sent:
        content = filled_in(self._notebook, student.answers, "Simulated.")
        at, secret = time.time(), secrets.token_hex(64)
        stamp = f"{datetime.now(UTC):%F %T.%f} UTC"
        files = {
            f"{ID}.ipynb": content,
            "timestamp.txt": stamp.encode(),
            "submission_secret.txt": secret.encode(),
        }
        write_files(self._exchange / "inbound" / f"{student.id}+{ID}+{stamp}+simulated000", files)
        key = notebook_hash(secret=secret, notebook_id=ID)
        return Sent(student, at, self._exchange / "feedback" / f"{key}.html")

    def answered_at(self, sent: Sent) -> float:
        """Wait for a page, and stop unless it has a verdict, and faults a wrong answer alone."""
        while not sent.page.exists():
            if time.time() > sent.at + GIVE_UP_SECONDS:
                raise SystemExit(f"{sent.student.id} got no page.")
            self._pause(0.25)
        page = sent.page.read_text()
        if "This was try" not in page or page.count("✗") != bool(sent.student.wrong):
            raise SystemExit(f"The page of {sent.student.id} is wrong:\n{page[-3000:]}")
        return sent.page.stat().st_mtime

    def memory_mb(self) -> float:
        """The memory of the command and of all that it has started."""
        command = psutil.Process(self.process.pid)
        return resident_mb([command, *command.children(recursive=True)])

    def _pause(self, seconds: float) -> None:
        if self.process.poll() is not None:
            raise SystemExit("`autograder watch` has ended.")
        self.peak_mb = max(self.peak_mb, self.memory_mb())
        time.sleep(seconds)

    def singly(self, students: list[Simulated]) -> str:
        waits = []
        for student in students:
            time.sleep(PAUSE_SECONDS)
            sent = self.submit(student)
            waits.append(self.answered_at(sent) - sent.at)
        high = quantiles(waits, n=20, method="inclusive")[-1]
        return (
            f"median {median(waits):.2f} s, 95th percentile {high:.2f} s "
            f"({_verdict(high, GOAL_SECONDS)}), with {self.memory_mb():.0f} MB"
        )

    def crowd(self, students: list[Simulated]) -> str:
        began, sent = time.time(), []
        for number, student in enumerate(students):
            wait = max(0.0, began + number * 60 / CROWD_PER_MINUTE - time.time())
            (time.sleep if number % 10 else self._pause)(wait)
            sent.append(self.submit(student))
        after = max(map(self.answered_at, sent)) - sent[-1].at
        return (
            f"{len(sent)} in {sent[-1].at - began:.0f} s are all answered {after:.1f} s after the "
            f"last ({_verdict(after, GOAL_AFTER_THE_CROWD)})"
        )


def _verdict(seconds: float, goal: float) -> str:
    return f"{'within' if seconds <= goal else 'MISSES'} the goal of {goal:g} s"


def time_watch(scratch: Path, *, singles: int = 10, crowd: int = CROWD_PER_MINUTE) -> list[str]:
    """Time single submissions before and after a crowd, and return the findings as sentences."""
    watched = Watched(scratch / "watched")
    try:
        students = simulate(watched.bank, crowd + singles)
        first, rest = students[:singles], students[singles:]
        return [
            f"watch, {singles} singly in a new class: {watched.singly(first)}.",
            f"watch, a crowd: {watched.crowd(rest)}.",
            f"watch, {2 * singles} singly after that: {watched.singly(first + rest[:singles])}.",
            f"watch used at most {watched.peak_mb:.0f} MB.",
        ]
    finally:
        watched.process.terminate()
        watched.process.wait()


@click.command()
@click.option("--trial", is_flag=True, help="Use a tiny class, to see that the benchmark works.")
def main(trial: bool) -> None:
    """Time `autograder watch`."""
    put_scripts_on_path()
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        sizes = {"singles": 2, "crowd": 10} if trial else {}
        for finding in time_watch(Path(folder), **sizes):
            say(finding)


if __name__ == "__main__":
    main()
