"""An existing nbgrader course: the example in nbgrader's own package, graded by both."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from nbgrader.api import Gradebook

from benchmarks.measure import Cost, after_the_first, measure, run

EXAMPLE = Path(str(files("nbgrader"))) / "docs/source/user_guide"
ASSIGNMENT = "ps1"  # two notebooks
SAMPLES = ("bitdiddle", "hacker")  # nbgrader's simulated students, whose work is handed in by turns

Scores = dict[tuple[str, str], float]  # by notebook and cell


class ExistingCourse:
    """Times each grader on a fresh copy, and confirms that we give each cell stock's score."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._template = scratch / "existing"
        shutil.copytree(EXAMPLE / "source" / ASSIGNMENT, self._template / "source" / ASSIGNMENT)
        (self._template / "nbgrader_config.py").write_text("c = get_config()\n")
        run(f"nbgrader generate_assignment {ASSIGNMENT}", self._template)
        self._stock_scores: dict[str, Scores] = {}  # by sample

    def nbgrader(self, count: int) -> Cost:
        """Time the submissions after the first."""
        command = f"nbgrader autograde {ASSIGNMENT} && nbgrader generate_feedback {ASSIGNMENT}"
        last_files = "autograded/*/*/problem2.ipynb", "feedback/*/*/problem2.html"
        cost, scores = self._grade(command, count, *last_files)
        self._stock_scores |= dict(scores)
        return cost

    def autograder(self, count: int) -> Cost:
        """Call this after `nbgrader` has graded each sample."""
        cost, scores = self._grade(f"autograder grade {ASSIGNMENT}", count)
        for sample, ours in scores:
            if ours != self._stock_scores[sample]:
                raise SystemExit(f"autograder differs from nbgrader on {sample}'s work: {ours}")
        return cost

    def _grade(
        self, command: str, count: int, *last_files: str
    ) -> tuple[Cost, list[tuple[str, Scores]]]:
        samples = {f"simulated{n:04}": SAMPLES[n % len(SAMPLES)] for n in range(count)}
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            course = shutil.copytree(self._template, Path(folder, "course"))
            for student, sample in samples.items():
                work = EXAMPLE / "submitted" / sample / ASSIGNMENT
                shutil.copytree(work, course / "submitted" / student / ASSIGNMENT)
            cost = measure(command, course, count)
            if last_files:
                cost = after_the_first(cost, course, *last_files)
            with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
                return cost, [(sample, _scores(book, id)) for id, sample in samples.items()]


def _scores(book: Gradebook, student: str) -> Scores:
    return {
        (notebook.name, grade.name): grade.score
        for notebook in book.find_submission(ASSIGNMENT, student).notebooks
        for grade in notebook.grades
    }
