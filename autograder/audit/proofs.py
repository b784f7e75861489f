"""The audit's claims about an assignment, in the order in which they are proved."""

from collections.abc import Iterator
from contextlib import closing

from autograder.assignment.lesson import Lesson
from autograder.assignment.stock import StockAssignment
from autograder.audit import listed, sources
from autograder.audit.charging import prove_mistakes_cost_once
from autograder.audit.claims import Proof, Trial, grade_trials, shortfalls
from autograder.audit.contents import prove_contents_count
from autograder.audit.gradients import prove_gradients
from autograder.audit.mutation import prove_mutants_lose, read_excuses
from autograder.audit.stock import stock_proofs
from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.submission.result import Result
from autograder.suite.reference import SOLUTION, load_reference
from autograder.workers.pool import Pool

__all__ = ["Proof", "audit"]


def audit(job: Job, jobs: int | None = None) -> Iterator[Proof]:
    """Yield each proof as soon as it is done. An author's error ends the audit, as a failed one."""
    if isinstance(job.assignment, StockAssignment):
        claim, proofs = (
            "The source notebooks can be graded",
            stock_proofs(job, job.assignment, jobs),
        )
    else:
        claim, proofs = "The checks load, and the solution passes them", _lesson_proofs(job, jobs)
    try:
        yield from proofs
    except UserError as error:
        yield Proof(claim, [str(error)])


def _lesson_proofs(job: Job, jobs: int | None) -> Iterator[Proof]:
    with closing(Pool(job, jobs)) as pool:
        yield from _proofs(pool)


def _proofs(pool: Pool) -> Iterator[Proof]:
    assignment = pool.job.lesson
    pool.warm(pool.size)
    checked_points = pool.run(tasks.draw_inputs).total
    pool.run(tasks.prepare)
    reference = load_reference(assignment.secret)
    excuses = read_excuses(assignment.secret)
    solution = (assignment.secret / SOLUTION).read_text(encoding="utf-8-sig")
    stubs = [cell.source for cell in assignment.having("exercise")]

    solved, blank = grade_trials(pool, [Trial([solution]), Trial(stubs)])
    yield Proof("The solution earns everything", list(shortfalls(solved)))
    yield _prove_stubs_earn_nothing(blank)
    signatures = list(sources.signature_problems(assignment))
    yield Proof("The stubs have the solution's signatures", signatures)
    yield _prove_points(assignment, checked_points)
    leaks = list(sources.leaks(assignment, pool.run(tasks.hints)))
    yield Proof("The release holds nothing secret", leaks)
    yield pool.run(prove_gradients)

    graded = listed.grade_listed(pool, reference, solution)
    yield listed.prove_alternatives(pool, graded)
    yield listed.prove_mistakes(graded)
    yield pool.run(prove_contents_count, excuses)
    yield prove_mutants_lose(pool, solution, excuses)
    yield prove_mistakes_cost_once(pool, reference, solution)
    yield listed.prove_other_seeds(pool, reference.seed, graded)


def _prove_stubs_earn_nothing(blank: Result) -> Proof:
    problems = [
        f"The stub of {name} earns {exercise.score:g}."
        for name, exercise in blank.exercises.items()
        if exercise.score
    ]
    if blank.message:
        problems.append(blank.message)
    return Proof("The stubs earn nothing", problems)


def _prove_points(assignment: Lesson, checked: float) -> Proof:
    written = sum(cell.points for cell in assignment.cells)
    claim = f"The points add up to {checked + written:g}: {checked:g} checked, {written:g} written"
    return Proof(claim, list(sources.stated_point_problems(assignment)))
