"""Loads an assignment's checks, mistakes and solution, ready to judge."""

from pathlib import Path

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import HIDDEN_CHECKS, SOLUTION, shown_path
from autograder.diagnosis.named import Mistake
from autograder.engines.checks.choices import validate_choices, visible_check
from autograder.engines.checks.judge import Suite
from autograder.engines.checks.recorded import RecordedCheck, Recorder, replayed
from autograder.errors import UserError
from autograder.runtime.calls import Respondent
from autograder.source.compiled import answer_in
from autograder.suite.check import Check
from autograder.suite.collect import collect
from autograder.suite.collector import VISIBLE_SEED, Collector
from autograder.suite.examples import Examples
from autograder.suite.reference import Reference, running_beside
from autograder.suite.trials import why_it_cannot_fail

MISTAKE_SECONDS = 3.0  # of CPU time, for one call to a named mistake


def load_suite(
    assignment: Lesson, reference: Reference, examples: Examples, filename: str = HIDDEN_CHECKS
) -> Suite:
    """Load the checks of one file, validate them, and dry-run them on the solution."""
    _validate_answers(assignment, reference)
    hidden = filename == HIDDEN_CHECKS
    path = (assignment.secret if hidden else assignment.public) / filename
    exercises = assignment.in_focus
    seed = reference.seed if hidden else VISIBLE_SEED
    collector = _collector(assignment, reference, seed, examples, exercises)
    checks = collect(path, collector) if hidden or path.is_file() else []
    if not hidden:
        _refuse_telling_choices(assignment, checks)
        for name, options in assignment.choices.items():
            checks.append(visible_check(name, options, collector.student))
        lacking = [name for name in exercises if all(each.exercise != name for each in checks)]
        checks += replayed(_recorded(assignment, reference, lacking), collector.side)
    _require_ordinary_checks(exercises, checks, path)
    suite = Suite(
        checks,
        collector.side,
        _mistakes(reference),
        reference.namespace,
        visible=not hidden,
        choices=assignment.choices,
        stub_modules=assignment.stub_modules,
    )
    if hidden:
        with running_beside(assignment.secret):
            _refuse_checks_that_cannot_fail(suite)
    return suite


def _collector(
    assignment: Lesson, reference: Reference, seed: str, examples: Examples, only: list[str]
) -> Collector:
    return Collector(
        solution=Respondent.of(reference.namespace),
        seed=seed,
        examples=examples,
        exercises=assignment.exercises,
        definitions=reference.namespace,
        variables=assignment.variables,
        only=only,
    )


def _recorded(
    assignment: Lesson, reference: Reference, exercises: list[str]
) -> list[RecordedCheck]:
    """Make the visible checks of these exercises from their hidden ones."""
    if not exercises:
        return []
    path = assignment.secret / HIDDEN_CHECKS
    # All of them, since what is secret in one exercise's checks may be drawn in another's.
    hidden = collect(
        path, _collector(assignment, reference, reference.seed, {}, assignment.exercises)
    )
    collector = _collector(assignment, reference, VISIBLE_SEED, {}, exercises)
    recorder = Recorder(assignment, hidden, collect(path, collector), collector.side)
    return [check for name in exercises for check in recorder.checks_of(name)]


def _refuse_checks_that_cannot_fail(suite: Suite) -> None:
    """The cases of a parametrised check count together: one of them may be weak, but not all."""
    groups: dict[tuple[str, str], list[Check]] = {}
    for check in suite.checks:
        if check.points:
            groups.setdefault((check.id.partition("[")[0], check.exercise), []).append(check)
    problems = []
    for (name, exercise), checks in groups.items():
        mistakes = [each.respondent for each in suite.mistakes if each.exercise == exercise]
        if reason := why_it_cannot_fail(checks, suite.student, mistakes):
            problems.append(f"{checks[0].where}: {name} {reason}")
        suite.reset(exercise)
    if problems:
        raise UserError("\n".join(problems))


def _validate_answers(assignment: Lesson, reference: Reference) -> None:
    """Require a solution to each exercise, and an exercise for each listed answer."""
    solution = reference.namespace
    for name in assignment.exercises:
        is_variable = name in assignment.variables
        if not (name in solution if is_variable else callable(answer_in(solution, name))):
            raise UserError(f"{shown_path(assignment.secret / SOLUTION)}: {name} is missing.")
    for answer in reference.answers:
        if answer.exercise not in assignment.exercises:
            raise UserError(
                f"{answer.where}: there is no exercise {answer.exercise!r}. Edit or delete this."
            )
    validate_choices(assignment, reference)


def _refuse_telling_choices(assignment: Lesson, checks: list[Check]) -> None:
    for check in checks:
        for call in check.calls:
            if call.name in assignment.choices:
                raise UserError(
                    f"{check.where}: {call.name} is a multiple choice, which gets its visible "
                    "check by itself. Any other could give the answer away, so delete this one."
                )


def _require_ordinary_checks(exercises: list[str], checks: list[Check], path: Path) -> None:
    for name in exercises:
        if not any(check.exercise == name for check in checks):
            usage = f'@pytest.mark.points(1, exercise="{name}")'
            raise UserError(f"{shown_path(path)} holds no check of {name}. Mark one {usage}.")
        if not any(check.exercise == name and not check.edge for check in checks):
            raise UserError(f"{shown_path(path)}: {name} needs a check that is no edge check.")


def _mistakes(reference: Reference) -> list[Mistake]:
    mistakes = []
    for each in reference.answers:
        if each.hint:
            respondent = Respondent.of(reference.replacing(each), MISTAKE_SECONDS, give_up=True)
            mistakes.append(Mistake(each.name, each.exercise, each.hint, respondent))
    return mistakes
