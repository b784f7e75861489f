"""Grades one submission: runs it in the sandbox, and gathers all that its result holds."""

import logging
import traceback
from contextlib import closing

from msgspec.structs import replace

from autograder.course.assignment import Assignment
from autograder.course.frames import SETUP_PLACE
from autograder.course.result import ExerciseResult, Result
from autograder.course.submission import Submission
from autograder.diagnosis.faults import note_on
from autograder.errors import UserError
from autograder.execution.drawing import is_drawing
from autograder.execution.limits import OutOfTime, cpu_limit
from autograder.execution.plan import Given, plan_cells
from autograder.grading.earlier import EarlierReleases
from autograder.grading.exercises import ExerciseGrader
from autograder.grading.figures import drawing_cells, pictures_for
from autograder.grading.judge import Suite
from autograder.grading.refusals import with_refusals
from autograder.grading.rules.rule import read_rules
from autograder.grading.rules.verdict import Referee, course_code, importing
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.sandbox import Sandbox
from autograder.source.cells import PlannedCell
from autograder.source.dataflow import Dataflow
from autograder.suite.reference import Reference

READING_SECONDS = 5.0  # of CPU time, to parse one submission
log = logging.getLogger(__name__)


class Engine:
    """Turns submissions to one assignment into results. A worker keeps one for its whole life."""

    def __init__(
        self, assignment: Assignment, reference: Reference, suite: Suite, launcher: Launcher
    ) -> None:
        self._assignment = assignment
        self._given = Given.of(assignment)
        self._earlier = EarlierReleases(assignment)
        self._solution = reference.namespace
        own_files = (*assignment.secret.glob("*.py"), *assignment.public.glob("*.py"))
        self._authors_modules = {path.stem for path in own_files}
        self._suite = suite
        self._launcher = launcher
        self._rules = read_rules(assignment.public, assignment.exercises)
        self._course_code = course_code(assignment) if self._rules else []

    def grade(self, submission: Submission) -> Result:
        """Grade a submission. A fault of the grader gives a result with no score, never a zero."""
        try:
            result = self._best(submission)
        except Exception as error:
            log.info("Grading %s failed.", submission.student, exc_info=True)
            result = Result(submission.student, "error", message=_without_source(error))
        self._suite.student.release()
        return replace(result, filename=submission.filename)

    def _best(self, submission: Submission) -> Result:
        """Grade work as it is, and if it loses points, in any way that its release calls for."""
        best = self._grade(submission, [])
        for work, own_modules in self._earlier.other_ways(submission):
            if best.score == best.max_score:
                break
            self._suite.student.release()
            best = max(best, self._grade(work, own_modules), key=lambda each: each.score or 0.0)
        return best

    def _grade(self, submission: Submission, own_modules: list[str]) -> Result:
        """`own_modules` names the assignment's modules that the submission's copies replace."""
        assignment = self._assignment
        replaced: dict[str, list[str]] = {name: [] for name in own_modules}
        replaced |= assignment.stub_modules
        cells = plan_cells(submission, self._given)
        figures = drawing_cells(submission, assignment, cells)
        drawing = [index for indexes in figures.values() for index in indexes]
        if any(is_drawing(self._solution[name]) for name in assignment.variables):
            drawing = list(range(len(cells)))  # any of them may show the figure
        referee = self._referee(submission, cells)
        names = [submission.only] if submission.only else assignment.exercises
        with closing(
            Sandbox(self._launcher, cells, submission.modules, replaced, drawing)
        ) as sandbox:
            grader = ExerciseGrader(
                assignment,
                self._suite,
                self._solution,
                self._authors_modules,
                sandbox,
                referee,
                lambda: self._dataflow(submission, cells),
            )
            for name in names:
                grader.grade(name)
            pictures, remarks = pictures_for(figures, sandbox)
            problems, cut_short = sandbox.problems, sandbox.cut_short
            for name in names:
                grader.grade_again(name)

        results = grader.results
        remarks += self._files_not_handed_in(submission, results)
        notes = [*submission.notes, *remarks, *filter(None, map(note_on, problems))]
        warnings = [*submission.doubts, *remarks, *dict.fromkeys(referee.warnings_for_ta)]
        warnings += grader.doubts()
        if all(each.mistake == "missing" for each in results.values()):
            warnings.append(f"{submission.filename} defines none of the exercises: the wrong file?")
        if cut_short:
            warnings.append(
                "The notebook had to be stopped so often that parts of it were skipped."
            )
        result = Result(
            submission.student,
            "graded",
            results,
            notes=tuple(notes),
            doubts=tuple(warnings),
            outputs=pictures,
        )
        if self._launcher.setup.readable is None:  # unconfined, so nothing was refused by us
            return result
        return with_refusals(result, grader.refusals, [each for each in problems if each.refused])

    def _referee(self, submission: Submission, cells: list[PlannedCell]) -> Referee:
        """Make the judge of the rules on code, which sees all that the runner runs."""
        assignment = self._assignment
        setup = [PlannedCell(SETUP_PLACE, cell.source) for cell in assignment.having("setup")]
        setup += importing(assignment.stub_modules)
        return Referee(
            self._rules, assignment.exercises, self._course_code, cells, submission.modules, setup
        )

    def _dataflow(self, submission: Submission, cells: list[PlannedCell]) -> Dataflow:
        """Read a submission's source. Text that stalls the parser is an error for the TA."""
        try:
            with cpu_limit(READING_SECONDS):
                return Dataflow(cells, submission.modules, self._assignment.exercises)
        except OutOfTime:
            raise UserError(f"The code in {submission.filename} takes too long to parse.") from None

    def _files_not_handed_in(
        self, submission: Submission, results: dict[str, ExerciseResult]
    ) -> list[str]:
        """Name each module with stubs that is absent, if its exercises are unanswered for that."""
        remarks = []
        for filename, names in self._assignment.stub_modules.items():
            absent = filename not in (submission.filename, *submission.modules)
            graded = [name for name in names if name in results]
            unanswered = [name for name in graded if results[name].mistake == "not_implemented"]
            if absent and unanswered:
                remarks.append(f"{filename} was not handed in. It holds {', '.join(unanswered)}.")
        return remarks


def _without_source(error: Exception) -> str:
    """Format a traceback without its code: the gradebook must hold no line of a hidden check."""
    if isinstance(error, UserError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f'  File "{each.filename}", line {each.lineno}, in {each.name}' for each in frames]
    return "\n".join(
        ["Traceback (most recent call last):", *lines, f"{type(error).__name__}: {error}"]
    )
