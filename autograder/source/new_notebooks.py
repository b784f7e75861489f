"""Builds notebooks, as the plain dicts of the notebook format. `notebooks.py` reads them.

nbformat's own builders validate each cell, each output and then the whole. For the notebook that
is written for every student, that takes about 10 ms, a sixth of what grading costs. So the tests
validate what is built here instead.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]


def new_notebook(cells: Iterable[Json], metadata: Mapping[str, Any], minor: int = 5) -> bytes:
    """A file of format 4. From minor version 5 on, each cell must have an `id`."""
    notebook = {"cells": list(cells), "metadata": metadata, "nbformat": 4, "nbformat_minor": minor}
    return json.dumps(notebook).encode()


def new_cell(cell_type: str, source: str, **fields: Any) -> Json:
    """A cell with no metadata that has not been run, unless `fields` say otherwise."""
    unrun: Json = {"execution_count": None, "outputs": []} if cell_type == "code" else {}
    return {"cell_type": cell_type, "source": source, "metadata": {}, **unrun, **fields}


def nbgrader_metadata(
    grade_id: str, *, solution: bool, locked: bool, points: float | None, task: bool = False
) -> Json:
    """What nbgrader knows of a cell. One with points is graded, unless it is a task."""
    return {
        "schema_version": 3,
        "grade_id": grade_id,
        "solution": solution,
        "grade": points is not None and not task,
        "locked": locked,
        "task": task,
        **({} if points is None else {"points": points}),
    }
