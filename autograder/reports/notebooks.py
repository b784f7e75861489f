"""Writes a lesson as a notebook: nbgrader's source for the release, or the solutions."""

import ast
import re
from typing import Any

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import LessonCell
from autograder.assignment.model import (
    ANSWER_PLACEHOLDER,
    CHECK_PREFIX,
    FIGURE_PLACEHOLDER,
    SOLUTION,
)
from autograder.source.cells import fingerprints
from autograder.source.definitions import definition_in
from autograder.source.names import owner_of
from autograder.source.new_notebooks import Json, nbgrader_metadata, new_cell, new_notebook
from autograder.source.stubs import blanks_in, fingerprint

_STUB_LINE = re.compile(r"^([ \t]*)raise NotImplementedError.*$", re.MULTILINE)
_EMPTY_REGION = r"\1### BEGIN SOLUTION\n\1### END SOLUTION"  # nbgrader turns this into its stub
_VALID_CELL_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


def notebook_bytes(cells: list[Json]) -> bytes:
    """Make a notebook. A cell's id is its nbgrader label, so that survives stripped metadata."""
    for number, each in enumerate(cells):
        label = each["metadata"].get("nbgrader", {}).get("grade_id") or each.get("id", "")
        each["id"] = label if _VALID_CELL_ID.fullmatch(label) else f"cell-{number}"
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return new_notebook(cells, metadata)


def cell(
    kind: str, source: str, label: str = "", *, answer: bool = False, points: float | None = None
) -> Json:
    """Make a cell. With a `label`, nbgrader knows it: as an answer, as one with points, or both."""
    if not label:
        return new_cell(kind, source)
    marks = nbgrader_metadata(label, solution=answer, locked=not answer, points=points)
    return new_cell(kind, source, metadata={"nbgrader": marks})


def source_notebook(assignment: Lesson, points: dict[str, float]) -> bytes:
    """Make the notebook from which nbgrader generates the release. It holds no answer."""
    cells = []
    for each in assignment.cells:
        if each.module:
            pointer = cell("code", each.released, each.name, answer=True)
            cells.append(_as_written(pointer, module=each.module))
        elif each.is_variable or each.is_later_method:
            cells.append(_as_written(cell("code", each.released, each.name, answer=True)))
        elif each.role == "exercise":
            source = _STUB_LINE.sub(_EMPTY_REGION, each.source)
            cells.append(cell("code", source, each.name, answer=True))
        elif each.role == "check":
            label = CHECK_PREFIX + each.name
            cells.append(cell("code", each.source, label, points=points[each.name]))
        elif each.role == "setup":
            # Not locked: nbgrader would then refuse a new set-up cell once grading has begun.
            cells.append(_given(each) | {"id": each.name})
        elif each.role == "question":
            cells += [_given(each), _answer_cell(each)]
        else:
            cells.append(_given(each))
    return notebook_bytes(cells)


def _given(each: LessonCell) -> Json:
    return cell("markdown" if each.role in ("text", "question") else "code", each.source)


def _answer_cell(question: LessonCell) -> Json:
    name, points = question.name, question.points
    if question.figure:
        return _as_written(cell("code", FIGURE_PLACEHOLDER, name, answer=True, points=points))
    return cell("markdown", ANSWER_PLACEHOLDER, name, answer=True, points=points)


def _as_written(answer: Json, **facts: str) -> Json:
    """Mark an answer cell so that generating the release does not blank it."""
    answer["metadata"]["autograder"] = {"as_written": True, **facts}
    return answer


def solutions_notebook(assignment: Lesson) -> bytes:
    """Make the lesson with every stub solved, and the model answer under each question."""
    cells = []
    for each in assignment.cells:
        if each.role == "exercise":
            cells.append(cell("code", solved(assignment, each)))
        else:
            cells.append(_given(each))
        if each.role == "question":
            if drawing := model_answer(assignment, each, ".py"):
                cells.append(cell("code", drawing))
            if text := model_answer(assignment, each, ".md"):
                cells.append(cell("markdown", f"**Answer.** {text}"))
    return notebook_bytes(cells)


def model_answer(assignment: Lesson, question: LessonCell, suffix: str) -> str:
    """Read the author's answer to a question: text in <name>.md, or code in <name>.py."""
    path = assignment.secret / f"{question.name}{suffix}"
    is_wanted = question.figure or suffix == ".md"
    return path.read_text(encoding="utf-8-sig") if is_wanted and path.is_file() else ""


def solved(assignment: Lesson, stub: LessonCell) -> str:
    """Return the solution's code for one stub, with the helpers that the lesson does not give."""
    if stub.is_later_method:
        return f"# {stub.name} is solved in its class, above."
    path = assignment.secret / SOLUTION
    *support, definition = definition_in(path, owner_of(stub.name), assignment.exercises)
    above = () if stub.module else assignment.cells[: assignment.cells.index(stub) + 1]
    cells = (each for each in above if each.role in ("setup", "example") or each is stub)
    given = {statement for each in cells for statement in fingerprints(each.source)}
    if stub.is_variable:
        steps = (each for each in ast.parse(definition).body if fingerprint(each) not in given)
        own = "\n".join(ast.get_source_segment(definition, each) or "" for each in steps)
        lines = stub.source.split("\n")
        blanks = [each for each in ast.parse(stub.source).body if blanks_in(each)]
        for blank in reversed(blanks):
            written = ast.get_source_segment(stub.source, blank) or ""
            rest = "\n".join(lines[blank.lineno - 1 : blank.end_lineno]).removeprefix(written)
            lines[blank.lineno - 1 : blank.end_lineno] = [own + rest] * (blank is blanks[0])
        definition = "\n".join(lines)
    else:
        definition = _with_docstring_of(stub, definition)
    needed = (each for each in support if not given.issuperset(fingerprints(each)))
    return "\n\n\n".join([*needed, definition])


def _with_docstring_of(stub: LessonCell, definition: str) -> str:
    """Copy the stub's docstring into a definition that has none."""
    nodes = ast.parse(stub.source).body
    asked: Any = next(node for node in nodes if getattr(node, "name", "") == owner_of(stub.name))
    answer = ast.parse(definition).body[0]
    if not isinstance(answer, ast.FunctionDef | ast.ClassDef):
        return definition
    first = answer.body[0]
    is_one_line = first.lineno == answer.lineno
    if is_one_line or ast.get_docstring(answer) or not ast.get_docstring(asked):
        return definition
    top = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    docstring = ast.get_source_segment(stub.source, asked.body[0])
    lines = definition.split("\n")
    lines.insert(top - 1, f"{' ' * first.col_offset}{docstring}")
    return "\n".join(lines)
