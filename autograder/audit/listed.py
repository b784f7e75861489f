"""Proofs about the right and the wrong answers that an author lists beside the solution."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from autograder.assignment.model import VISIBLE_CHECKS
from autograder.audit.proofs import Proof, Trial, grade_trials, shortfalls
from autograder.checks.answers import ANSWER_TAG
from autograder.engines import tasks
from autograder.engines.engine import CheckEngine
from autograder.runtime.calls import in_process
from autograder.runtime.invoke import Functions
from autograder.source.names import method_of
from autograder.submission.result import Result
from autograder.suite.reference import ListedAnswer, Reference
from autograder.workers.pool import Pool

OTHER_SEEDS = 2
Group = list[ListedAnswer]  # answers that are tried together; most groups have one


class Graded(NamedTuple):
    """A group of answers, the submission that was made of it, and what that earned."""

    group: Group
    trial: Trial
    result: Result

    @property
    def first(self) -> ListedAnswer:
        return self.group[0]


def groups_in(reference: Reference) -> list[Group]:
    groups: dict[tuple[str, str], Group] = {}
    for answer in reference.answers:
        shared = getattr(answer.function, ANSWER_TAG).group
        key = ("group", shared) if shared else (answer.path.name, answer.name)
        groups.setdefault(key, []).append(answer)
    return list(groups.values())


def grade_listed(pool: Pool, reference: Reference, solution: str) -> list[Graded]:
    """Grade each group in place of its part of the solution."""
    only = pool.job.lesson.only
    groups = groups_in(reference)
    groups = [group for group in groups if only in ("", *(each.exercise for each in group))]
    trials = [_trial(group, solution, only or None) for group in groups]
    return list(map(Graded, groups, trials, grade_trials(pool, trials)))


def _trial(group: Group, solution: str, only: str | None) -> Trial:
    if len(group) == 1:
        return Trial.of([solution, group[0].source()], group[0].exercise)
    # Each definition gets its exercise's name. One may still call another by its listed name.
    aliases = [f"{each.name} = {each.exercise}" * (not method_of(each.exercise)) for each in group]
    sources = (f"{each.source()}\n\n\n{alias}" for each, alias in zip(group, aliases, strict=True))
    return Trial.of([solution, *sources], only)


def prove_alternatives(pool: Pool, graded: list[Graded]) -> Proof:
    right = [each for each in graded if each.first.hint is None]
    problems = [f"{each.first.where}: {text}" for each in right for text in shortfalls(each.result)]
    for each in right:
        exercises = [answer.exercise for answer in each.group]
        if len(set(exercises)) < len(exercises):
            problems.append(f"{each.first.where}: its group has two answers to one exercise.")
    count = sum(len(each.group) for each in right)
    problems += [] if pool.job.lesson.only else pool.run(visible_problems)
    return Proof(f"{count} right alternatives earn everything", problems)


def visible_problems(engine: CheckEngine) -> list[str]:
    """In a worker, name each right answer that `check()` would tell a student is wrong."""
    # These are slow to import, and only a worker needs them.
    from autograder.engines.checks.loading import load_suite
    from autograder.engines.checks.recorded import ReplayedCheck

    reference = engine.reference
    suite = load_suite(engine.job.lesson, reference, {}, VISIBLE_CHECKS)
    problems = []
    recorded = (check.exercise for check in suite.checks if isinstance(check, ReplayedCheck))
    for name in dict.fromkeys(recorded):  # only these checks have had no dry run
        result = suite.assess(name, in_process(Functions(reference.namespace)))
        if not result.passed:
            place = engine.job.lesson.place_of(name)
            problems.append(f"{place}: the solution fails check(). {result.message}")
    for group in groups_in(reference):
        if group[0].hint is not None:
            continue
        namespace = reference.replacing(*group)
        for answer in group:
            result = suite.assess(answer.exercise, in_process(Functions(namespace)))
            if not result.passed:
                problems.append(
                    f"{answer.where}: {answer.name} fails a visible check. {result.message}"
                )
    return problems


def prove_mistakes(graded: list[Graded]) -> Proof:
    wrong = [each for each in graded if each.first.hint]
    problems = [text for each in wrong if (text := _unrecognised(each.first, each.result))]
    return Proof(f"{len(wrong)} named mistakes lose points and get their own hints", problems)


def _unrecognised(answer: ListedAnswer, result: Result) -> str | None:
    """Say why a named mistake did not get its own hint, if it did not."""
    verdict = result.exercises.get(answer.exercise)
    if verdict is None:
        return f"{answer.where}: {answer.name} breaks a check.\n{result.message}"
    if verdict.passed:
        return f"{answer.where}: {answer.name} keeps full marks."
    if verdict.mistake != answer.name:
        return f"{answer.where}: {answer.name} is taken for {verdict.mistake}: {verdict.message}"
    return None


def prove_other_seeds(pool: Pool, seed: str, graded: list[Graded]) -> Proof:
    """Grade the listed answers on other inputs, to show that no score is a matter of luck."""
    problems: list[str] = []
    for number in range(OTHER_SEEDS):
        job = replace(pool.job, seed=f"{seed} {number}", examples={})
        with closing(Pool(job, pool.size)) as other:
            other.warm(other.size)
            other.run(tasks.prepare)
            problems += _changed_scores(graded, grade_trials(other, [e.trial for e in graded]))
    return Proof(f"Scores hold under {OTHER_SEEDS} other seeds", list(dict.fromkeys(problems)))


def _changed_scores(graded: list[Graded], results: list[Result]) -> Iterator[str]:
    for before, after in zip(graded, results, strict=True):
        if after.score != before.result.score:
            yield (
                f"{before.first.where}: {before.first.name} earns {before.result.score}, "
                f"and {after.score} under another seed. {_by_luck(before.result, after)}"
            )


def _by_luck(one: Result, other: Result) -> str:
    """Name the first check on which two results of one answer differ."""
    if one.message or other.message:
        return one.message or other.message
    first, second = (
        [check for exercise in result.exercises.values() for check in exercise.checks]
        for result in (one, other)
    )
    title = next(a.title for a, b in zip(first, second, strict=True) if a.passed != b.passed)
    return f'The check "{title}" catches it only by luck: add an @example that it fails.'
