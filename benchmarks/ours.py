"""`autograder grade`, from collected notebooks to gradebook and feedback pages."""

import json
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from autograder.course.assignment import Assignment, write_files
from autograder.workflow.simulated import filled_in
from benchmarks.measure import Cost, measure, run
from benchmarks.students import Simulated

_TIMED_CHECKS = """
import time
for _ in range(5):
    started = time.perf_counter()
    check({!r})
    print(time.perf_counter() - started)"""


class Ours:
    def __init__(self, assignment: Assignment, scratch: Path, right: Simulated) -> None:
        self._id, self._scratch = assignment.id, scratch
        self._built = scratch / "built"
        assignment.copy_to(self._built)
        (self._built / "course_config.py").write_text('course_id = "simulated"')
        run(f"autograder build {self._id}", self._built)
        shutil.rmtree(self._built / "grading/examples")

        # Students hand in a notebook that they have run, with its pictures.
        folder = self._built / "grading/release" / self._id
        solved = filled_in((folder / f"{self._id}.ipynb").read_bytes(), right.answers)
        notebook: Any = nbformat.reads(solved.decode(), 4)
        timed = nbformat.v4.new_code_cell(_TIMED_CHECKS.format(assignment.exercises[0]))
        notebook.cells.append(timed)
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
        printed = "".join(each.get("text", "") for each in notebook.cells.pop().outputs)
        self.check_seconds = statistics.median(map(float, printed.split()))
        self.notebook = nbformat.writes(notebook).encode()

    def grade(self, students: list[Simulated]) -> tuple[Cost, Cost]:
        """The first run, and one with nothing changed."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            course = shutil.copytree(self._built, Path(folder, "course"))
            for each in students:
                files = {
                    f"{self._id}.ipynb": filled_in(self.notebook, each.answers, "Simulated."),
                    "timestamp.txt": b"2027-02-03 12:00:00.000000 UTC",
                }
                write_files(course / "grading/submitted" / each.id / self._id, files)
            run("sync", course)
            command = f"autograder grade {self._id}"
            first, again = (measure(command, course, len(students)) for _ in range(2))
            run(f"{command} --json out.json", course)
            entries = json.loads((course / "out.json").read_text())["submissions"]
            for each, entry in zip(students, entries, strict=True):
                parts = entry["exercises"].items()
                lost = {name for name, part in parts if part["score"] < part["max_score"]}
                page = course / "grading/feedback" / each.id / self._id / f"{self._id}.html"
                if (
                    entry["status"] != "graded"
                    or lost != {each.wrong} - {None}
                    or not page.exists()
                ):
                    raise SystemExit(f"autograder is wrong about {each.id}: {entry}")
            return first, again
