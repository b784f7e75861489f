"""The audit of a lesson: its claims, in the order in which they are proved."""

from collections.abc import Iterator
from contextlib import closing

from autograder.assignment.lesson import Lesson
from autograder.audit import listed, sources
from autograder.audit.charging import prove_mistakes_cost_once
from autograder.audit.contents import prove_contents_count
from autograder.audit.gradients import prove_gradients
from autograder.audit.mutation import prove_mutants_lose, read_excuses
from autograder.audit.proofs import Proof, Trial, grade_trials, shortfalls, until_error
from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.submission.result import Result
from autograder.suite.reference import SOLUTION, load_reference
from autograder.workers.pool import Pool


def audit_lesson(job: Job, jobs: int | None) -> Iterator[Proof]:
    """Yield each proof as soon as it is done."""
    return until_error(_proofs(job, jobs), "The checks load, and the solution passes them")


def _proofs(job: Job, jobs: int | None) -> Iterator[Proof]:
    with closing(Pool(job, jobs)) as pool:
        assignment = job.lesson
        pool.warm(pool.size)
        checked_points = pool.run(tasks.draw_inputs).total
        pool.run(tasks.prepare)
        reference = load_reference(assignment.secret)
        excuses = read_excuses(assignment.secret)
        solution = (assignment.secret / SOLUTION).read_text(encoding="utf-8-sig")
        stubs = [cell.source for cell in assignment.having("exercise")]

        solved, blank = grade_trials(pool, [Trial.of([solution]), Trial.of(stubs)])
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
