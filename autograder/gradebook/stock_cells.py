"""Compares a stock assignment's source notebooks with the cells that the gradebook has for it.

Stock nbgrader grades by the gradebook's copy of each test cell, and we by the source's. They are
the same unless the source was edited after `nbgrader generate_assignment`.
"""

from sqlalchemy import select

from autograder.assignment.stock import CellRole, SourceCell, StockAssignment
from autograder.errors import UserError
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import CellKey, Gradebook


def source_cells(assignment: StockAssignment) -> dict[CellKey, SourceCell]:
    """Return the cells that take a grade or a comment, in the order of the notebooks."""
    return {
        CellKey(notebook.name, cell.grade_id): cell
        for notebook in assignment.notebooks
        for cell in notebook.cells
        if cell.has_points or cell.is_answer
    }


def require_same_cells(book: Gradebook, assignment: StockAssignment) -> None:
    """Stop if the source has other cells or points than were released.

    Students cannot have answered a cell that they never got, and must not get 0 for it.
    """
    cells = source_cells(assignment)
    in_source = {key: cell.points if cell.has_points else None for key, cell in cells.items()}
    generated = {row.key: None for row in book.cells(assignment.id)} | book.points(assignment.id)
    differing = {key for key, _ in in_source.items() ^ generated.items()}
    if differing:
        names = ", ".join(f"{key.name} in {key.notebook}.ipynb" for key in sorted(differing))
        way_on = f"Undo that, or run `nbgrader generate_assignment {assignment.id} --force`."
        if in_source.keys() != generated.keys() and book.entries(assignment.id):
            way_on = "Undo that: nbgrader cannot add, drop or rename a cell once work is graded."
        raise UserError(
            f"The source of {assignment.id} has other cells or points than when it was generated: "
            f"{names}. {way_on}"
        )


def edited_tests(book: Gradebook, assignment: StockAssignment) -> list[str]:
    """Return a warning if stock nbgrader would run other tests than we do."""
    cell, notebook = t.source_cell.c, t.notebook.c
    query = select(notebook.name, cell.name, cell.source).where(cell.notebook_id == notebook.id)
    rows = book.db.rows(query.where(notebook.assignment_id == book.assignment_row(assignment.id)))
    generated = {CellKey(*key): source or "" for *key, source in rows}
    edited = [
        cell.name
        for key, cell in source_cells(assignment).items()
        if cell.role is CellRole.TEST
        and assignment.settings.autotest_mark not in cell.source  # the gradebook has it expanded
        and generated.get(key, cell.source).split() != cell.source.split()
    ]
    if not edited:
        return []
    return [
        f"{assignment.id}: These tests were edited after the assignment was generated: "
        f"{', '.join(edited)}. The source's were used. Stock nbgrader uses the old ones until "
        f"you run `nbgrader generate_assignment {assignment.id} --force`."
    ]
