"""Mutants of a stock assignment's answer cells, in the lines that students have to write."""

from typing import NamedTuple

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook, StockAssignment
from autograder.diagnosis.mutants import Mutant, mutants_in_lines
from autograder.settings.stock import Delimiters

NO_MUTANTS = "# no mutants"  # a comment by which an author says that a line's mutants are right


class CellMutant(NamedTuple):
    """One answer cell with one change. The mutant's `function` is the name of the cell."""

    notebook: SourceNotebook
    cell: SourceCell
    mutant: Mutant


def mutants_of_cells(assignment: StockAssignment) -> list[CellMutant]:
    """Return the mutants of every autograded answer, in the order of the notebooks."""
    marks = assignment.settings.solution_marks
    return [
        CellMutant(notebook, cell, mutant)
        for notebook in assignment.notebooks
        for cell in notebook.having(CellRole.ANSWER)
        if cell.cell_type == "code" and notebook.language.lower() == "python"
        for mutant in mutants_in_lines(cell.name, cell.source, _students_lines(cell.source, marks))
    ]


def _students_lines(source: str, marks: Delimiters) -> set[int]:
    """Return the numbers of the lines that the release leaves out, less those that are excused."""
    begin, end = marks
    inside = begin not in source  # with no marks, the whole cell is the answer
    numbers = set()
    for number, line in enumerate(source.split("\n"), 1):
        if begin in line or end in line:
            inside = begin in line
        elif inside and NO_MUTANTS not in line:
            numbers.add(number)
    return numbers
