"""Chooses which cells of a submission are run, and in what order."""

from autograder.course.assignment import Assignment
from autograder.course.submission import Submission


def cells_to_run(submission: Submission, assignment: Assignment) -> list[tuple[str, str]]:
    """The student's own code cells. The set-up has run already; checks and plots are left out."""
    given = {cell.source.strip() for cell in assignment.having("setup", "check", "example")}
    setup = {cell.name: cell.source for cell in assignment.having("setup")}
    stubs = {cell.source.strip() for cell in assignment.having("exercise")}
    untouched: list[tuple[str, str]] = []  # these go first, so that they replace no answer
    cells: list[tuple[str, str]] = []
    for cell in submission.code:
        source = cell.source.strip()
        if source in stubs:
            untouched.append((cell.place, cell.source))
        elif cells and source == setup.get("setup-1", "").strip():
            cells.append((cell.place, cell.source))  # the cells above may have undone it
        elif source not in given:
            cells.append((cell.place, cell.source))
            if cell.label in setup:  # keep what was added to it, and undo what was broken
                cells.append(("set-up cell", setup[cell.label]))
    return untouched + cells
