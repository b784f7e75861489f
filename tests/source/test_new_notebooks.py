"""What the notebook builder makes is valid, for nbformat and for nbgrader."""

import json

import nbformat
import pytest

from autograder.source.new_notebooks import nbgrader_metadata, new_cell, new_notebook


@pytest.mark.parametrize("minor", [4, 5])
def test_each_type_of_cell_is_valid(minor):
    cells = [new_cell(each, "text") for each in ("code", "markdown", "raw")]
    if minor == 5:
        cells = [each | {"id": each["cell_type"]} for each in cells]
    assert nbformat.validator.isvalid(json.loads(new_notebook(cells, {}, minor)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell_type", "marks", "is_graded"),
    [
        ("code", {"solution": True, "locked": False, "points": None}, False),
        ("code", {"solution": False, "locked": True, "points": 0}, True),
        ("markdown", {"solution": True, "locked": False, "points": 2}, True),
        ("markdown", {"solution": False, "locked": True, "points": 2, "task": True}, False),
    ],
)
def test_nbgrader_reads_each_kind_of_its_cells(cell_type, marks, is_graded):
    from nbgrader.nbgraderformat import reads

    cell = new_cell(cell_type, "", id="a", metadata={"nbgrader": nbgrader_metadata("a", **marks)})
    (read,) = reads(new_notebook([cell], {}).decode(), 4).cells
    assert read.metadata.nbgrader.grade is is_graded
