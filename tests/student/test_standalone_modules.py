"""A standalone notebook is enough for an assignment whose stubs are in a module."""

import json

import nbformat
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.reports.standalone import archive_in
from autograder.settings.course import load_course
from autograder.submission.loading import read_work
from autograder.workflow.simulated import AnswerBank, filled_in, filled_modules
from tests.student.kernel import cells_of, run_all, shown
from tests.support import ROOT, edit, program, run

ID, MODULE = "clustering", "distances.py"
MAGIC = f"%%writefile {MODULE}\n"
STUB = (ROOT / "assignments" / ID / MODULE).read_text()
LOOP = """import numpy as np
def squared_distances(X, centres):
    return np.array([((centres - row) ** 2).sum(axis=1) for row in X])
"""
ONE, OTHER = "squared_distances = 1\n", "squared_distances = 2\n"


@pytest.mark.parametrize(
    ("cells", "file", "graded", "is_doubtful"),
    [
        ([MAGIC + ONE], None, ONE, False),
        ([f'\n%%file "./{MODULE}" \n{ONE}'], None, ONE, False),
        ([MAGIC + ONE, MAGIC + OTHER], None, OTHER, False),
        ([MAGIC + ONE, MAGIC + STUB], None, ONE, False),
        ([MAGIC + ONE, f"%%writefile -a {MODULE}\n{OTHER}"], None, ONE + OTHER, False),
        ([MAGIC + ONE], STUB, ONE, False),
        ([MAGIC + ONE], ONE, ONE, False),
        ([MAGIC + STUB], ONE, ONE, False),
        ([MAGIC + ONE], OTHER, ONE, True),
    ],
)
def test_a_cell_counts_as_the_module_that_it_writes(tmp_path, cells, file, graded, is_doubtful):
    (tmp_path / "mine.ipynb").write_bytes(cells_of("spread = 1", *cells, "%%writefile a.py\nb = 1"))
    if file:
        (tmp_path / MODULE).write_text(file)
    for path in (tmp_path, tmp_path / "mine.ipynb"):
        work = read_work(path, "ada", load_lesson(load_course(ROOT), ID))
        assert (work.modules, bool(work.unread)) == ({MODULE: graded}, is_doubtful)
        assert [each.source for each in work.code if "%%" in each.source] == [
            "%%writefile a.py\nb = 1"
        ]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("clustering")
    load_lesson(load_course(ROOT), ID).copy_to(root)
    (root / "course_config.py").write_text('course_id = "simulated"\n')
    edit(root / "assignments" / ID / "lesson.md", "apples.head()", "import yaml\napples.head()")
    run(root, "build", ID, "--standalone")
    return root


def solved(course, module=None):
    """The notebook that was built, with the right answers. `module` replaces that one's cell."""
    assignment = load_lesson(load_course(course), ID)
    bank = AnswerBank.of(assignment)
    answers = {name: sources[0] for name, sources in bank.right.items()} | bank.figures
    built = (course / f"grading/standalone/{ID}.ipynb").read_bytes()
    document = nbformat.reads(filled_in(built, answers).decode(), 4)
    (cell,) = (each for each in document["cells"] if each["source"] == MAGIC + STUB.rstrip())
    cell["source"] = MAGIC + (module or filled_modules(assignment, answers)[MODULE].decode())
    return json.dumps(document).encode()


def verdicts(document):
    return [
        shown(cell).split("\n")[0] for cell in document.cells if cell.source.startswith("check(")
    ]


@pytest.mark.slow
def test_solved_in_a_kernel_and_handed_in_alone_it_earns_everything(course, tmp_path):
    (home := tmp_path / "home").mkdir()
    for _ in range(2):  # the second time, the module is there already
        done = run_all(solved(course), home)
        assert shown(done.cells[0]) == ""
        assert all(each.endswith(("passes", "of the options")) for each in verdicts(done))
    (work := tmp_path / "work").mkdir()
    (work / "right.ipynb").write_text(json.dumps(done))
    (work / "loop.ipynb").write_bytes(solved(course, LOOP))
    run(course, "score", ID, work, "--json", tmp_path / "results.json")
    loop, right = json.loads((tmp_path / "results.json").read_text())["submissions"]
    assert (right["score"], right["max_score"], right["notes"]) == (26, 26, [])
    assert (loop["score"], loop["exercises"]["squared_distances"]["mistake"]) == (22, "broken_rule")
    assert "squared_distances: passes" in program(work, "autograder", "check", "right.ipynb")
    assert "has a loop" in program(work, "autograder", "check", "loop.ipynb", code=1)
    assert sorted(path.name for path in work.iterdir()) == ["loop.ipynb", "right.ipynb"]


@pytest.mark.slow
def test_an_answer_that_is_only_in_the_file_does_not_pass_its_check(course, tmp_path):
    cells = json.loads(solved(course))["cells"]
    (right,) = (each["source"] for each in cells if "".join(each["source"]).startswith(MAGIC))
    by_hand = f"open({MODULE!r}, 'w').write({right.removeprefix(MAGIC)!r})"
    check = 'check("squared_distances")'
    first = [cells[0]["source"], "from autograder import check"]
    done = run_all(cells_of(*first, check, by_hand, check, right, check), tmp_path)
    untouched, in_file, in_cell = (shown(each) for each in done.cells[2::2])
    assert untouched.startswith("squared_distances: still to do")
    assert "only this notebook is handed in" in in_file
    assert in_cell.startswith("squared_distances: passes")


@pytest.mark.slow
def test_it_names_the_distribution_of_each_library_that_the_lesson_imports(course):
    first = json.loads(solved(course))["cells"][0]["source"]
    imports = json.loads(archive_in(first).read("contents.json"))["imports"]
    assert {module: names for module, names in imports.items() if names} == {
        "pandas": ["pandas"],
        "yaml": ["PyYAML"],
    }
