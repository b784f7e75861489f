import json

import pytest

from autograder.course.assignment import load_assignment
from autograder.course.settings import load_course
from autograder.course.submission import parse
from autograder.course.written import writing_in
from tests.support import HW, RIGHT, notebook


def text(source):
    return {"cell_type": "markdown", "source": source}


# The notebook ends with the question, and the cell for its answer.
EDITS = {
    "in its cell": lambda cells: [*cells[:-1], cells[-1] | {"source": "Mine."}],
    "with no metadata": lambda cells: [*cells[:-1], text("Mine.")],
    "in a new cell below": lambda cells: [*cells, text("Mine.")],
    "as comments": lambda cells: [*cells, {"cell_type": "code", "source": "# Mine."}],
    "inside the question": lambda cells: [*cells[:-2], text("Question. Mine."), cells[-1]],
    "at the top": lambda cells: [text("Mine."), *cells],
}


@pytest.fixture
def writing(released_course):
    def of(change):
        cells = change(json.loads(notebook(released_course, RIGHT))["cells"])
        submission = parse(json.dumps({"cells": cells}).encode(), "a.ipynb", "a")
        return writing_in(submission, load_assignment(load_course(released_course), HW))

    return of


@pytest.mark.parametrize("where", EDITS)
def test_an_answer_reaches_a_human_wherever_it_is(writing, where):
    found = writing(EDITS[where])
    assert not found.is_blank("shrinking")
    assert any("Mine." in cell.source for cell in (*found.answers["shrinking"], *found.elsewhere))


def test_a_notebook_with_no_writing_of_the_students_is_blank(writing):
    assert writing(lambda cells: cells).is_blank("shrinking")
    assert writing(lambda cells: cells[:-1]).is_blank("shrinking")
