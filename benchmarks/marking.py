"""Six simulated TAs mark one question at once, through `autograder serve`.

Each sends what the page sends for two keys: a mark, and then the request for the next answer.
The two are timed together. They first mark alone, and then while `grade --force` runs.
"""

import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import requests

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import write_files
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.reports.terminal import say
from autograder.settings.course import load_course
from autograder.workflow.marking import Marking
from autograder.workflow.simulated import AnswerBank, filled_in, written_answer
from benchmarks.measure import run
from benchmarks.ours import starter_assignment
from benchmarks.students import simulate

TAS = 6
SECONDS_TO_READ = (0.5, 1.5)  # far quicker than a person
SECONDS_ALONE = 40.0
GOAL_MS = 100
AUTOGRADER = [sys.executable, "-m", "autograder"]


class Ta:
    """One browser, which remembers the scores that it gave and how long each answer took."""

    def __init__(self, link: str, lesson: Lesson) -> None:
        self._base, token = link.split("/login#")
        self._lesson, self._rng = lesson, random.Random(token)
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Origin"] = self._base
        self._session.post(f"{self._base}/login", data={"token": token}).raise_for_status()
        page = self._session.get(f"{self._base}/staff").text  # any page has the token
        self._session.headers["X-CSRF-Token"] = re.findall(r'data-csrf="(\w+)"', page)[0]
        self.given: list[tuple[str, float]] = []

    def link_for(self, name: str) -> str:
        page = self._session.post(f"{self._base}/staff", data={"name": name}).text
        return str(re.findall(r'id="new-link".* value="(.*?)"', page)[0])

    def call(self, name: str, **body: Any) -> Any:
        address = f"{self._base}/assignments/{self._lesson.id}/{name}"
        question = self._lesson.having("question")[0].name
        reply = self._session.post(address, params={"question": question}, json=body)
        reply.raise_for_status()
        return reply.json()

    def mark(self, goes_on: Callable[[], bool]) -> list[float]:
        """Return the milliseconds from each key for a rubric item to the next answer."""
        waits, reply = [], self.call("open")
        while (answer := reply["answer"]) and goes_on():
            time.sleep(self._rng.uniform(*SECONDS_TO_READ))
            item = self._rng.choice(reply["rubric"]["items"])
            change = {name: answer[name] for name in ("submission", "digest")}
            change |= {"seen": answer["draft"], "draft": answer["draft"] | {"items": [item["id"]]}}
            started = time.perf_counter()
            if self.call("save", changes=[change])["conflicts"]:
                raise SystemExit("Two TAs were handed the same answer.")
            reply = self.call("open", after=answer["submission"])
            waits.append(1000 * (time.perf_counter() - started))
            self.given.append((answer["submission"], item["points"]))
        return waits


def time_marking(scratch: Path, students: int, seconds: float = SECONDS_ALONE) -> list[str]:
    """Measure, and return sentences on what was found. Stop if any mark is lost."""
    (folder := scratch / "marking").mkdir()
    lesson = _graded_class(folder, students)
    with _serving(lesson.root) as link, ThreadPoolExecutor(TAS) as threads:
        owner = Ta(link, lesson)
        for id, points in (("half", "1"), ("whole", "2")):
            owner.call("rubric", action="set", id=id, points=points, text=f"Simulated: {id}.")
        tas = [Ta(owner.link_for(f"simulated TA {number}"), lesson) for number in range(TAS)]

        def mark_while(goes_on: Callable[[], bool]) -> list[float]:
            return [wait for each in threads.map(lambda ta: ta.mark(goes_on), tas) for wait in each]

        end = time.monotonic() + seconds
        alone = mark_while(lambda: time.monotonic() < end)
        command = [*AUTOGRADER, "grade", lesson.id, "--force"]
        with subprocess.Popen(command, cwd=lesson.root, stdout=subprocess.DEVNULL) as grading:
            beside = mark_while(lambda: grading.poll() is None)
        if grading.returncode:
            raise SystemExit("`grade` failed beside the TAs.")
    given = [each for ta in tas for each in ta.given]
    _confirm(lesson, given)
    return [
        f"{TAS} TAs in a class of {students} got the next answer {_spread(alone)} "
        f"The goal is {GOAL_MS} ms at the 95th percentile.",
        f"While `grade --force` ran, they got it {_spread(beside)}",
        f"All {len(given)} marks were stored, and no answer was handed to two TAs.",
    ]


def _graded_class(folder: Path, size: int) -> Lesson:
    lesson, rng = starter_assignment(folder), random.Random(0)
    run(f"autograder build {lesson.id}", lesson.root)
    name, course = f"{lesson.id}.ipynb", load_course(lesson.root)
    released = (course.release_folder(lesson.id) / name).read_bytes()
    for student in simulate(AnswerBank.of(lesson), size):
        writing = {
            each.name: written_answer(lesson, each, rng) for each in lesson.having("question")
        }
        notebook = filled_in(released, student.answers, writing)
        write_files(course.folder("submitted", student.id, lesson.id), {name: notebook})
    run(f"autograder grade {lesson.id}", lesson.root)
    return lesson


@contextmanager
def _serving(root: Path) -> Iterator[str]:
    command = [*AUTOGRADER, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.strip() for line in server.stdout or () if "/login#" in line)
        finally:
            server.terminate()


def _confirm(lesson: Lesson, given: list[tuple[str, float]]) -> None:
    marking = Marking(load_course(lesson.root), lesson.id)
    answers = marking.answers(marking.question(lesson.having("question")[0].name))
    stored = [(each.submission, each.score) for each in answers if each.marked_by is not None]
    if sorted(given) != stored:
        raise SystemExit(
            f"{len(given)} marks were given, and these are not the {len(stored)} stored."
        )


def _spread(waits: list[float]) -> str:
    if len(waits) < 2:
        return "too seldom to tell."
    high = statistics.quantiles(waits, n=20, method="inclusive")[-1]
    return (
        f"{len(waits)} times: in {statistics.median(waits):.0f} ms at the median, "
        f"{high:.0f} ms at the 95th percentile and {max(waits):.0f} ms at most."
    )


@click.command()
@click.option("--students", default=1000, show_default=True)
@click.option(
    "--seconds", default=SECONDS_ALONE, show_default=True, help="Of marking with no `grade`."
)
def main(students: int, seconds: float) -> None:
    """Time the marking page under six TAs."""
    put_scripts_on_path()
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        for line in time_marking(Path(folder), students, seconds):
            say(line)


if __name__ == "__main__":
    main()
