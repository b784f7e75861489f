"""Multiple choice: a variable that must be one of the options that the lesson states."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import Option
from autograder.assignment.model import MISTAKES, SOLUTION, shown_path
from autograder.diagnosis.named import Mistake
from autograder.errors import UserError
from autograder.runtime.calls import Answerer, Call
from autograder.runtime.outcomes import Outcome
from autograder.submission.result import Finding
from autograder.suite.check import Check
from autograder.suite.reference import Reference
from autograder.suite.state import plain_value
from autograder.values import wire
from autograder.values.printing import shown

Options = Sequence[Option]


def option_meant(value: Any, options: Options) -> Option | None:
    """Return the option that a value stands for, whatever its case, spaces or quotes."""
    if not isinstance(value, str | int | float):
        return None
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    spellings = {str(option).casefold(): option for option in options}
    return spellings.get(text.strip().casefold())


def forgiving_spelling(answer: Answerer, exercise: str, options: Options) -> Answerer:
    """Wrap an answerer, so that "B" reaches the checks as the option "b"."""

    def corrected(call: Call, outcome: Outcome) -> Outcome:
        option = option_meant(plain_value(outcome), options) if call.name == exercise else None
        return outcome if option is None else replace(outcome, value=wire.encode(option))

    return lambda calls: list(map(corrected, calls, answer(calls)))


def finding_for(
    exercise: str, options: Options, outcome: Outcome, named: Mistake | None
) -> Finding:
    """Explain a wrong choice, without saying which one is right."""
    got = shown(plain_value(outcome))
    if named:
        return Finding(named.hint, named.name, got=got, signature=named.name)
    message = f"Your {exercise} must be one of {_listed(options)}."
    return Finding(message, "no_option", got=got, signature="no_option")


def visible_check(exercise: str, options: Options, student: Any) -> Check:
    """Make the only check that a student can run on a choice. Every option passes it."""

    def is_an_option() -> None:
        assert option_meant(getattr(student, exercise), options) is not None

    title = f"It is one of {_listed(options)}. Which one is right is not checked here."
    return Check(
        f"choice of {exercise}", title, exercise, 0, False, is_an_option, {}, [wire.encode({})]
    )


def validate_choices(assignment: Lesson, reference: Reference) -> None:
    """Require that the solution picks an option, and that each other option has a hint."""
    for name, options in assignment.choices.items():
        right = reference.namespace[name]
        if not any(type(right) is type(each) and right == each for each in options):
            path = shown_path(assignment.secret / SOLUTION)
            raise UserError(f"{path}: {name} must be one of {_listed(options)}.")
        mistakes = [each for each in reference.answers if each.exercise == name and each.hint]
        covered = {wire.encode(right), *(wire.encode(each.value()) for each in mistakes)}
        for option in options:
            if wire.encode(option) not in covered:
                raise UserError(
                    f"{shown_path(assignment.secret / MISTAKES)}: the option {option!r} of "
                    f"{name} has no hint. Add:\n"
                    f'@mistake("{name}", "Why that is wrong.")\n'
                    f"def {name}_{options.index(option) + 1}():\n    return {option!r}"
                )


def _listed(options: Options) -> str:
    *first, last = map(repr, options)
    return f"{', '.join(first)} or {last}"
