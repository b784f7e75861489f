"""Mistakes that no author has to list: every right answer, with one small thing changed."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from autograder.course.assignment import Assignment
from autograder.diagnosis.mutants import Editable
from autograder.diagnosis.named import Mistake
from autograder.diagnosis.slip_kinds import WORDS, slips_in
from autograder.execution.calls import Respondent
from autograder.execution.limits import OutOfTime, cpu_limit
from autograder.source.definitions import definition_in
from autograder.suite.reference import SOLUTION, Reference

LEAD = "You get exactly what a right answer gives when "  # how every slip's hint starts
EARLY_RETURN = "early_return_slip"
# A slip can make a loop endless. It is given up after a call that takes this much CPU time.
LEAST_SECONDS, MOST_SECONDS = 0.1, 0.5
TIMES_THE_SOLUTION = 10


def slips_of(
    assignment: Assignment, reference: Reference, exercise: str, solution_seconds: float
) -> list[Mistake]:
    """Every slip in the solution of one exercise, and in its right alternatives.

    `solution_seconds` is what the solution's slowest example took.
    """
    alternatives = [each for each in reference.answers if not each.hint]
    sources = [each.source() for each in alternatives if each.exercise == exercise]
    with suppress(StopIteration):  # the solution may be no def at all
        solution = definition_in(assignment.secret / SOLUTION, exercise, assignment.exercises)
        sources.insert(0, "\n".join(solution))
    seconds = min(max(LEAST_SECONDS, TIMES_THE_SOLUTION * solution_seconds), MOST_SECONDS)
    return slips_from(sources, exercise, reference.namespace, seconds)


def slips_from(
    sources: Iterable[str], exercise: str, namespace: dict[str, Any], seconds: float
) -> list[Mistake]:
    """Every slip in these right answers, likeliest first. Each runs in a copy of `namespace`."""
    slips = []
    for source, kind in _changed(sources).items():
        with suppress(Exception, OutOfTime), cpu_limit(MOST_SECONDS):
            exec(source, slipped := dict(namespace))
            respondent = Respondent.of(slipped, seconds, give_up=True)
            slips.append(Mistake(f"{kind}_slip", exercise, f"{LEAD}{WORDS[kind]}.", respondent))
    return slips


def _changed(sources: Iterable[str]) -> dict[str, str]:
    """Each changed piece of code, with the likeliest kind of slip that gives it."""
    by_kind: dict[str, list[str]] = {kind: [] for kind in WORDS}
    for program in map(Editable, sources):
        for definition in program.definitions:
            for change in slips_in(definition):
                if (changed := program.source_with(change)) != program.source:
                    by_kind[change.kind].append(changed)
    kinds: dict[str, str] = {}
    for kind, changed_sources in by_kind.items():
        for changed in changed_sources:
            kinds.setdefault(changed, kind)
    return kinds
