"""Stubs in a Python file beside the notebook, which the student fills in and hands in."""

import json
import sys

import pytest

from autograder.reports.notebooks import source_notebook
from autograder.runtime.invoke import Functions
from autograder.runtime.modules import loading
from autograder.source.notebooks import Unreadable
from autograder.submission.loading import read_folder, read_work
from autograder.submission.model import MAX_CODE_CHARACTERS
from autograder.workers.batch import score_files
from autograder.workflow.simulated import filled_modules
from tests.engines.checks.workshop import cell, pool_for, suite_of, write_course

LAYERS = """import numpy as np


def relu(x):
    raise NotImplementedError()


def scaled_relu(x, scale):
    raise NotImplementedError()


def twice(x):
    return relu(relu(x))
"""
LESSON = "".join(
    [
        cell("import numpy as np\nfrom layers import relu\nimport network", 'tags=["setup"]'),
        cell('check("relu")'),
        cell("from layers import scaled_relu") + cell('check("scaled_relu")'),
        cell("def deep(x):\n    raise NotImplementedError()") + cell('check("deep")'),
    ]
)
RIGHT = {
    "relu": "def relu(x):\n    return np.maximum(x, 0)",
    "scaled_relu": "def scaled_relu(x, scale):\n    return scale * relu(x)",
}
DEEP = "def deep(x):\n    return network.run(x) + 1"
SOLUTION = "\n".join(["import numpy as np\nimport network", *RIGHT.values(), DEEP])
HIDDEN = """
x = np.array([1.0, -2.0, 3.5])


@points(1, exercise=["relu", "deep"])
def test_one_argument(student, reference, exercise):
    assert_matches(getattr(student, exercise), getattr(reference, exercise), at=(x,))


@points(1, exercise="scaled_relu")
def test_scaled(student):
    assert_matches(student.scaled_relu, [2, 0, 7], at=(x, 2.0))
"""
FILES = {
    "layers.py": LAYERS,
    "network.py": "from layers import twice\n\n\ndef run(x):\n    return twice(x)\n",
    "rules.toml": '[relu]\nforbid = ["numpy.clip"]\n',
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    root = tmp_path_factory.mktemp("modules")
    return write_course(root, SOLUTION, HIDDEN, lesson=LESSON, public=FILES)


def test_a_check_with_no_stub_above_it_finds_the_stub_in_a_module(assignment):
    assert assignment.exercises == ["relu", "scaled_relu", "deep"]
    assert assignment.stub_modules == {"layers.py": ["relu", "scaled_relu"]}
    # The solution's network reaches its relu.
    assert sum(suite_of(assignment).points().values()) == 3


@pytest.fixture
def notebook_file(tmp_path):
    path = tmp_path / "workshop.ipynb"
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": DEEP}]}))
    return path


@pytest.mark.parametrize(
    ("source", "modules"),
    [(LAYERS, {"layers.py": LAYERS}), ("", {}), ("\0", {}), ('{"cells": []}', {"layers.py": ""})],
    ids=["code", "empty", "binary", "notebook"],
)
def test_one_file_is_read_as_its_folder_is(assignment, notebook_file, source, modules):
    notebook_file.with_name("layers.py").write_text(source)
    submission = read_work(notebook_file, "ada", assignment)
    assert submission.modules == modules
    assert submission == read_work(notebook_file.parent, "ada", assignment)


def test_a_renamed_module_is_read_under_its_own_name(assignment, notebook_file):
    notebook_file.write_text(notebook_file.read_text().replace("def", "import mine\\ndef"))
    notebook_file.with_name("layers (1).py").write_text(RIGHT["relu"])
    notebook_file.with_name("mine-1.py").write_text("n = 1")
    submission = read_folder(notebook_file.parent, "ada", assignment)
    assert submission.modules == {"layers.py": RIGHT["relu"], "mine.py": "n = 1"}
    assert submission.ta_notes == (
        "Graded layers (1).py as layers.py.",
        "Graded mine-1.py as mine.py.",
    )


def test_a_module_beside_one_file_counts_towards_the_limit_on_code(assignment, notebook_file):
    notebook_file.with_name("layers.py").write_text("#" * MAX_CODE_CHARACTERS)
    with pytest.raises(Unreadable, match="with the Python files beside it, is past the limit"):
        read_work(notebook_file, "ada", assignment)


def test_an_edit_is_seen_without_a_restart(tmp_path, monkeypatch):
    def after_saving(source):
        (tmp_path / "edited_layers.py").write_text(source)
        functions = Functions(namespace)
        for _, run in loading(functions, tmp_path / "edited_layers.py", ["f", "g"]):
            run()
        return functions

    monkeypatch.setitem(sys.modules, "edited_layers", None)
    del sys.modules["edited_layers"]
    namespace = {}
    after_saving("def f(): return 1\ndef g(): return f()")
    exec("import edited_layers\nfrom edited_layers import f as alias", namespace)
    after_saving("def f(): return 2\ndef g(): return f()")
    assert eval("f(), g(), alias(), edited_layers.f()", namespace) == (2, 2, 2, 2)
    functions = after_saving("def f(): return 3\ndef g(:\n    return f()")
    assert (namespace["f"](), "g" in namespace) == (3, False)
    assert functions.broken["g"].frames[0].place == "edited_layers.py"


@pytest.mark.slow
def test_the_students_file_is_the_one_that_is_graded(assignment, tmp_path):
    def grade(answers, first_cell="", with_notebook=True, end=""):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        notebook = json.loads(source_notebook(assignment, dict.fromkeys(assignment.exercises, 1)))
        next(each for each in notebook["cells"] if each["id"] == "deep")["source"] = DEEP
        notebook["cells"].insert(0, {"cell_type": "code", "source": first_cell, "metadata": {}})
        if with_notebook:
            (folder / "workshop.ipynb").write_text(json.dumps(notebook))
        if answers:
            (folder / "layers.py").write_text(source_of(answers) + end)
        result = pool.grade(read_folder(folder, "simulated", assignment))
        return {
            name: each.mistake for name, each in result.exercises.items() if not each.passed
        }, result

    def source_of(answers):
        return filled_modules(assignment, answers)["layers.py"].decode()

    with pool_for(assignment) as pool:
        wrong, result = grade(RIGHT)
        assert (wrong, result.notes, result.for_staff) == ({}, (), ())
        assert grade(RIGHT, "import importlib, layers\nimportlib.reload(layers)")[0] == {}
        assert grade(None, f"%%writefile layers.py\n{source_of(RIGHT)}")[0] == {}
        assert grade(RIGHT, end="raise SystemExit")[0] == {}
        assert grade(RIGHT, with_notebook=False)[0] == {"deep": "missing"}
        wrong, result = grade(RIGHT | {"relu": "def relu(x):\n    return np.minimum(x, 0)"})
        assert wrong == {"relu": "function"}
        (finding,) = result.exercises["relu"].findings
        assert finding.lines.startswith("from layers import relu\n")
        assert finding.to_mend[0].place == "layers.py"
        assert grade(RIGHT | {"relu": "def relu(x)\n    return x"})[0] == {"relu": "syntax_error"}
        clipping = "def relu(x):\n    return np.clip(x, 0, None)"
        assert grade(RIGHT | {"relu": clipping})[0] == {"relu": "broken_rule"}
        first = tmp_path / "0"
        scored, _ = score_files(pool.job, tmp_path, list(first.iterdir()), 1, lambda all, *_: all)
        assert [each.score for each in scored] == [3]
        wrong, result = grade(None)
        assert wrong == {"relu": "not_implemented", "scaled_relu": "not_implemented"}
        assert result.for_staff == ("layers.py was not handed in. It holds relu, scaled_relu.",)
