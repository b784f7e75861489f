"""One submission in, one result out."""

import traceback
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from autograder.course.assignment import HIDDEN_CHECKS, Assignment
from autograder.course.result import ExerciseResult, Result
from autograder.course.submission import Submission
from autograder.diagnosis.faults import note_on
from autograder.diagnosis.named import Mistake
from autograder.diagnosis.slips import slips_of
from autograder.errors import UserError
from autograder.execution.calls import Answerer, Call, Caller
from autograder.grading.judge import Suite
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.messages import Outcome
from autograder.sandbox.sandbox import Sandbox
from autograder.suite.collect import VISIBLE_SEED, Collector, Examples
from autograder.suite.reference import SOLUTION, Reference, shown_path


def load_suite(
    assignment: Assignment, reference: Reference, examples: Examples, filename: str = HIDDEN_CHECKS
) -> Suite:
    """The checks of one file, validated and rehearsed on the solution."""
    exercises = assignment.exercises
    for name in exercises:
        if not callable(reference.namespace.get(name)):
            raise UserError(f"{shown_path(assignment.secret / SOLUTION)}:1: {name} is missing.")
    hidden = filename == HIDDEN_CHECKS
    path = (assignment.secret if hidden else assignment.public) / filename
    solution = Caller.of(reference.namespace)
    collector = Collector(solution, reference.seed if hidden else VISIBLE_SEED, examples, exercises)
    checks = collector.collect(path)
    for answer in reference.answers:
        if answer.exercise not in exercises:
            raise UserError(
                f"{answer.where}: there is no exercise {answer.exercise!r}. Edit or delete this."
            )
    for name in exercises:
        if not any(check.exercise == name and not check.edge for check in checks):
            raise UserError(f"{shown_path(path)}:1: {name} needs a check that is no edge check.")
    mistakes = [
        Mistake(each.name, each.exercise, each.hint, Caller.of(reference.replacing(each)))
        for each in reference.answers
        if each.hint
    ]
    slips = cache(partial(slips_of, assignment, reference))
    return Suite(checks, collector.side, mistakes, reference.namespace, slips, visible=not hidden)


def cells_to_run(submission: Submission, assignment: Assignment) -> list[tuple[str, str]]:
    """The student's own code cells. The set-up has run already; checks and plots are left out."""
    given = {cell.source.strip() for cell in assignment.having("setup", "check", "example")}
    setup = {cell.name: cell.source for cell in assignment.having("setup")}
    stubs = {cell.source.strip() for cell in assignment.having("exercise")}
    untouched: list[tuple[str, str]] = []  # these go first, so that they replace no answer
    cells: list[tuple[str, str]] = []
    for cell in submission.code:
        source = cell.source.strip()
        if source in stubs:
            untouched.append((cell.place, cell.source))
        elif cells and source == setup.get("setup-1", "").strip():
            cells.append((cell.place, cell.source))  # the cells above may have undone it
        elif source not in given:
            cells.append((cell.place, cell.source))
            if cell.label in setup:  # keep what was added to it, and undo what was broken
                cells.append(("set-up cell", setup[cell.label]))
    return untouched + cells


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
