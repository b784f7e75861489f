"""Grades one submission: every exercise in turn, with an earlier mistake charged only once."""

import logging
import traceback
from collections.abc import Callable
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from autograder.course.assignment import Assignment
from autograder.course.result import ExerciseResult, Result
from autograder.course.submission import Submission
from autograder.diagnosis.faults import note_on
from autograder.errors import UserError
from autograder.execution.calls import Call
from autograder.execution.outcomes import Fault, Outcome
from autograder.grading.cells import cells_to_run
from autograder.grading.judge import Suite
from autograder.grading.refusals import with_refusals
from autograder.grading.rules.rule import read_rules
from autograder.grading.rules.verdict import Referee, course_code
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.sandbox import Sandbox
from autograder.suite.reference import Reference

Helpers = dict[str, Callable[..., Any]]
log = logging.getLogger(__name__)


class Engine:
    """Turns submissions to one assignment into results. A worker keeps one for its whole life."""

    def __init__(
        self, assignment: Assignment, reference: Reference, suite: Suite, launcher: Launcher
    ) -> None:
        self._assignment = assignment
        self._solution = reference.namespace
        self._suite = suite
        self._launcher = launcher
        self._rules = read_rules(assignment.public, assignment.exercises)
        self._course_code = course_code(assignment) if self._rules else []

    def grade(self, submission: Submission) -> Result:
        """Grade a submission. A fault of the grader gives a result with no score, never a zero."""
        try:
            result = self._grade(submission)
        except Exception as error:
            log.info("Grading %s failed.", submission.student, exc_info=True)
            result = Result(submission.student, "error", message=_without_source(error))
        return replace(result, filename=submission.filename)

    def _grade(self, submission: Submission) -> Result:
        cells = cells_to_run(submission, self._assignment)
        referee = self._referee(submission)
        names = [submission.only] if submission.only else self._assignment.exercises
        with closing(Sandbox(self._launcher, cells, submission.modules)) as sandbox:
            sitting = _Sitting(self._suite, self._solution, sandbox)
            for name in names:
                sitting.results[name] = referee.applied(name, sitting.grade(name))
        notes = [note for fault in sandbox.problems if (note := note_on(fault))]
        result = Result(
            submission.student,
            "graded",
            sitting.results,
            notes=(*submission.notes, *notes),
            doubts=(
                *submission.doubts,
                *sitting.warnings_for_ta(submission),
                *referee.warnings_for_ta,
            ),
        )
        if self._launcher.setup.readable is None:  # unconfined, so nothing was refused by us
            return result
        refused_statements = [each for each in sandbox.problems if each.refused]
        return with_refusals(result, sitting.refusals, refused_statements)

    def _referee(self, submission: Submission) -> Referee:
        assignment = self._assignment
        cells = [("set-up cell", cell.source) for cell in assignment.having("setup")]
        cells += [(cell.place, cell.source) for cell in submission.code]
        return Referee(
            self._rules, assignment.exercises, self._course_code, cells, submission.modules
        )


class _Sitting:
    """The grading of one submission, while its process runs."""

    def __init__(self, suite: Suite, solution: dict[str, Any], sandbox: Sandbox) -> None:
        self._suite = suite
        self._solution = solution
        self._sandbox = sandbox
        self.results: dict[str, ExerciseResult] = {}
        self.refusals: dict[str, Fault] = {}  # by exercise: the first that its calls met

    def grade(self, name: str) -> ExerciseResult:
        """Grade one exercise, without charging again for an earlier mistake.

        Each earlier function that failed is swapped for the solution's. Only earlier ones are, so
        that two exercises cannot earn points by calling each other. If a swap was used, the
        student's own function is tried too, since the two may agree on a convention of their own.
        """
        used: set[str] = set()
        helpers = self._helpers(used)
        helped = self._assess(name, helpers)
        if not used:
            return helped
        helped = replace(helped, helpers=tuple(each for each in helpers if each in used))
        if any(finding.fatal for each in used for finding in self.results[each].findings):
            return helped  # spares a second wait for the endless helper
        return _better(self._assess(name, {}), helped)

    def _helpers(self, used: set[str]) -> Helpers:
        """Return the solution's version of each failed function. A call adds its name to `used`."""

        def helper(name: str) -> Callable[..., Any]:
            def working(*args: Any, **kwargs: Any) -> Any:
                used.add(name)
                return self._solution[name](*args, **kwargs)

            return working

        return {
            name: helper(name)
            for name, result in self.results.items()
            if not result.passed and not isinstance(self._solution[name], type)
        }

    def _assess(self, name: str, helpers: Helpers) -> ExerciseResult:
        def answer(calls: list[Call]) -> list[Outcome]:
            callables = {key: each for call in calls for key, each in call.callables.items()}
            outcomes = self._sandbox.run([call.steps for call in calls], callables, helpers)
            for outcome in outcomes:
                if outcome.fault and outcome.fault.refused:
                    self.refusals.setdefault(name, outcome.fault)
            return outcomes

        return self._suite.assess(name, answer)

    def warnings_for_ta(self, submission: Submission) -> list[str]:
        warnings = []
        if all(each.mistake == "missing" for each in self.results.values()):
            warnings.append(f"{submission.filename} defines none of the exercises: the wrong file?")
        if self._sandbox.cut_short:
            warnings.append(
                "The notebook had to be stopped so often that parts of it were skipped."
            )
        return warnings


def _better(own: ExerciseResult, helped: ExerciseResult) -> ExerciseResult:
    """Choose between the result on the student's own code and the one with working helpers."""
    if own.passed or own.score > helped.score:
        return own
    same_verdict = (own.score, own.mistake) == (helped.score, helped.mistake)
    return own if own.mistake and same_verdict else helped


def _without_source(error: Exception) -> str:
    """Format a traceback without its code: the gradebook must hold no line of a hidden check."""
    if isinstance(error, UserError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f'  File "{each.filename}", line {each.lineno}, in {each.name}' for each in frames]
    return "\n".join(
        ["Traceback (most recent call last):", *lines, f"{type(error).__name__}: {error}"]
    )
