"""The audit of a stock assignment: what its test cells let through, and which of them vary."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import msgspec

from autograder.assignment.stock import StockAssignment
from autograder.audit.cell_mutants import NO_MUTANTS, CellMutant, mutants_of_cells
from autograder.audit.claims import Proof, as_diff
from autograder.engines import tasks
from autograder.engines.cells.source import solution_of
from autograder.engines.engine import CellEngine
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.submission.model import Submission
from autograder.workers.pool import Pool

REPEATS = 8  # further runs of the source, each with another seed
MAX_MUTANTS = 300
# A mutant is stopped when one cell has taken this many times as long as the whole source.
SLOWDOWN_ALLOWED = 5
MIN_CPU_SECONDS = 1.0
Scores = dict[str, float]  # by test cell


def stock_proofs(job: Job, assignment: StockAssignment, jobs: int | None) -> Iterator[Proof]:
    """Yield each proof as soon as it is done."""
    solution = solution_of(assignment)
    with closing(Pool(job, jobs)) as pool:
        pool.warm(pool.size)
        yield Proof("The source notebooks earn everything", pool.run(tasks.prepare))
        started = time.monotonic()
        solved = pool.run(scores_of, solution, 0)
        seconds = time.monotonic() - started
        yield _prove_blank_earns_nothing(assignment, pool.run(scores_of, _blank(assignment), 0))
        repeats = _score_all(pool, [(solution, seed) for seed in range(1, REPEATS + 1)])
    runs = [solved, *repeats]
    varying = [name for name in solved if len({run[name] for run in runs}) > 1]
    yield _prove_steady(varying, runs)

    # A mutant may loop for ever, and should not be waited for as long as a student is.
    cpu_seconds = min(job.limits.cpu_seconds, max(MIN_CPU_SECONDS, SLOWDOWN_ALLOWED * seconds))
    impatient = replace(job, limits=msgspec.structs.replace(job.limits, cpu_seconds=cpu_seconds))
    steady = {name: score for name, score in solved.items() if name not in varying}
    with closing(Pool(impatient, jobs)) as pool:
        yield _prove_mutants_lose(pool, assignment, steady)


def scores_of(engine: CellEngine, submission: Submission, seed: int) -> Scores:
    """In a worker, grade a submission and return just its scores."""
    result = engine.grade(submission, seed)
    if result.status != "graded":
        raise UserError(result.message)
    return {name: cell.score for name, cell in result.exercises.items()}


def _score_all(pool: Pool, trials: Sequence[tuple[Submission, int]]) -> list[Scores]:
    threads = ThreadPoolExecutor(pool.size)
    try:
        return list(threads.map(lambda trial: pool.run(scores_of, *trial), trials))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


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


def _prove_mutants_lose(pool: Pool, assignment: StockAssignment, solved: Scores) -> Proof:
    """`solved` leaves out the cells that vary, because they would catch mutants by chance."""
    every = mutants_of_cells(assignment)
    count = min(len(every), MAX_MUTANTS)
    mutants = [every[index * len(every) // count] for index in range(count)]
    if mutants:
        pool.warm(pool.size)
    trials = [(_with_mutant(assignment, each), 0) for each in mutants]
    survivors = [
        each.mutant
        for each, scores in zip(mutants, _score_all(pool, trials), strict=True)
        if all(
            scores[cell.name] >= solved.get(cell.name, 0)
            for cell in each.notebook.cells
            if cell.name in scores
        )
    ]
    problems = [as_diff(mutant, "keeps full marks") for mutant in survivors]
    if problems:
        problems.append(
            "Add a test that each fails. Or, where a line's mutants are right too, end that line "
            f"of the solution with `{NO_MUTANTS}`."
        )
    tried = f"{count} mutants" if count == len(every) else f"{count} of {len(every)} mutants"
    return Proof(f"Of {tried} of the answer cells, {count - len(survivors)} lose points", problems)


def _with_mutant(assignment: StockAssignment, changed: CellMutant) -> Submission:
    """Return the source with one cell changed. Later notebooks are left out, to save time."""
    earlier = assignment.notebooks[: assignment.notebooks.index(changed.notebook)]
    cells = tuple(
        replace(cell, source=changed.mutant.source) if cell is changed.cell else cell
        for cell in changed.notebook.cells
    )
    notebooks = (*earlier, replace(changed.notebook, cells=cells))
    return solution_of(replace(assignment, notebooks=notebooks))
