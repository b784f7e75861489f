"""Stock nbgrader and Otter, on the same answers and the same checks."""

import json
import tempfile
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from nbgrader.api import Gradebook

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import HIDDEN_CHECKS, SOLUTION, write_files
from autograder.engines.checks.loading import load_suite
from autograder.reports.notebooks import cell, notebook_bytes
from autograder.suite.check import Check
from autograder.suite.reference import load_reference
from autograder.workflow.simulated import filled_in
from benchmarks.measure import Cost, after_the_first, measure, run
from benchmarks.students import Simulated

_OTTER_CASE = """
@test_case(points={points})
def check_{number}(env):
    from plain_checks import run_check
    run_check({name!r}, {exercise!r}, env)
"""
_OTTER_BATCH = """
import glob, json
from otter.api import grade_submission

lost = {}
for path in sorted(glob.glob("*.ipynb")):
    results = grade_submission(path, "autograder.zip", quiet=True).results
    assert results
    lost[path[:-6]] = [name for name, test in results.items() if test.score < test.possible]
open("lost.json", "w").write(json.dumps(lost))
"""


@dataclass
class Peers:
    """Runs the other graders, with our hidden checks as their tests, and confirms their scores."""

    assignment: Lesson
    scratch: Path

    def __post_init__(self) -> None:
        secret = self.assignment.secret
        self._checks = load_suite(self.assignment, load_reference(secret), {}).checks
        # A peer's tests would not import pytest, so these do not pay for it.
        hidden = (secret / HIDDEN_CHECKS).read_text().replace("import pytest\n", "")
        hidden = hidden.replace("pytest.mark.points", "lambda *_, **__: lambda test: test")
        self._files = {
            "hidden.py": hidden.encode(),
            SOLUTION: (secret / SOLUTION).read_bytes(),
            "plain_checks.py": Path(__file__).with_name("plain_checks.py").read_bytes(),
        }

    def _notebook(self, *, tests: bool, plots: bool = False) -> bytes:
        """Make the lesson as a peer's source notebook, with a test cell for each check if asked."""
        cells = []
        for each in self.assignment.cells:
            if each.role == "exercise":
                cells.append(cell("code", each.source, each.name, answer=True))
            elif each.role == "setup" or (each.role == "example" and plots):
                cells.append(cell("code", each.source))
            elif each.role in ("text", "question"):
                cells.append(cell("markdown", each.source))
        for number, check in enumerate(self._checks if tests else ()):
            call = f"run_check({_name(check)!r}, {check.exercise!r}, globals())"
            source = f"from plain_checks import run_check\n{call}"
            cells.append(cell("code", source, f"{check.exercise}-{number}", points=check.points))
        return notebook_bytes(cells)

    def nbgrader(self, students: list[Simulated], *, plots: bool = False) -> Cost:
        """Time the notebooks after the first, or a single one with start-up."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        notebook = self._notebook(tests=True, plots=plots)
        write_files(folder / "source/hw", self._files | {"hw.ipynb": notebook})
        run("nbgrader generate_assignment hw", folder)
        released = (folder / "release/hw/hw.ipynb").read_bytes()
        for each in students:
            files = {"hw.ipynb": filled_in(released, each.answers)}
            write_files(folder / "submitted" / each.id / "hw", files)
        command = "nbgrader autograde hw && nbgrader generate_feedback hw"
        cost = measure(command, folder, len(students))
        with Gradebook(f"sqlite:///{folder}/gradebook.db") as book:
            for each in students:
                grades = book.find_submission_notebook("hw", "hw", each.id).grades
                lost = {one.name.split("-")[0] for one in grades if one.score < one.max_score}
                each.confirm("nbgrader", lost)
        if len(students) == 1:
            return cost
        return after_the_first(cost, folder, "autograded/*/hw/hw.ipynb", "feedback/*/hw/hw.html")

    def otter(self, students: list[Simulated]) -> Cost:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        tests: dict[str, str] = defaultdict(str)
        for number, check in enumerate(self._checks):
            tests[check.exercise] += _OTTER_CASE.format(
                points=check.points, number=number, name=_name(check), exercise=check.exercise
            )
        with zipfile.ZipFile(folder / "autograder.zip", "w") as archive:
            archive.writestr("otter_config.json", "{}")
            for name, content in self._files.items():
                archive.writestr(f"files/{name}", content)
            for name, cases in tests.items():
                head = f"from otter.test_files import test_case\nOK_FORMAT = False\nname = {name!r}"
                archive.writestr(f"tests/{name}.py", head + cases)
        notebook = self._notebook(tests=False)
        files = {f"{each.id}.ipynb": filled_in(notebook, each.answers) for each in students}
        # Otter's own environment would lack this package, which takes each kernel a second.
        files |= {"rfc3987_syntax.py": b"raise ImportError", "batch.py": _OTTER_BATCH.encode()}
        write_files(folder, files)
        cost = measure("PYTHONPATH=$PWD python batch.py", folder, len(students))
        lost = json.loads((folder / "lost.json").read_text())
        for each in students:
            each.confirm("Otter", set(lost[each.id]))
        return cost


def _name(check: Check) -> str:
    return check.id.partition("[")[0]
