"""One submission in, one result out."""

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
from autograder.execution.calls import Answerer, Call
from autograder.execution.outcomes import Outcome
from autograder.grading.cells import cells_to_run
from autograder.grading.judge import Suite
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.sandbox import Sandbox
from autograder.suite.reference import Reference


class Engine:
    def __init__(
        self, assignment: Assignment, reference: Reference, suite: Suite, launcher: Launcher
    ) -> None:
        self._assignment = assignment
        self._solution = reference.namespace
        self._suite = suite
        self._launcher = launcher

    def grade(self, submission: Submission) -> Result:
        cells = cells_to_run(submission, self._assignment)
        results: dict[str, ExerciseResult] = {}
        try:
            with closing(Sandbox(self._launcher, cells, submission.modules)) as sandbox:
                for name in [submission.only] if submission.only else self._assignment.exercises:
                    results[name] = self._grade_exercise(name, sandbox, results)
        except Exception as error:
            return Result(submission.student, "error", message=_without_source(error))
        doubts = submission.doubts
        if all(each.mistake == "missing" for each in results.values()):
            doubts += (f"{submission.filename} defines none of the exercises: the wrong file?",)
        if sandbox.cut_short:
            doubts += ("The notebook had to be stopped so often that parts of it were skipped.",)
        notes = [note for fault in sandbox.problems if (note := note_on(fault))]
        return Result(submission.student, "graded", results, "", tuple(notes), doubts)

    def _grade_exercise(
        self, name: str, sandbox: Sandbox, earlier: dict[str, ExerciseResult]
    ) -> ExerciseResult:
        """Only earlier exercises are replaced, so two cannot earn points by calling each other."""
        used: set[str] = set()

        def helper(broken: str) -> Callable[..., Any]:
            def working(*args: Any, **kwargs: Any) -> Any:
                used.add(broken)
                return self._solution[broken](*args, **kwargs)

            return working

        helpers = {
            broken: helper(broken)
            for broken, result in earlier.items()
            if not result.passed and not isinstance(self._solution[broken], type)
        }
        helped = self._suite.assess(name, _answerer(sandbox, helpers))
        if not used:
            return helped
        helped = replace(helped, helpers=tuple(each for each in helpers if each in used))
        if any(f.fatal for each in used for f in earlier[each].findings):
            return helped  # spares a second wait for the endless helper
        own = self._suite.assess(name, _answerer(sandbox, {}))
        same = own.score == helped.score and own.mistake and own.mistake == helped.mistake
        return own if own.passed or own.score > helped.score or same else helped


def _answerer(sandbox: Sandbox, helpers: dict[str, Callable[..., Any]]) -> Answerer:
    def answer(calls: list[Call]) -> list[Outcome]:
        callables = {key: each for call in calls for key, each in call.callables.items()}
        return sandbox.run([call.steps for call in calls], callables, helpers)

    return answer


def _without_source(error: Exception) -> str:
    """Results are stored in the gradebook, which must hold no line of a hidden check."""
    if isinstance(error, UserError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f'  File "{each.filename}", line {each.lineno}, in {each.name}' for each in frames]
    return "\n".join(
        ["Traceback (most recent call last):", *lines, f"{type(error).__name__}: {error}"]
    )
