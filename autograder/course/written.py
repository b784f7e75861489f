"""Finds the answers to written questions, wherever in the notebook a student has put them."""

from dataclasses import dataclass

from autograder.course.assignment import ANSWER_PLACEHOLDER, Assignment
from autograder.course.submission import Cell, Submission

PROSE_IN_COMMENTS = 200  # characters, past which comments may be an answer


@dataclass(frozen=True)
class Writing:
    answers: dict[str, list[Cell]]  # by question
    elsewhere: list[Cell]  # the student's other text
    may_hide_answers: bool

    def is_blank(self, question: str) -> bool:
        return not (self.answers[question] or self.may_hide_answers)


def writing_in(submission: Submission, assignment: Assignment) -> Writing:
    prompts = {cell.source.strip(): cell.name for cell in assignment.having("question")}
    given = {cell.source.strip() for cell in assignment.cells}
    answers: dict[str, list[Cell]] = {name: [] for name in prompts.values()}
    elsewhere = []
    under: str | None = None  # the question that this cell comes after
    placeholders = 0
    for cell in submission.cells:
        text = cell.source.strip()
        if text in given or cell.label in assignment.exercises:
            under = prompts.get(text)
        elif text == ANSWER_PLACEHOLDER:
            placeholders += 1
        elif text and cell.label in answers:
            answers[under := cell.label].append(cell)
        elif text and under and (cell.kind == "markdown" or not _is_solving(cell, assignment)):
            answers[under].append(cell)
        elif text and cell.kind == "markdown":
            elsewhere.append(cell)
    comments = sum(
        len(line)
        for cell in (submission.code if not placeholders else ())
        for line in map(str.strip, cell.source.split("\n"))
        if line.startswith("#") and not any(line.lstrip("# ") in source for source in given)
    )
    return Writing(answers, elsewhere, bool(elsewhere) or comments > PROSE_IN_COMMENTS)


def _is_solving(cell: Cell, assignment: Assignment) -> bool:
    return any(f"{name}(" in cell.source for name in assignment.exercises)
