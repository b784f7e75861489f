"""What is worth a further run of a notebook, and which of a lesson's examples must run."""

import ast

import pytest

from autograder.source.cells import PlannedCell
from autograder.source.dataflow import Dataflow
from autograder.source.names import has_lasting_effect


@pytest.mark.parametrize(
    ("above", "below", "runs_again"),
    [
        ("import numpy as np", "import numpy as np", False),
        ("from numpy import exp as np", "from numpy import exp as np", False),
        ("import numpy as np", "import math as np", True),
        ("import numpy as np\nnp = 3", "import numpy as np", True),
        ("", "import numpy as np", True),
    ],
)
def test_a_repeated_import_changes_no_answer(above, below, runs_again):
    sources = [above, "def f():\n    return np", "check('f')", below]
    flow = Dataflow([PlannedCell("cell", each) for each in sources], {}, ["f"])
    assert flow.checkpoints("f") == ([(2, 0)] if runs_again else [])


@pytest.mark.parametrize(
    ("source", "is_lasting"),
    [
        ("sys.path.append('lib')", True),
        ("path.append('lib')", True),
        ("for path in folders:\n    sys.path.append(path)", True),
        ("for rate in rates:\n    path = [0]\n    path.append(rate)", False),
    ],
)
def test_a_list_named_path_is_not_the_import_path(source, is_lasting):
    assert has_lasting_effect(ast.parse(source).body[0]) == is_lasting
