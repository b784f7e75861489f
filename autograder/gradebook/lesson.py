"""Keeps the gradebook's cells in step with a lesson that changes after grading has begun.

nbgrader refuses to generate a notebook with other cells once it has submissions. So we change its
tables first, and it then finds nothing to refuse. No manual grade or comment is lost: those of a
renamed cell move with it, and those of a dropped cell are kept aside until it comes back.
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import CHECK_PREFIX
from autograder.gradebook.gradebook import Gradebook, new_id
from autograder.gradebook.history import remember_totals
from autograder.source.definitions import definition_in
from autograder.source.notebooks import Cell
from autograder.submission.model import Submission

# The lines in which a stub of the source notebook and the same stub of the release differ.
_STUB_BODY = re.compile(r"^\s*(### (BEGIN|END) SOLUTION|# YOUR CODE HERE|raise NotImpl.*)$", re.M)
_SUBMITTED = "SELECT id FROM submitted_notebook WHERE notebook_id = :notebook"
_CELL_ROWS = "SELECT id FROM base_cell WHERE notebook_id = :notebook AND name = :name"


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
        if tables.drop(name):
            notes.append(
                f"{name.removeprefix(CHECK_PREFIX)} has left the assignment. Its manual grades and "
                "comments no longer count. They are kept, and return if it does."
            )
        if name in cells:
            tables.add(name, cells[name])
    tables.set_points(points)
    book.commit()
    return [f"{assignment.id}: {note}" for note in dict.fromkeys(notes)]


def former_names(book: Gradebook, assignment_id: str) -> dict[str, str]:
    """The present name of each exercise or question that was renamed, by its former names."""
    query = "SELECT former, name FROM autograder_renamed WHERE assignment = :assignment"
    return dict(book.db.rows(query, assignment=assignment_id))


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
    return submission.with_cells(cells).with_modules(modules)


def _cells_in(notebook: bytes, folder: Path) -> dict[str, _LessonCell]:
    """Read a source or released notebook. `folder` has the modules that go with it."""
    cells, previous = {}, ""
    for cell in json.loads(notebook)["cells"]:
        source, marks = "".join(cell["source"]), cell["metadata"].get("nbgrader", {})
        points = float(marks["points"]) if marks.get("grade") else None
        is_answer = bool(marks.get("solution"))
        if is_answer or points is not None:
            name, stub = marks["grade_id"], source if points is None else ""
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
        self._book, self._assignment, self._notebook = book, assignment_id, notebook

    def _run(self, statement: str, **values: Any) -> list[Any]:
        return self._book.db.rows(statement, notebook=self._notebook, **values)

    def rename(self, former: str, name: str) -> None:
        """Rename an answer, and the cell that holds its points if it is an exercise."""
        pairs = {former: name, CHECK_PREFIX + former: CHECK_PREFIX + name}
        for old, new in pairs.items():
            for table in ("base_cell", "source_cell"):
                self._run(
                    f"UPDATE {table} SET name = :new WHERE notebook_id = :notebook AND name = :old",
                    old=old,
                    new=new,
                )
        for entry in self._book.entries(self._assignment).values():
            answers = self._book.answers(entry.id)
            moved = {new: answers.pop(old) for old, new in pairs.items() if old in answers}
            self._book.save_answers(entry.id, answers | moved)
        ours = "assignment = :assignment"
        for statement in (
            f"DELETE FROM autograder_renamed WHERE {ours} AND former IN (:former, :name)",
            f"UPDATE autograder_renamed SET name = :name WHERE {ours} AND name = :former",
            "INSERT INTO autograder_renamed VALUES (:assignment, :former, :name)",
        ):
            self._run(statement, assignment=self._assignment, former=former, name=name)

    def drop(self, name: str) -> bool:
        """Delete a cell's rows. Return whether it had manual grades or comments to keep aside."""
        retired = self._run(
            f"""INSERT INTO autograder_retired
            SELECT n.id, :name, g.manual_score, g.extra_credit,
            coalesce(g.needs_manual_grade, FALSE), m.manual_comment FROM submitted_notebook n
            LEFT JOIN grade g ON g.notebook_id = n.id AND g.cell_id IN ({_CELL_ROWS})
            LEFT JOIN comment m ON m.notebook_id = n.id AND m.cell_id IN ({_CELL_ROWS})
            WHERE n.notebook_id = :notebook AND (g.manual_score IS NOT NULL
                OR g.extra_credit IS NOT NULL OR m.manual_comment <> '')
            ON CONFLICT (notebook_id, cell) DO UPDATE SET manual_score = excluded.manual_score,
            extra_credit = excluded.extra_credit, comment = excluded.comment,
            needs_manual_grade = excluded.needs_manual_grade RETURNING notebook_id""",
            name=name,
        )
        for table in ("grade", "comment"):
            self._run(f"DELETE FROM {table} WHERE cell_id IN ({_CELL_ROWS})", name=name)
        for table in ("grade_cells", "solution_cells", "task_cells"):
            self._run(f"DELETE FROM {table} WHERE id IN ({_CELL_ROWS})", name=name)
        for table in ("base_cell", "source_cell"):
            self._run(
                f"DELETE FROM {table} WHERE notebook_id = :notebook AND name = :name", name=name
            )
        return bool(retired)

    def add(self, name: str, cell: _LessonCell) -> None:
        """Make a cell's rows, with the manual grades and comments that it had before, if any."""
        self._run(
            """INSERT INTO source_cell (id, name, cell_type, locked, notebook_id)
            VALUES (:id, :name, :kind, FALSE, :notebook)""",
            id=new_id(),
            name=name,
            kind=cell.kind,
        )
        kept = self._run(
            """SELECT n.id, r.manual_score, r.extra_credit, r.needs_manual_grade, r.comment
            FROM submitted_notebook n LEFT JOIN autograder_retired r
            ON r.notebook_id = n.id AND r.cell = :name WHERE n.notebook_id = :notebook""",
            name=name,
        )
        if cell.points is not None:
            row = self._add_base_row(name, "GradeCell")
            self._run(
                "INSERT INTO grade_cells (id, max_score, cell_type) VALUES (:id, :points, :kind)",
                id=row,
                points=cell.points,
                kind=cell.kind,
            )
            for copy, manual, extra, pending, _ in kept:
                self._run(
                    """INSERT INTO grade (id, notebook_id, cell_id, manual_score, extra_credit,
                    needs_manual_grade) VALUES (:id, :copy, :cell, :manual, :extra, :pending)""",
                    id=new_id(),
                    copy=copy,
                    cell=row,
                    manual=manual,
                    extra=extra,
                    pending=bool(pending) or (manual is None and not extra),
                )
        if cell.is_answer:
            row = self._add_base_row(name, "SolutionCell")
            self._run("INSERT INTO solution_cells (id) VALUES (:id)", id=row)
            for copy, *_, comment in kept:
                self._run(
                    """INSERT INTO comment (id, notebook_id, cell_id, manual_comment)
                    VALUES (:id, :copy, :cell, :comment)""",
                    id=new_id(),
                    copy=copy,
                    cell=row,
                    comment=comment,
                )
        self._run(
            f"DELETE FROM autograder_retired WHERE cell = :name AND notebook_id IN ({_SUBMITTED})",
            name=name,
        )
        self._run(
            "DELETE FROM autograder_renamed WHERE assignment = :assignment AND former = :name",
            assignment=self._assignment,
            name=name,
        )

    def set_points(self, points: dict[str, float]) -> None:
        for name, most in points.items():
            statement = f"UPDATE grade_cells SET max_score = :most WHERE id IN ({_CELL_ROWS})"
            self._run(statement, name=name, most=most)

    def _add_base_row(self, name: str, role: str) -> str:
        row = new_id()
        self._run(
            """INSERT INTO base_cell (id, name, notebook_id, type)
            VALUES (:id, :name, :notebook, :role)""",
            id=row,
            name=name,
            role=role,
        )
        return row
