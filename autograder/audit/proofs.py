"""The audit itself: listed answers and mutants are graded just as students are."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import msgspec
from msgspec import Struct

from autograder.audit import sources
from autograder.course.assignment import Assignment
from autograder.course.result import Result
from autograder.course.submission import Cell, Submission
from autograder.diagnosis.mutants import Mutant, mutants_of
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.suite.reference import SOLUTION, ListedAnswer, load_reference, shown_path
from autograder.workers.pool import Pool

SURVIVORS = "survivors.toml"
OTHER_SEEDS = 2


@dataclass(frozen=True)
class Proof:
    claim: str
    problems: list[str] = field(default_factory=list)


class _Excuse(Struct, forbid_unknown_fields=True):
    function: str
    line: str
    reason: str


class _Excuses(Struct, forbid_unknown_fields=True):
    right: list[_Excuse] = []


def audit(job: Job, jobs: int | None = None) -> Iterator[Proof]:
    try:
        with closing(Pool(job, jobs)) as pool:
            yield from _proofs(pool)
    except UserError as error:
        yield Proof("The checks load, and the solution passes them", [str(error)])


def _proofs(pool: Pool) -> Iterator[Proof]:
    assignment = pool.job.assignment
    pool.warm(pool.size)
    points = pool.ask("outline").points
    pool.ask("ready")
    reference = load_reference(assignment.secret)
    solution = (assignment.secret / SOLUTION).read_text(encoding="utf-8-sig")
    stubs = [cell.source for cell in assignment.having("exercise")]
    solved, blank = _grade(pool, [(None, [solution]), (None, stubs)])
    yield Proof("The solution earns everything", list(_shortfalls(solved)))
    earned = [
        f"The stub of {name} earns {e.score:g}." for name, e in blank.exercises.items() if e.score
    ]
    yield Proof("The stubs earn nothing", earned + [blank.message] * bool(blank.message))
    yield Proof(
        "The stubs have the solution's signatures", [*sources.signature_problems(assignment)]
    )
    automatic, written = sum(points.values()), sum(cell.points for cell in assignment.cells)
    yield Proof(
        f"The points add up to {automatic + written:g}: {automatic:g} checked, {written:g} written",
        list(sources.stated_point_problems(assignment)),
    )
    yield Proof("The release holds nothing secret", [*sources.leaks(assignment, pool.ask("hints"))])
    inspection = pool.ask("inspect")
    yield Proof(
        f"Gradients agree with finite differences: {', '.join(inspection.gradients) or 'none'}",
        inspection.gradient_problems,
    )
    attempts = [(each.exercise, [solution, each.source()]) for each in reference.answers]
    graded = list(zip(reference.answers, _grade(pool, attempts), strict=True))
    right = [(answer, result) for answer, result in graded if answer.hint is None]
    wrong = [(answer, result) for answer, result in graded if answer.hint]
    yield Proof(
        f"{len(right)} right alternatives earn everything",
        [f"{each.where}: {text}" for each, result in right for text in _shortfalls(result)]
        + inspection.visible_problems,
    )
    yield Proof(
        f"{len(wrong)} named mistakes lose points and get their own hints",
        [text for each, result in wrong if (text := _unrecognised(each, result))],
    )
    yield _mutation(pool, solution)
    problems = []
    for number in range(OTHER_SEEDS):
        job = replace(pool.job, seed=f"{reference.seed} {number}", examples={})
        with closing(Pool(job, pool.size)) as other:
            other.warm(other.size)
            other.ask("ready")
            for (answer, before), after in zip(graded, _grade(other, attempts), strict=True):
                if after.score != before.score:
                    problems.append(
                        f"{answer.where}: {answer.name} earns {before.score}, "
                        f"and {after.score} under another seed. {_by_luck(before, after)}"
                    )
    yield Proof(f"Scores hold under {OTHER_SEEDS} other seeds", list(dict.fromkeys(problems)))


def _grade(pool: Pool, attempts: Sequence[tuple[str | None, list[str]]]) -> list[Result]:
    """Each attempt is the one exercise to grade, if not all, and the sources of its cells."""
    submissions = (
        Submission(
            str(index),
            SOLUTION,
            tuple(Cell("code", source, number) for number, source in enumerate(cells, 1)),
            only=exercise,
        )
        for index, (exercise, cells) in enumerate(attempts)
    )
    return sorted(pool.map(submissions), key=lambda result: int(result.student))


def _by_luck(one: Result, other: Result) -> str:
    if one.message or other.message:
        return one.message or other.message
    checks = (
        [c for each in result.exercises.values() for c in each.checks] for result in (one, other)
    )
    title = next(a.title for a, b in zip(*checks, strict=True) if a.passed != b.passed)
    return f'The check "{title}" catches it only by luck: add an @example that it fails.'


def _shortfalls(result: Result) -> Iterator[str]:
    if result.message:
        yield result.message
    for name, exercise in result.exercises.items():
        if not exercise.passed:
            yield f"{name} earns {exercise.score:g} of {exercise.max_score:g}. {exercise.message}"


def _unrecognised(answer: ListedAnswer, result: Result) -> str | None:
    verdict = result.exercises.get(answer.exercise)
    if verdict is None:
        return f"{answer.where}: {answer.name} breaks a check.\n{result.message}"
    if verdict.passed:
        return f"{answer.where}: {answer.name} keeps full marks."
    if verdict.mistake != answer.name:
        return f"{answer.where}: {answer.name} is taken for {verdict.mistake}: {verdict.message}"
    return None


def _mutation(pool: Pool, solution: str) -> Proof:
    assignment = pool.job.assignment
    mutants = mutants_of(solution)
    attempts = [
        (each.function if each.function in assignment.exercises else None, [each.source])
        for each in mutants
    ]
    excused = _excused(assignment)
    problems, survivors = [], []
    for mutant, result in zip(mutants, _grade(pool, attempts), strict=True):
        if result.status != "graded":
            problems.append(f"{_diff(mutant, 'breaks a check')}\n{result.message}")
        elif result.score == result.max_score:
            survivors.append((mutant.function, mutant.new))
            if survivors[-1] not in excused:
                problems.append(
                    f"{_diff(mutant, 'keeps full marks')}\n"
                    f"Add a check that it fails. Or, if it is right, add this to {SURVIVORS}:\n"
                    f'  [[right]]\n  function = "{mutant.function}"\n'
                    f'  line = {json.dumps(mutant.new)}\n  reason = ""'
                )
    problems += [
        f"{SURVIVORS} calls `{line}` right, but no such mutant of {function} keeps full marks."
        for function, line in excused
        if (function, line) not in survivors
    ]
    killed, right = len(mutants) - len(survivors), sum(each in excused for each in survivors)
    claim = f"Of {len(mutants)} mutants, {killed} lose points and {right} are marked as right"
    return Proof(claim, problems)


def _diff(mutant: Mutant, verdict: str) -> str:
    return f"This mutant of {mutant.function} {verdict}:\n- {mutant.old}\n+ {mutant.new}"


def _excused(assignment: Assignment) -> list[tuple[str, str]]:
    path = assignment.secret / SURVIVORS
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        excuses = msgspec.convert(tomllib.loads(text), _Excuses).right
    except ValueError as error:
        raise UserError(f"{shown_path(path)}: {error}") from None
    for each in excuses:
        if not each.reason.strip():
            raise UserError(f"{shown_path(path)}: give the reason why `{each.line}` is right.")
    return [(each.function, each.line) for each in excuses]
