"""Mutants of a stock assignment's answer cells, in the lines that students have to write."""

import ast
import copy
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from autograder.course.stock import CellRole, SourceCell, SourceNotebook, StockAssignment
from autograder.course.stock_settings import Delimiters
from autograder.diagnosis.mutants import Mutant, mutations_in
from autograder.execution.statements import statements

NO_MUTANTS = "# no mutants"  # a comment by which an author says that a line's mutants are right


class CellMutant(NamedTuple):
    """One answer cell with one change. The mutant's `function` is the name of the cell."""

    notebook: SourceNotebook
    cell: SourceCell
    mutant: Mutant


def mutants_of_cells(assignment: StockAssignment) -> list[CellMutant]:
    """Return the mutants of every autograded answer, in the order of the notebooks."""
    return [
        CellMutant(notebook, cell, mutant)
        for notebook in assignment.notebooks
        for cell in notebook.having(CellRole.ANSWER)
        if cell.cell_type == "code" and notebook.language.lower() == "python"
        for mutant in _mutants_of(cell, assignment.settings.solution_marks)
    ]


def _mutants_of(cell: SourceCell, marks: Delimiters) -> Iterator[Mutant]:
    body = list(statements(cell.source))
    if not all(isinstance(statement, ast.stmt) for statement in body):
        return
    tree = ast.Module([each for each in body if isinstance(each, ast.stmt)], [])
    original, lines = ast.unparse(tree), _students_lines(cell.source, marks)
    seen = {original}
    for change in mutations_in(tree):
        if getattr(change.node, "lineno", None) not in lines:
            continue
        # deepcopy takes the replacement for a copy that it has already made.
        source = ast.unparse(copy.deepcopy(tree, {id(change.node): change.replacement}))
        if source not in seen:
            seen.add(source)
            pairs = zip_longest(original.split("\n"), source.split("\n"), fillvalue="")
            old, new = next(pair for pair in pairs if pair[0] != pair[1])
            yield Mutant(cell.name, old.strip(), new.strip(), source)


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
