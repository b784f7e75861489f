"""What the audit reports, and how it has made-up answers graded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from autograder.diagnosis.mutants import Mutant
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.workers.pool import Pool


@dataclass(frozen=True)
class Proof:
    """One claim about an assignment. It holds if there are no problems; notes never fail it."""

    claim: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Trial(NamedTuple):
    """An answer that the audit makes up, to be graded as a student's is."""

    cells: list[str]
    exercise: str | None = None  # the only one to grade, if not all


def grade_trials(pool: Pool, trials: Sequence[Trial]) -> list[Result]:
    submissions = (
        Submission.of(
            str(index),
            "solution.py",
            tuple(Cell("code", source, number) for number, source in enumerate(trial.cells, 1)),
            only=trial.exercise,
        )
        for index, trial in enumerate(trials)
    )
    return sorted(pool.map(submissions), key=lambda result: int(result.student))


def shortfalls(result: Result) -> Iterator[str]:
    """Yield each reason why a result is not full marks."""
    if result.message:
        yield result.message
    for name, exercise in result.exercises.items():
        if not exercise.passed:
            yield f"{name} earns {exercise.score:g} of {exercise.max_score:g}. {exercise.message}"


def as_diff(mutant: Mutant, verdict: str) -> str:
    return f"This mutant of {mutant.function} {verdict}:\n- {mutant.old}\n+ {mutant.new}"
