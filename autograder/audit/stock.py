"""The audit of a stock assignment: what its test cells let through, and which of them vary."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import msgspec

from autograder.assignment.stock import StockAssignment
from autograder.audit.mutation import prove_cell_mutants_lose
from autograder.audit.proofs import Proof, Scores, Trial, grade_trials, scores_in, until_error
from autograder.engines import tasks
from autograder.engines.cells.source import solution_of
from autograder.engines.job import Job
from autograder.submission.model import Submission
from autograder.workers.pool import Pool

REPEATS = 8  # further runs of the source, each with another seed
# A mutant is stopped when one cell has taken this many times as long as the whole source.
SLOWDOWN_ALLOWED = 5
MIN_CPU_SECONDS = 1.0


def audit_stock(job: Job, jobs: int | None) -> Iterator[Proof]:
    """Yield each proof as soon as it is done."""
    return until_error(_proofs(job, jobs), "The source notebooks can be graded")


def _proofs(job: Job, jobs: int | None) -> Iterator[Proof]:
    assignment = job.stock
    solution = solution_of(assignment)
    with closing(Pool(job, jobs)) as pool:
        pool.warm(pool.size)
        yield Proof("The source notebooks earn everything", pool.run(tasks.prepare))
        started = time.monotonic()
        (solved,) = _scores(pool, solution, [0])
        seconds = time.monotonic() - started
        (blank,) = _scores(pool, _blank(assignment), [0])
        yield _prove_blank_earns_nothing(assignment, blank)
        repeats = _scores(pool, solution, range(1, REPEATS + 1))
    runs = [solved, *repeats]
    varying = [name for name in solved if len({run[name] for run in runs}) > 1]
    yield _prove_steady(varying, runs)

    # A mutant may loop for ever, and should not be waited for as long as a student is.
    cpu_seconds = min(job.limits.cpu_seconds, max(MIN_CPU_SECONDS, SLOWDOWN_ALLOWED * seconds))
    impatient = replace(job, limits=msgspec.structs.replace(job.limits, cpu_seconds=cpu_seconds))
    steady = {name: score for name, score in solved.items() if name not in varying}
    with closing(Pool(impatient, jobs)) as pool:
        yield prove_cell_mutants_lose(pool, assignment, steady)


def _scores(pool: Pool, submission: Submission, seeds: Iterable[int]) -> list[Scores]:
    results = grade_trials(pool, [Trial(submission, seed) for seed in seeds])
    return [scores_in(each) for each in results]


def _blank(assignment: StockAssignment) -> Submission:
    """Return the notebooks as students get them."""
    notebooks = tuple(
        replace(each, cells=tuple(replace(cell, source=cell.released) for cell in each.cells))
        for each in assignment.notebooks
    )
    return replace(solution_of(replace(assignment, notebooks=notebooks)), files={})


def _prove_blank_earns_nothing(assignment: StockAssignment, blank: Scores) -> Proof:
    problems = [
        f"{cell.name} gives {blank[cell.name]:g} of {cell.points:g} to an untouched notebook."
        for cell in assignment.test_cells
        if blank[cell.name]
    ]
    return Proof("The blank release earns nothing", problems)


def _prove_steady(varying: list[str], runs: list[Scores]) -> Proof:
    problems = [
        f"{name} gives the source these scores: {', '.join(f'{run[name]:g}' for run in runs)}. "
        "Seed its random numbers, or widen its tolerance."
        for name in varying
    ]
    return Proof(f"Each test cell gives the same score in {len(runs)} runs", problems)
