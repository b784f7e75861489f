"""Gets the pictures for questions that ask for a figure, which a person then grades.

They are drawn by the student's code as it runs now. A picture saved in the notebook may be stale.
"""

from collections.abc import Sequence

from autograder.course.assignment import Assignment
from autograder.course.submission import Submission
from autograder.diagnosis.faults import note_on
from autograder.execution.stops import Stopped
from autograder.sandbox.sandbox import Sandbox
from autograder.source.cells import PlannedCell

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def drawing_cells(
    submission: Submission, assignment: Assignment, planned: Sequence[PlannedCell]
) -> dict[str, list[int]]:
    """Find the cells that answer each such question, as indexes into `planned`.

    They are the cell that the release gave for it, and those that the student added between the
    question and the lesson's next cell.
    """
    asked = {cell.source.strip(): cell.name for cell in assignment.cells if cell.figure}
    found: dict[str, list[int]] = {name: [] for name in asked.values()}
    if not asked:
        return found
    given = {cell.released.strip() for cell in assignment.cells}
    indexes = {cell.place: index for index, cell in enumerate(planned)}
    under = ""
    for cell in submission.cells:
        text = cell.source.strip()
        if cell.label in found:
            under = cell.label
        elif text in given or cell.label in assignment.exercises:
            under = asked.get(text, "")
        if under and cell.place in indexes:
            found[under].append(indexes[cell.place])
    return found


def pictures_for(
    questions: dict[str, list[int]], sandbox: Sandbox
) -> tuple[dict[str, bytes], list[str]]:
    """Return the pictures by file name, and a remark on each figure that could not be rendered."""
    pictures: dict[str, bytes] = {}
    remarks = []
    for question, cells in questions.items():
        if not cells:
            continue
        try:
            drawn = sandbox.draw(cells)
            images, fault = drawn.pictures, drawn.fault
        except Stopped as stopped:
            images, fault = [], stopped.fault
        images = [each for each in images if each.startswith(_PNG_SIGNATURE)]
        pictures |= {f"{question}-{number}.png": each for number, each in enumerate(images, 1)}
        if fault:
            remarks.append(
                f"A figure for {question} cannot be shown. {note_on(fault) or ''}".strip()
            )
    return pictures, remarks
