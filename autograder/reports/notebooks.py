"""A lesson as a notebook: nbgrader's source for the release, and the solutions."""

import ast
import json
import re
from typing import Any

from autograder.course.assignment import ANSWER_PLACEHOLDER, CHECK_PREFIX, Assignment, LessonCell

Json = dict[str, Any]
_STUB_LINE = re.compile(r"^([ \t]*)raise NotImplementedError.*$", re.MULTILINE)


def notebook_bytes(cells: list[Json]) -> bytes:
    """Cells keep their nbgrader id as their own, which survives tools that strip metadata."""
    for number, each in enumerate(cells):
        label = each["metadata"].get("nbgrader", {}).get("grade_id") or each.get("id", "")
        each["id"] = label if re.fullmatch(r"[\w-]{1,64}", label, re.ASCII) else f"cell-{number}"
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook).encode()


def cell(
    kind: str, source: str, label: str = "", *, answer: bool = False, points: float | None = None
) -> Json:
    """With a `label`, nbgrader knows the cell: as an answer, as one with points, or both."""
    made: Json = {"cell_type": kind, "source": source, "metadata": {}}
    if kind == "code":
        made |= {"execution_count": None, "outputs": []}
    if label:
        made["metadata"]["nbgrader"] = {
            "schema_version": 3,
            "grade_id": label,
            "solution": answer,
            "grade": points is not None,
            "locked": not answer,
            "task": False,
        } | ({} if points is None else {"points": points})
    return made


def source_notebook(assignment: Assignment, points: dict[str, float]) -> bytes:
    """It holds no answer: nbgrader's solution regions are empty, and become the stubs."""
    cells = []
    for each in assignment.cells:
        if each.role == "exercise":
            source = _STUB_LINE.sub(r"\1### BEGIN SOLUTION\n\1### END SOLUTION", each.source)
            cells.append(cell("code", source, each.name, answer=True))
        elif each.role == "check":
            label = CHECK_PREFIX + each.name
            cells.append(cell("code", each.source, label, points=points[each.name]))
        else:
            # Not locked: nbgrader would then refuse a new set-up cell once grading has begun.
            cells.append(_given(each) | {"id": each.name} if each.role == "setup" else _given(each))
        if each.role == "question":
            cells.append(
                cell("markdown", ANSWER_PLACEHOLDER, each.name, answer=True, points=each.points)
            )
    return notebook_bytes(cells)


def _given(each: LessonCell) -> Json:
    return cell("markdown" if each.role in ("text", "question") else "code", each.source)


def solutions_notebook(assignment: Assignment) -> bytes:
    cells = []
    for each in assignment.cells:
        is_stub = each.role == "exercise"
        cells.append(cell("code", solved(assignment, each)) if is_stub else _given(each))
        model = assignment.secret / f"{each.name}.md"
        if each.role == "question" and model.is_file():
            cells.append(cell("markdown", f"**Answer.** {model.read_text(encoding='utf-8-sig')}"))
    return notebook_bytes(cells)


def solved(assignment: Assignment, stub: LessonCell) -> str:
    """The solution's code for one stub, under the stub's docstring."""
    from autograder.suite.reference import SOLUTION, definition_in

    *support, definition = definition_in(
        assignment.secret / SOLUTION, stub.name, assignment.exercises
    )
    setup = {line for each in assignment.having("setup") for line in each.source.split("\n")}
    asked: Any = next(n for n in ast.parse(stub.source).body if getattr(n, "name", "") == stub.name)
    given: Any = ast.parse(definition).body[0]
    if (
        ast.get_docstring(asked)
        and not ast.get_docstring(given)
        and given.body[0].lineno > given.lineno
    ):
        lines = definition.split("\n")
        first = min(
            each.lineno for each in (given.body[0], *getattr(given.body[0], "decorator_list", ()))
        )
        lines.insert(
            first - 1,
            " " * given.body[0].col_offset
            + str(ast.get_source_segment(stub.source, asked.body[0])),
        )
        definition = "\n".join(lines)
    return "\n\n\n".join([*(each for each in support if each not in setup), definition])
