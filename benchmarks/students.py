"""The simulated class that every grader gets."""

import random
from dataclasses import dataclass

from autograder.workflow.simulated import AnswerBank

# Moves each result by a few parts in 10^12, so that no verdict can serve two students.
_NUDGE = """
def nudged(function, factor):
    def scale(value):
        if isinstance(value, (tuple, list)):
            return type(value)(map(scale, value))
        return value * factor if np.asarray(value).dtype == float else value
    return lambda *arguments: scale(function(*arguments))

{name} = nudged({name}, 1 + {number}e-14)"""


@dataclass(frozen=True)
class Simulated:
    """A simulated student, with the source of an answer to each exercise."""

    id: str
    answers: dict[str, str]
    wrong: str | None  # the exercise with a mistake

    def confirm(self, grader: str, lost: set[str]) -> None:
        """Stop unless the right exercises lost points. A peer may charge a mistake twice."""
        is_right = self.wrong in lost if self.wrong else not lost
        if not is_right:
            raise SystemExit(f"{grader} is wrong: {self.id} lost {lost}, not {self.wrong}.")


def simulate(bank: AnswerBank, count: int, *, unlike: bool = False) -> list[Simulated]:
    """Make a class in which every third student has a mistake.

    No two have the text of a cell in common, and with `unlike` no output either.
    """
    rng, students = random.Random(0), []
    for number in range(1, count + 1):
        id = f"simulated{number:04}"
        answers = bank.draw(rng, mistakes=number % 3 == 0)
        wrong = next((name for name in answers if answers[name] not in bank.right[name]), None)
        for name in answers:
            ending = _NUDGE.format(name=name, number=number) if unlike else ""
            answers[name] = f"# {id}\n{answers[name]}\n{ending}"
        students.append(Simulated(id, answers, wrong))
    return students
