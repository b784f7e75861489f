"""The audit of a lesson: its claims, in the order in which they are proved."""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import SOLUTION
from autograder.audit import listed, sources
from autograder.audit.charging import prove_mistakes_cost_once
from autograder.audit.contents import prove_contents_count
from autograder.audit.gradients import prove_gradients
from autograder.audit.mutation import prove_mutants_lose, read_excuses
from autograder.audit.proofs import Proof, Trial, grade_trials, shortfalls, until_error
from autograder.engines import tasks
from autograder.engines.engine import CheckEngine
from autograder.engines.job import Job
from autograder.reports.notebooks import solved
from autograder.submission.result import Result
from autograder.suite.reference import load_reference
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

        only = assignment.only or None

        right, blank = grade_trials(pool, [Trial.of([solution], only), Trial.of(stubs, only)])
        yield _prove_solution_earns_everything(pool, right)
        yield _prove_stubs_earn_nothing(assignment, blank)
        signatures = list(sources.signature_problems(assignment))
        yield Proof("The stubs have the solution's signatures", signatures)
        if not only:
            yield _prove_points(assignment, checked_points)
            hints = pool.run(tasks.hints)
            leaks = list(sources.leaks(assignment, hints))
            yield Proof("The release holds nothing secret", leaks, pool.run(_form_only, hints))
            yield pool.run(prove_gradients)

        graded = listed.grade_listed(pool, reference, solution)
        yield listed.prove_alternatives(pool, graded)
        yield listed.prove_mistakes(graded)
        yield pool.run(prove_contents_count, excuses)
        yield prove_mutants_lose(pool, solution, excuses)
        if not only:
            yield prove_mistakes_cost_once(pool, reference, solution)
            yield listed.prove_other_seeds(pool, reference.seed, graded)


def _prove_solution_earns_everything(pool: Pool, result: Result) -> Proof:
    """A variable must also be right in its place in the lesson, below the cells that lead to it."""
    lesson = pool.job.lesson
    problems = list(shortfalls(result, lesson.place_of))
    if not problems and {*lesson.variables} & {*lesson.in_focus}:
        cells = [
            solved(lesson, cell) if cell.role == "exercise" else cell.source
            for cell in lesson.having("setup", "example", "exercise", "check")
        ]
        (in_place,) = grade_trials(pool, [Trial.of(cells, lesson.only or None)])
        problems = [
            f"{text}\nThat is with the solution among the lesson's cells. Of those that are not "
            "tagged setup, the grader runs only what an answer needs."
            for text in shortfalls(in_place, lesson.place_of)
        ]
    return Proof("The solution earns everything", problems)


def _form_only(engine: CheckEngine, hints: bytes) -> list[str]:
    """Name the exercises whose values `check()` cannot judge, and say why and what would help."""
    from autograder.engines.checks.hints import Hints
    from autograder.engines.checks.secret_data import secret_data_of

    recorded = msgspec.msgpack.decode(hints, type=Hints).recorded
    compared = {each.exercise for each in recorded if each.compares}
    names = dict.fromkeys(each.exercise for each in recorded if each.exercise not in compared)
    if not names:
        return []
    notes = [f"check() tests only the form of {', '.join(names)}. A visible check can test more."]
    called = {each.exercise for each in recorded if each.examples}
    if untried := [name for name in names if name not in called]:
        notes.append(
            f"check() does not run {', '.join(untried)}: it has no input that it may show."
        )
    for check in engine.suite.checks:
        if check.exercise not in names or len(check.examples) == 1:
            continue
        lead = f"A check of {check.exercise} is not recorded for check(), since it"
        if any(call.callables for call in check.calls):
            notes.append(f"{lead} passes a function, and a release holds no hidden code.")
        elif secret := secret_data_of(check, engine.job.lesson):
            advice = "If that is no secret, give it to students too, as in a set-up cell."
            notes.append(f"{lead} may draw on {secret}. {advice}")
    return list(dict.fromkeys(notes))


def _prove_stubs_earn_nothing(assignment: Lesson, blank: Result) -> Proof:
    problems = [
        f"{assignment.place_of(name)}: The stub of {name} earns {exercise.score:g}."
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
