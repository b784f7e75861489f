"""Simulated students, whose answers are the course's own right and wrong ones."""

import json
import random
from dataclasses import dataclass

from autograder.course.assignment import ANSWER_PLACEHOLDER, Assignment
from autograder.reports.notebooks import solved
from autograder.suite.reference import load_reference


@dataclass
class AnswerBank:
    right: dict[str, list[str]]  # sources, by exercise
    wrong: list[tuple[str, str]]  # an exercise, and a source

    @classmethod
    def of(cls, assignment: Assignment) -> "AnswerBank":
        bank = cls(
            {stub.name: [solved(assignment, stub)] for stub in assignment.having("exercise")}, []
        )
        for answer in load_reference(assignment.secret).answers:
            source = answer.source()
            if source.startswith(f"right_{answer.exercise} = "):
                source = f"{bank.right[answer.exercise][0]}\n\n\n{source}"
            if answer.hint:
                bank.wrong.append((answer.exercise, source))
            else:
                bank.right[answer.exercise].append(source)
        return bank

    def draw(self, rng: random.Random, mistakes: int) -> dict[str, str]:
        """One student's code. The mistakes listed first are drawn most often, as in a class."""
        answers = {name: rng.choice(sources) for name, sources in self.right.items()}
        for name in rng.sample(list(answers), min(mistakes, len(answers))):
            if listed := [source for exercise, source in self.wrong if exercise == name]:
                answers[name] = rng.choices(listed, [1 / (n + 1) for n in range(len(listed))])[0]
        return answers


def filled_in(released: bytes, answers: dict[str, str], writing: str = ANSWER_PLACEHOLDER) -> bytes:
    """The released notebook with these answers in its cells."""
    notebook = json.loads(released)
    for cell in notebook["cells"]:
        marks = cell["metadata"].get("nbgrader", {})
        if marks.get("solution"):
            is_code = cell["cell_type"] == "code"
            cell["source"] = answers.get(marks["grade_id"], cell["source"]) if is_code else writing
    return json.dumps(notebook, indent=1).encode()
