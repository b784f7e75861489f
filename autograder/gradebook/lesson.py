"""Keeps the gradebook's cells in step with a lesson that changes after grading has begun.

nbgrader refuses to generate a notebook with other cells once it has submissions. So we change its
tables first, and it then finds nothing to refuse. No mark is lost: those of a renamed cell move
with it, and those of a dropped cell wait until it comes back.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Table, select

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import CHECK_PREFIX
from autograder.gradebook import marks
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import CellKey, Gradebook, new_id
from autograder.gradebook.history import remember_totals
from autograder.source.definitions import definition_in
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission

# The lines in which a stub of the source notebook and the same stub of the release differ.
_STUB_BODY = re.compile(r"^\s*(### (BEGIN|END) SOLUTION|# YOUR CODE HERE|raise NotImpl.*)$", re.M)


class _LessonCell(NamedTuple):
    """A cell of a notebook that nbgrader keeps rows for."""

    kind: str  # "code" or "markdown"
    points: float | None
    is_answer: bool
    wording: str  # what tells it from any other: the text above it, and its stub


def adopt_lesson(book: Gradebook, assignment: Lesson, source_notebook: bytes) -> list[str]:
    """Give the gradebook the cells and points of a source notebook, and say what that changed.

    Call this before the release is generated again: the old one shows what has been renamed.
    """
    notebook = book.notebook_rows(assignment.id).get(assignment.id)
    entries = book.entries(assignment.id)
    if notebook is None:
        return []  # nbgrader makes the rows afresh
    cells = _cells_in(source_notebook, assignment.public)
    stored = {cell.key.name for cell in book.cells(assignment.id)}
    points = {name: cell.points for name, cell in cells.items() if cell.points is not None}
    if stored == cells.keys() and book.graded_cells(assignment.id) == points:
        return []

    marks.before_cells_change(book, assignment.id)
    marked = {item.name for _, item in marks.read(book, assignment.id)}
    remember_totals(book, assignment.id)
    book.mark_withdrawn(entries.values())
    tables = _Tables(book, assignment.id, notebook)
    notes = []
    renamed = _renamed(_released_cells(book, assignment.id), cells, stored)
    for former, name in renamed.items():
        tables.rename(former, name)
        notes.append(f"{former} is now {name}. Its manual grades and comments stay with it.")

    rows = book.cells(assignment.id)
    roles = {(row.key.name, row.points is not None) for row in rows}
    wanted = {(name, True) for name in points}
    wanted |= {(name, False) for name, cell in cells.items() if cell.is_answer}
    changed = sorted({name for name, _ in roles ^ wanted})
    for name in changed:
        tables.drop(name)
        if name in marked:
            notes.append(
                f"{name.removeprefix(CHECK_PREFIX)} has left the assignment. Its manual grades and "
                "comments no longer count. They are kept, and return if it does."
            )
        if name in cells:
            tables.add(name, cells[name])
    tables.set_points(points)
    marks.after_cells_change(
        book, assignment.id, {CellKey(assignment.id, name) for name in changed}
    )
    marks.rescale(book, assignment.id)
    book.commit()
    return [f"{assignment.id}: {note}" for note in dict.fromkeys(notes)]


def former_names(book: Gradebook, assignment_id: str) -> dict[str, str]:
    """The present name of each exercise or question that was renamed, by its former names."""
    query = select(t.renamed.c.former, t.renamed.c.name).filter_by(assignment=assignment_id)
    return dict(book.db.rows(query))


def under_present_names(submission: Submission, renamed: dict[str, str]) -> Submission:
    """Let work that was written before a rename answer under the new names."""
    if not renamed:
        return submission
    aliases: dict[int, str] = {}  # lines to add, by the number of the cell
    modules = dict(submission.modules)
    for former, name in renamed.items():
        if not (former.isidentifier() and name.isidentifier()) or submission.defining(name):
            continue
        alias = f"\n\n{name} = {former}  # renamed"
        if cell := submission.defining(former):
            aliases[cell.number] = aliases.get(cell.number, "") + alias
        for filename, source in submission.modules.items():
            module = Cell("code", source, 0)
            if module.defines(former) and not module.defines(name):
                modules[filename] += alias
    cells = tuple(
        replace(
            cell,
            source=cell.source + aliases.get(cell.number, ""),
            label=renamed.get(cell.label, cell.label),
        )
        for cell in submission.cells
    )
    rivals = {name: under_present_names(each, renamed) for name, each in submission.rivals.items()}
    return replace(submission, rivals=rivals).with_cells(cells).with_modules(modules)


def _cells_in(notebook: bytes, folder: Path) -> dict[str, _LessonCell]:
    """Read a source or released notebook. `folder` has the modules that go with it."""
    cells, previous = {}, ""
    for cell in json.loads(notebook)["cells"]:
        source, role = "".join(cell["source"]), cell["metadata"].get("nbgrader", {})
        points = float(role["points"]) if role.get("grade") else None
        is_answer = bool(role.get("solution"))
        if is_answer or points is not None:
            name, stub = role["grade_id"], source if points is None else ""
            if module := cell["metadata"].get("autograder", {}).get("module"):
                stub = _stub_in(folder / module, name)
            wording = _STUB_BODY.sub("", f"{previous}\n{stub}")
            cells[name] = _LessonCell(cell["cell_type"], points, is_answer, wording)
        previous = source
    return cells


def _stub_in(module: Path, name: str) -> str:
    try:
        return definition_in(module, name)[-1]
    except (OSError, SyntaxError, ValueError, StopIteration):
        return new_id()  # which is like no other wording


def _released_cells(book: Gradebook, assignment_id: str) -> dict[str, _LessonCell]:
    path = book.course.release_folder(assignment_id) / f"{assignment_id}.ipynb"
    try:
        return _cells_in(path.read_bytes(), path.parent)
    except (OSError, ValueError, KeyError):
        return {}  # then a rename counts as a drop, which loses nothing either


def _renamed(
    released: dict[str, _LessonCell], cells: dict[str, _LessonCell], stored: set[str]
) -> dict[str, str]:
    """Pair each answer that is gone with a new one that has the very same wording.

    Anything less might move a TA's grade to another question.
    """
    gone = {name: released[name] for name in released.keys() & stored - cells.keys()}
    new = {name: cells[name] for name in cells.keys() - stored}
    any_name = re.compile(rf"\b(?:{'|'.join(map(re.escape, [*gone, *new]))})\b")

    def likeness(cell: _LessonCell) -> Any:
        return cell.kind, cell.points is None, any_name.sub("", cell.wording).split()

    def like(cell: _LessonCell, others: dict[str, _LessonCell]) -> list[str]:
        return [name for name, other in others.items() if likeness(other) == likeness(cell)]

    pairs = {}
    for former, cell in sorted(gone.items()):
        if cell.is_answer and len(like(cell, gone)) == 1 and len(names := like(cell, new)) == 1:
            pairs[former] = names[0]
    return pairs


class _Tables:
    """Edits the rows of one notebook, and those of all its submissions."""

    def __init__(self, book: Gradebook, assignment_id: str, notebook: str) -> None:
        self._book = book
        self._db, self._assignment, self._notebook = book.db, assignment_id, notebook
        self._is_copy = t.submitted_notebook.c.notebook_id == notebook
        self._renamed = t.renamed.c.assignment == assignment_id

    def _is_named(self, table: Table, name: str) -> ColumnElement[bool]:
        """Match a cell's rows in `base_cell` or `source_cell`."""
        return (table.c.notebook_id == self._notebook) & (table.c.name == name)

    def _ids(self, name: str) -> Select[Any]:
        return select(t.base_cell.c.id).where(self._is_named(t.base_cell, name))

    def _is_answer_to(self, name: str) -> ColumnElement[bool]:
        """Match a cell's rows in `answer`, for all submissions."""
        submissions = select(t.submitted_notebook.c.assignment_id).where(self._is_copy)
        return t.answer.c.submission_id.in_(submissions) & (t.answer.c.cell == name)

    def rename(self, former: str, name: str) -> None:
        """Rename an answer, and the cell that holds its points if it is an exercise."""
        run = self._db.rows
        for old, new in {former: name, CHECK_PREFIX + former: CHECK_PREFIX + name}.items():
            for table in (t.base_cell, t.source_cell):
                run(table.update().where(self._is_named(table, old)).values(name=new))
            # A cell that is out of the assignment may have left rows under the new name.
            answers = run(t.answer.select().where(self._is_answer_to(old)))
            self._db.save(t.answer, (row._asdict() | {"cell": new} for row in answers))
            run(t.answer.delete().where(self._is_answer_to(old)))
            keys = (CellKey(self._assignment, each) for each in (old, new))
            marks.rename(self._book, self._assignment, *keys)
        run(t.renamed.delete().where(self._renamed, t.renamed.c.former.in_([former, name])))
        run(t.renamed.update().where(self._renamed, t.renamed.c.name == former).values(name=name))
        run(t.renamed.insert().values(assignment=self._assignment, former=former, name=name))

    def drop(self, name: str) -> None:
        """Delete a cell's rows in nbgrader's tables."""
        run, ids = self._db.rows, self._ids(name)
        for table in (t.grade, t.comment):
            run(table.delete().where(table.c.cell_id.in_(ids)))
        for table in (t.grade_cell, t.solution_cell, t.task_cell):
            run(table.delete().where(table.c.id.in_(ids)))
        for table in (t.base_cell, t.source_cell):
            run(table.delete().where(self._is_named(table, name)))

    def add(self, name: str, cell: _LessonCell) -> None:
        """Make a cell's rows, with an empty grade and comment for each submission."""
        run = self._db.rows
        named = {"name": name, "notebook_id": self._notebook}
        run(t.source_cell.insert(), id=new_id(), cell_type=cell.kind, locked=False, **named)
        copies = [id for (id,) in run(select(t.submitted_notebook.c.id).where(self._is_copy))]
        if cell.points is not None:
            run(t.base_cell.insert(), id=(row := new_id()), type="GradeCell", **named)
            run(t.grade_cell.insert(), id=row, max_score=cell.points, cell_type=cell.kind)
            self._db.run_each(
                t.grade.insert().values(cell_id=row, needs_manual_grade=True),
                ({"id": new_id(), "notebook_id": copy} for copy in copies),
            )
        if cell.is_answer:
            run(t.base_cell.insert(), id=(row := new_id()), type="SolutionCell", **named)
            run(t.solution_cell.insert(), id=row)
            self._db.run_each(
                t.comment.insert().values(cell_id=row),
                ({"id": new_id(), "notebook_id": copy} for copy in copies),
            )
        run(t.renamed.delete().where(self._renamed, t.renamed.c.former == name))

    def set_points(self, points: dict[str, float]) -> None:
        for name, most in points.items():
            is_own = t.grade_cell.c.id.in_(self._ids(name))
            self._db.rows(t.grade_cell.update().where(is_own).values(max_score=most))
