"""Loads an assignment's checks, mistakes and solution, ready to judge."""

from functools import cache, partial

from autograder.course.assignment import HIDDEN_CHECKS, Assignment
from autograder.diagnosis.named import Mistake
from autograder.diagnosis.slips import slips_of
from autograder.errors import UserError
from autograder.execution.calls import Respondent
from autograder.grading.judge import Suite
from autograder.suite.collect import collect
from autograder.suite.collector import VISIBLE_SEED, Collector
from autograder.suite.examples import Examples
from autograder.suite.reference import SOLUTION, Reference, shown_path

MISTAKE_SECONDS = 3.0  # of CPU time, for one call to a named mistake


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
    solution = Respondent.of(reference.namespace)
    seed = reference.seed if hidden else VISIBLE_SEED
    collector = Collector(solution, seed, examples, exercises, reference.namespace)
    checks = collect(path, collector)
    for answer in reference.answers:
        if answer.exercise not in exercises:
            raise UserError(
                f"{answer.where}: there is no exercise {answer.exercise!r}. Edit or delete this."
            )
    for name in exercises:
        if not any(check.exercise == name and not check.edge for check in checks):
            raise UserError(f"{shown_path(path)}:1: {name} needs a check that is no edge check.")
    mistakes = [
        Mistake(
            each.name,
            each.exercise,
            each.hint,
            Respondent.of(reference.replacing(each), MISTAKE_SECONDS, give_up=True),
        )
        for each in reference.answers
        if each.hint
    ]
    slips = cache(partial(slips_of, assignment, reference))
    return Suite(checks, collector.side, mistakes, reference.namespace, slips, visible=not hidden)
