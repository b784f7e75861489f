"""`autograder grade`, from collected notebooks to gradebook and feedback pages."""

import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.assignment.model import write_files
from autograder.settings.course import load_course
from autograder.workflow.simulated import AnswerBank, filled_in
from benchmarks.measure import Cost, measure, run
from benchmarks.students import Simulated, simulate

_TIMED_CHECKS = """
import time
for _ in range(5):
    started = time.perf_counter()
    check({!r})
    print(time.perf_counter() - started)"""


def starter_assignment(scratch: Path) -> Lesson:
    """Make a new course, and return the small assignment that it comes with."""
    run("autograder init starter", scratch)
    course = load_course(scratch / "starter")
    return load_lesson(course, course.lesson_ids()[0])


class Ours:
    """A built course, of which each measurement grades a fresh copy."""

    def __init__(self, assignment: Lesson, scratch: Path) -> None:
        self._id, self._scratch = assignment.id, scratch
        self._bank = AnswerBank.of(assignment)
        self._command = f"autograder grade {self._id}"
        self._built = scratch / f"built-{self._id}"
        assignment.copy_to(self._built)
        (self._built / "course_config.py").write_text('course_id = "simulated"')
        self.build = measure(f"autograder build {self._id}", self._built, 1)
        self.notebook, self.check_seconds = self._run_notebook(assignment.exercises[0])

    def _run_notebook(self, exercise: str) -> tuple[bytes, float]:
        """Solve and run the release, as students do before they hand it in, and time a check."""
        folder = self._built / "grading/release" / self._id
        (right,) = self.simulate(1)
        solved = filled_in((folder / f"{self._id}.ipynb").read_bytes(), right.answers)
        notebook: Any = nbformat.reads(solved.decode(), 4)
        notebook.cells.append(nbformat.v4.new_code_cell(_TIMED_CHECKS.format(exercise)))
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
        printed = "".join(each.get("text", "") for each in notebook.cells.pop().outputs)
        return nbformat.writes(notebook).encode(), statistics.median(map(float, printed.split()))

    def simulate(self, count: int, *, unlike: bool = False) -> list[Simulated]:
        return simulate(self._bank, count, unlike=unlike)

    def grade(self, students: list[Simulated]) -> Cost:
        with self._course_of(students) as course:
            return measure(self._command, course, len(students))

    def grade_three_times(self, students: list[Simulated]) -> tuple[Cost, Cost, Cost]:
        """Time the first run, one with nothing changed, and one with a late submission."""
        late = self.simulate(len(students) + 1)[-1]
        everyone = students.copy()
        with self._course_of(everyone) as course:
            first, again = (measure(self._command, course, len(students)) for _ in range(2))
            self._hand_in(course, late)
            everyone.append(late)  # so that this score is confirmed too
            return first, again, measure(self._command, course, 1)

    def grade_side_by_side(self, students: list[Simulated]) -> Cost:
        """Grade the class twice at once, each time on one core."""
        with self._course_of(students) as one, self._course_of(students) as other:
            pairs = zip(sorted(os.sched_getaffinity(0)), (one, other), strict=False)
            left, right = (f"taskset -c {n} {self._command} --course '{at}'" for n, at in pairs)
            return measure(f"{left} & {right} && wait $!", self._scratch, 2 * len(students))

    @contextmanager
    def _course_of(self, students: list[Simulated]) -> Iterator[Path]:
        """Yield a course with these submissions, and confirm their scores afterwards."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            course = shutil.copytree(self._built, Path(folder, "course"))
            for student in students:
                self._hand_in(course, student)
            os.sync()
            yield course
            self._confirm(course, students)

    def _hand_in(self, course: Path, student: Simulated) -> None:
        files = {
            f"{self._id}.ipynb": filled_in(self.notebook, student.answers, "Simulated."),
            "timestamp.txt": b"2027-02-03 12:00:00.000000 UTC",
        }
        write_files(course / "grading/submitted" / student.id / self._id, files)

    def _confirm(self, course: Path, students: list[Simulated]) -> None:
        """Stop unless each student has a page, and lost points for the wrong exercise alone."""
        feedback = course / "grading/feedback"
        for student in students:  # first, because the next command would write a missing page
            if not (feedback / student.id / self._id / f"{self._id}.html").exists():
                raise SystemExit(f"autograder wrote no page for {student.id}.")
        run(f"{self._command} --json out.json", course)
        entries = json.loads((course / "out.json").read_text())["submissions"]
        for student, entry in zip(students, entries, strict=True):
            parts = entry["exercises"].items()
            lost = {name for name, part in parts if part["score"] < part["max_score"]}
            if entry["status"] != "graded" or lost != {student.wrong} - {None}:
                raise SystemExit(f"autograder is wrong about {student.id}: {entry}")
