"""Proves that one mistake costs once: with any one exercise wrong, the others keep their points."""

import ast
from collections.abc import Iterator
from itertools import islice

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import LessonCell
from autograder.audit.mutants import Mutant
from autograder.audit.mutation import exercise_of, mutants_of_solution
from autograder.audit.proofs import Proof, Trial, grade_trials
from autograder.source.definitions import overriding
from autograder.source.names import binds, changes, method_of, owner_of
from autograder.submission.result import Result
from autograder.suite.reference import Reference
from autograder.workers.pool import Pool

OF_EACH_KIND = 2  # named mistakes, and mutants, that are tried for one exercise


def prove_mistakes_cost_once(pool: Pool, reference: Reference, solution: str) -> Proof:
    """Grade the solution with each exercise in turn left out or made wrong.

    Where the grader cannot tell whose mistake it is and asks the TA, that is only noted.
    """
    mutants = mutants_of_solution(pool, solution)
    tried = [
        (stub.name, how, Trial.of(cells))
        for stub in pool.job.lesson.having("exercise")
        for how, cells in _wrong_answers(stub, reference, solution, mutants)
    ]
    problems: dict[tuple[str, str], str] = {}  # one for each pair of exercises
    notes: dict[tuple[str, str], str] = {}
    results = grade_trials(pool, [trial for *_, trial in tried])
    for (wrong, how, _), result in zip(tried, results, strict=True):
        if result.message:
            problems.setdefault(
                (wrong, ""), f"When {wrong} {how}, grading fails.\n{result.message}"
            )
        for other in _also_lost(result, wrong):
            loss = f"When {wrong} {how}, {other} loses points too"
            if any((each.kind, each.item) == ("charged-twice", other) for each in result.doubts):
                notes.setdefault((wrong, other), f"{loss}, and the grade is held for a TA.")
            else:
                message = result.exercises[other].message
                advice = _advice(pool.job.lesson, wrong, other)
                place = pool.job.lesson.place_of(other)
                problems.setdefault((wrong, other), f"{place}: {loss}. {message}\n{advice}")
    claim = f"In {len(tried)} answers with one exercise wrong, the others keep their points"
    return Proof(claim, list(problems.values()), list(notes.values()))


def _advice(lesson: Lesson, wrong: str, other: str) -> str:
    unused = f"let neither the solution nor the checks of {other} use it."
    if wrong in lesson.choices:
        return f"A wrong multiple choice is never replaced, so {unused}"
    return f"Put {wrong} before {other} in the lesson, or {unused}"


def _also_lost(result: Result, wrong: str) -> list[str]:
    """Name the other exercises that failed. A mutant that passes is another proof's concern."""
    failed = [name for name, each in result.exercises.items() if not each.passed]
    return [name for name in failed if name != wrong] if wrong in failed else []


def _wrong_answers(
    stub: LessonCell, reference: Reference, solution: str, mutants: list[Mutant]
) -> Iterator[tuple[str, list[str]]]:
    """Yield what is wrong with an exercise, and the cells of a solution in which it is."""
    name, body = stub.name, ast.parse(solution).body
    making = [n for n, each in enumerate(body, 1) if owner_of(name) in binds(each) | changes(each)]
    end = max(making, default=len(body))
    above, below = (ast.unparse(ast.Module(part, [])) for part in (body[:end], body[end:]))
    yield "is unanswered", [above, f"del {name}" if stub.is_variable else _failing(name), below]
    mistakes = (each for each in reference.answers if each.exercise == name and each.hint)
    for mistake in islice(mistakes, OF_EACH_KIND):
        yield f"has the mistake {mistake.name}", [above, mistake.source(), below]
    own = (each for each in mutants if name in (each.function, exercise_of(each, solution)))
    for mutant in islice(own, OF_EACH_KIND):
        yield f"has `{mutant.new}`", [mutant.source]


def _failing(name: str) -> str:
    """A stub would give way to the solution above it, so this only behaves like one."""
    if method_of(name):
        return f"{_failing('unanswered')}\n{overriding(name, 'unanswered')}"
    return f"def {name}(*args, **kwargs):\n    error = NotImplementedError()\n    raise error"
