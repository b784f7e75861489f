"""What the audit reports, and how it has made-up answers graded."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import structs

from autograder.assignment.model import shown_line
from autograder.engines.engine import CellEngine
from autograder.errors import UserError
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission
from autograder.submission.result import Result
from autograder.workers.pool import Pool

Scores = dict[str, float]  # by exercise or test cell
_AUTHORS_FRAME = re.compile(r'File "(.*/(?:reference|assignments)/[^/]+/[^/]+)", line (\d+)')


@dataclass(frozen=True)
class Proof:
    """One claim about an assignment. It holds if there are no problems; notes never fail it."""

    claim: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


ShowProof = Callable[[Proof], None]


def all_hold(proofs: Iterator[Proof], show: ShowProof) -> bool:
    """Show each proof as it ends, also after one has failed. Tell whether all hold."""
    passed = True
    for proof in proofs:
        show(proof)
        passed = passed and not proof.problems
    return passed


def until_error(proofs: Iterator[Proof], claim: str) -> Iterator[Proof]:
    """Yield the proofs. An author's error ends them, as a failed proof of this claim."""
    try:
        yield from proofs
    except UserError as error:
        yield Proof(claim, [str(error)])


class Trial(NamedTuple):
    """An answer that the audit makes up, to be graded as a student's is."""

    submission: Submission
    seed: int | None = None  # for the random numbers of test cells, which then give no hints

    @classmethod
    def of(cls, sources: list[str], exercise: str | None = None) -> Self:
        """A trial of these cells. With an `exercise`, only that one is graded."""
        cells = tuple(Cell("code", source, number) for number, source in enumerate(sources, 1))
        return cls(Submission.of("", "solution.py", cells, only=exercise))


def grade_trials(pool: Pool, trials: Sequence[Trial]) -> list[Result]:
    """Grade them side by side, and return the results in their order."""

    def grade(submission: Submission) -> Result:
        seed = trials[int(submission.student)].seed
        return pool.grade(submission) if seed is None else pool.run(_seeded, submission, seed)

    numbered = (replace(each.submission, student=str(index)) for index, each in enumerate(trials))
    results = map(_at_authors_line, pool.map(numbered, grade))
    return sorted(results, key=lambda result: int(result.student))


def _at_authors_line(result: Result) -> Result:
    """Shorten the traceback of a check that broke to the author's last line, and the error."""
    frames = _AUTHORS_FRAME.findall(result.message)
    if not frames:
        return result
    (file, line), error = frames[-1], re.split(r"\n(?! )", result.message, maxsplit=1)[-1]
    return structs.replace(result, message=f"{shown_line(Path(file), int(line))}: {error}")


def _seeded(engine: CellEngine, submission: Submission, seed: int) -> Result:
    """In a worker, grade test cells under a seed. The notebooks that ran are not sent back."""
    result = engine.grade(submission, seed)
    if result.status != "graded":
        raise UserError(result.message)
    return Result(result.student, result.status, result.exercises)


def scores_in(result: Result) -> Scores:
    return {name: each.score for name, each in result.exercises.items()}


def shortfalls(result: Result, place_of: Callable[[str], str] | None = None) -> Iterator[str]:
    """Yield each reason why a result is not full marks. `place_of` finds an exercise's line."""
    if result.message:
        yield result.message
    for name, exercise in result.exercises.items():
        if not exercise.passed:
            text = f"{name} earns {exercise.score:g} of {exercise.max_score:g}. {exercise.message}"
            yield f"{place_of(name)}: {text}" if place_of else text
