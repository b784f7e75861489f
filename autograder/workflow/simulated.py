"""Simulated students, whose answers are the course's own right and wrong ones."""

import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import LessonCell
from autograder.assignment.model import ANSWER_PLACEHOLDER
from autograder.reports.notebooks import model_answer, solved
from autograder.source.names import method_of
from autograder.suite.reference import load_reference

# What simulated students write around a part of the model answer, or in its place.
OPENINGS = ("", "I worked this out on paper first. ", "As in the lecture: ", "Here is my try. ")
ENDINGS = ("", " I am not sure how to go on from here.", " The rest follows in the same way.")
EVASIONS = ("I do not know.", "This follows from the definition.", "I ran out of time here.")


@dataclass
class AnswerBank:
    """The source of every answer that an assignment's author has written."""

    right: dict[str, list[str]]  # by exercise; the solution's comes first
    wrong: list[tuple[str, str]]  # an exercise, and a source
    figures: dict[str, str] = field(default_factory=dict)  # by question: the code that draws it

    @classmethod
    def of(cls, assignment: Lesson) -> "AnswerBank":
        right = {stub.name: [solved(assignment, stub)] for stub in assignment.having("exercise")}
        wrong = []
        for answer in load_reference(assignment.secret).answers:
            source = answer.source()
            builds_on_solution = source.startswith(f"right_{answer.exercise} = ")
            if builds_on_solution or method_of(answer.exercise):
                source = f"{right[answer.exercise][0]}\n\n\n{source}"
            if answer.hint:
                wrong.append((answer.exercise, source))
            else:
                right[answer.exercise].append(source)
        questions = assignment.having("question")
        figures = {each.name: model_answer(assignment, each, ".py") for each in questions}
        return cls(right, wrong, {name: code for name, code in figures.items() if code})

    def draw(self, rng: random.Random, mistakes: int) -> dict[str, str]:
        """Pick one student's code. The mistakes listed first are drawn most often."""
        answers = {name: rng.choice(sources) for name, sources in self.right.items()}
        for name in rng.sample(list(answers), min(mistakes, len(answers))):
            if listed := [source for exercise, source in self.wrong if exercise == name]:
                weights = [1 / rank for rank in range(1, len(listed) + 1)]
                answers[name] = rng.choices(listed, weights)[0]
        return answers | self.figures


def written_answer(lesson: Lesson, question: LessonCell, rng: random.Random) -> str:
    """Make up an answer: the model answer as far as one of its sentences, or an evasion."""
    model = " ".join(model_answer(lesson, question, ".md").split())
    if not model or rng.random() < 0.2:
        return rng.choice(EVASIONS)
    sentences = re.split(r"(?<=\.) (?=[A-Z])", model)
    count = rng.choice([rng.randint(1, len(sentences)), len(sentences)])
    ending = rng.choice(ENDINGS) if count < len(sentences) else ""
    return rng.choice(OPENINGS) + " ".join(sentences[:count]) + ending


def filled_in(
    released: bytes,
    answers: dict[str, str],
    writing: str | Mapping[str, str] = ANSWER_PLACEHOLDER,
) -> bytes:
    """Return the released notebook with these answers in its cells, by their labels.

    `writing` is one text for all written questions, or one for each.
    The cell for a stub in a module only says where to write, and stays as it is.
    """
    notebook = json.loads(released)
    for cell in notebook["cells"]:
        marks = cell["metadata"].get("nbgrader", {})
        if not marks.get("solution") or "module" in cell["metadata"].get("autograder", {}):
            continue
        if cell["cell_type"] == "code":
            cell["source"] = answers.get(marks["grade_id"], cell["source"])
        else:
            cell["source"] = writing if isinstance(writing, str) else writing[marks["grade_id"]]
    return json.dumps(notebook, indent=1).encode()


def filled_modules(assignment: Lesson, answers: dict[str, str]) -> dict[str, bytes]:
    """Return each module with stubs, by file name, with these answers in the place of its stubs."""
    sources = {
        filename: (assignment.public / filename).read_text(encoding="utf-8-sig")
        for filename in assignment.stub_modules
    }
    for stub in assignment.having("exercise"):
        if stub.module and stub.name in answers:
            sources[stub.module] = sources[stub.module].replace(stub.source, answers[stub.name])
    return {filename: source.encode() for filename, source in sources.items()}
