"""An assignment that is written in one notebook."""

import json
import shutil
import zipfile
from dataclasses import replace

import jupytext
import nbformat
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import files_under, write_files
from autograder.engines.checks.loading import load_suite
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.integrations.gradescope.run import results_for
from autograder.settings.course import load_course
from autograder.suite.reference import load_reference
from autograder.workers.cluster import Site
from tests.student.kernel import run_all, shown
from tests.support import edit, grade, notebook, place, run

SETUP = """\
import numpy as np

from autograder import check

heights = np.loadtxt("heights.csv")


def doubled(x):
    return 2 * x + np.zeros(np.shape(x))"""
HIDDEN = """\
import pytest
from hypothesis import given

from autograder.checks import assert_matches, mistake
from autograder.checks.strategies import built_with, generic


@pytest.mark.points(3, exercise="spread")
@given(x=built_with(lambda rng: generic(rng, rng.integers(3, 7))))
def test_spread(student, reference, x):
    assert_matches(student.spread, reference.spread, at=(x,))


@pytest.mark.points(1, exercise="typical")
def test_typical(student):
    assert_matches(student.typical, np.median(heights))"""
MISTAKE = """\
@mistake("spread", "Take the smallest away.")
def largest(x):
    return np.max(x)"""
SOURCE = f'''\
# Heights

```python tags=["setup"]
{SETUP}
```

```python
def spread(x):
    """Return the largest less the smallest."""
    ### BEGIN SOLUTION
    return np.max(x) - np.min(x)
    ### END SOLUTION
```

```python
### BEGIN SOLUTION
typical = np.median(heights)
### END SOLUTION
```

```python tags=["hidden"]
{HIDDEN}


{MISTAKE}
```

```python
print(doubled(spread(heights)))
```

**Question (2 points).** Why the median?

### BEGIN SOLUTION question="why"
A single giant does not move it.
### END SOLUTION
'''
LESSON = f'''\
# Heights

```python tags=["setup"]
{SETUP}
```

```python
def spread(x):
    """Return the largest less the smallest."""
    raise NotImplementedError()
```

```python
check("spread")
```

```python
typical = ...
```

```python
check("typical")
```

```python
print(doubled(spread(heights)))
```

<!-- #region question="why" points=2 -->
**Question (2 points).** Why the median?
<!-- #endregion -->
'''
DATA = 'import numpy as np\n\nheights = np.loadtxt("heights.csv")\n'
FILES = {
    "assignments/hw/lesson.md": LESSON,
    "reference/hw/solution.py": (
        f"{DATA}def spread(x):\n    return np.max(x) - np.min(x)\ntypical = np.median(heights)\n"
    ),
    "reference/hw/test_hidden.py": DATA + HIDDEN,
    "reference/hw/mistakes.py": f"{DATA}from autograder.checks import mistake\n{MISTAKE}",
    "reference/hw/why.md": "A single giant does not move it.\n",
}
ANSWERS = {
    "right": {"spread": "def spread(x):\n    return np.ptp(x)", "typical": "typical = 1.7"},
    "wrong": {"spread": "def spread(x):\n    return max(x)", "typical": "typical = heights.mean()"},
    "idle": {},
}


def course_with(root, files):
    common = {"course_config.py": 'course_id = "simulated"'}
    common["assignments/hw/heights.csv"] = "1.6\n1.7\n2.4\n"
    write_files(root, {name: text.encode() for name, text in (common | files).items()})
    return root


def as_markdown(root, source=SOURCE):
    return course_with(root, {"reference/hw/source.md": source})


def as_notebook(root, source=SOURCE):
    saved = nbformat.writes(jupytext.reads(source, "md"))
    return course_with(root, {"reference/hw/source.ipynb": saved})


def load(root):
    return load_lesson(load_course(root), "hw")


def changed(old, new):
    assert old in SOURCE
    return SOURCE.replace(old, new, 1)


def released(root):
    folder = root / "grading/release/hw"
    return {path.name: path.read_bytes() for path in files_under(folder)}


def test_each_form_gives_the_same_lesson(tmp_path):
    files = load(course_with(tmp_path / "files", FILES))
    for write in (as_markdown, as_notebook):
        lesson = load(write(tmp_path / write.__name__))
        assert lesson.cells == files.cells
        assert [path.name for path in lesson.shipped_files()] == ["heights.csv"]


@pytest.mark.slow
def test_each_form_gives_the_same_release_and_the_same_grades(tmp_path):
    outcomes = []
    for write in (lambda root: course_with(root, FILES), as_markdown, as_notebook):
        root = write(tmp_path / write.__name__)
        (root / "reference/hw/seed.txt").write_text("the same secret")
        run(root, "build", "hw")
        for student, answers in ANSWERS.items():
            work = notebook(root, answers, assignment="hw")
            place(root, student, work, name="hw.ipynb", assignment="hw")
        outcomes.append((released(root), grade(root, assignment="hw")[0]))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    release, grades = outcomes[0]
    assert {name: each["score"] for name, each in grades.items()} == {
        "right": 4,
        "wrong": 0,
        "idle": 0,
    }
    assert grades["wrong"]["exercises"]["spread"]["mistake"] == "largest"
    for secret in (b"np.min", b"np.median", b"giant", b"test_spread"):
        assert not any(secret in content for content in release.values())


@pytest.mark.slow
def test_every_command_takes_the_notebook(tmp_path):
    root = as_notebook(tmp_path / "course")
    assert "add up to 6: 4 checked, 2 written" in run(root, "audit", "hw")
    run(root, "build", "hw", "--standalone")
    run(root, "solutions", "hw")
    solutions = (root / "solutions/hw/hw_solutions.ipynb").read_bytes()
    assert b"giant" in solutions
    cells = run_all(solutions, root / "solutions/hw").cells
    assert "spread: passes" in "".join(map(shown, cells))
    alone = (root / "grading/standalone/hw.ipynb").read_bytes()
    assert "spread: still to do" in "".join(map(shown, run_all(alone, tmp_path).cells))
    run(root, "gradescope", "hw")
    zipfile.ZipFile(root / "gradescope/hw.zip").extractall(tmp_path / "source")
    (tmp_path / "submission").mkdir()
    answers = {"spread": ANSWERS["wrong"]["spread"], "typical": "typical = 1.7"}
    (tmp_path / "submission/hw.ipynb").write_bytes(notebook(root, answers, assignment="hw"))
    tests = results_for(tmp_path)["tests"]
    assert [each["status"] for each in tests] == ["failed", "passed"] * 2
    assert "Take the smallest away." in tests[0]["output"]
    assert "It has the right form" in tests[1]["output"]


def test_a_cluster_gets_all_that_it_grades_with(tmp_path):
    root = as_notebook(tmp_path / "course")
    lesson = load(root)
    write_files(tmp_path / "there", Site(Job.of(load_course(root), lesson)).files)
    there = replace(lesson, root=tmp_path / "there")
    assert there.checks_digest([], None) == lesson.checks_digest([], None)
    assert load_reference(there.secret).namespace["typical"] == 1.7


def test_a_file_that_the_solution_writes_is_neither_shipped_nor_an_input(tmp_path):
    writing = "typical = np.median(heights)\nnp.savetxt('answer.csv', [typical])"
    lesson = load(as_markdown(tmp_path, changed("typical = np.median(heights)", writing)))
    before = lesson.checks_digest([], None)
    load_reference(lesson.secret)
    assert not (lesson.public / "answer.csv").exists()
    assert [path.name for path in lesson.shipped_files()] == ["heights.csv"]
    assert load(tmp_path).checks_digest([], None) == before


def test_the_generated_text_stays_as_it_is(tmp_path):
    """Stored results hold this digest, so a new one takes their scores away."""
    course_with(tmp_path, {"reference/hw/seed.txt": "seed"})
    assert load(as_markdown(tmp_path)).checks_digest([], None)[:16] == "ee5122cd151f6cd3"


def test_running_the_notebook_or_editing_its_prose_leaves_results_valid(tmp_path):
    root = as_notebook(tmp_path)
    path = root / "reference/hw/source.ipynb"

    def provenance():
        return Job.of(load_course(root), load(root)).provenance

    before = provenance()
    saved = json.loads(path.read_text())
    output = {"output_type": "stream", "name": "stdout", "text": "typical is 1.7"}
    saved["cells"][3] |= {"execution_count": 7, "outputs": [output]}
    saved["cells"].insert(0, {"cell_type": "markdown", "source": "More.", "metadata": {}})
    path.write_text(json.dumps(saved))
    assert provenance() == before
    assert "typical is" not in repr(load(root).cells)
    edit(path, "points(3", "points(4")
    assert provenance().changes(before)


BEGIN, END = "    ### BEGIN SOLUTION", "    ### END SOLUTION"
EXAMPLE = "print(doubled(spread(heights)))"
TAG = 'python tags=["hidden"]'
REFUSED = [
    (BEGIN, "    ### BEGIN SOLUTON", "is no marker"),
    (BEGIN, "    ## BEGIN SOLUTION", "is no marker"),
    (BEGIN, "    # begin solution", "is no marker"),
    (BEGIN, "    ### Solution begin", "is no marker"),
    (BEGIN, "    ### BEGIN_SOLUTION", "is no marker"),
    (BEGIN, "    ### BEGIN HIDDEN TESTS", "is no marker"),
    (BEGIN, "    ### BEGIN SOLN", "is no marker"),
    (END, "    ### edn solution", "is no marker"),
    (EXAMPLE, "import pytest\nCASES = [1, 2]", "students would get this cell"),
    (BEGIN, "", "no `### BEGIN SOLUTION` comes before"),
    (END, "", "has no `### END SOLUTION`"),
    (END, BEGIN, "has no `### END SOLUTION`"),
    (EXAMPLE, "answer = 3  # SOLUTION", "is no marker"),
    ('### BEGIN SOLUTION question="why"', '### Begin solution question="why"', "is no marker"),
    ('### BEGIN SOLUTION question="why"', "### BEGIN SOLUTION", "name this question"),
    ('question="why"', 'qestion="why"', "settings are written"),
    (f"{BEGIN}\n    return np.max(x) - np.min(x)\n{END}", "    return np.ptp(x)", "is no exercise"),
    (TAG, 'python tags=["Hidden"]', "It may have one tag"),
    (TAG, 'python tags=["hiden"]', "It may have one tag"),
    (TAG, 'python tags=["hidden", "visible"]', "It may have one tag"),
    (TAG, 'python tag=["hidden"]', "is no setting"),
    (TAG, "python hidden", "is no setting"),
    (TAG, "python", "students would get this cell"),
    (TAG, 'pyton tags=["hidden"]', "students would get this cell"),
    (TAG, 'python tags=["setup"]', "students would get this cell"),
    (TAG, 'python tags=["visible"]', "Move it to a cell that is tagged hidden"),
    (EXAMPLE, MISTAKE, "students would get this cell"),
    (EXAMPLE, "assert typical == 1.7", "this assertion about an answer"),
    (EXAMPLE, "def spread(x):\n    return np.ptp(x)", "which is an exercise"),
    (EXAMPLE, "def mine(x):\n    return np.max( x )-np.min( x )", "repeats the solution at"),
    (EXAMPLE, "# typical=np.median(heights)", "repeats the solution at"),
    ("# Heights", "Write `return np.max(x) - np.min(x)`.", "repeats the solution at"),
    ("# Heights", "A single giant\ndoes not move it.", "repeats the solution at"),
    ("def test_typical", "def test_spread", "defined twice"),
    ("def test_typical", "def typical_value", "starts with test_"),
    ("def spread(x):", "### BEGIN SOLUTION\ndef spread(x):", "has no `### END SOLUTION`"),
    (f"np.min(x)\n{END}", f"np.min(x)\nmore = 1\n{END}", "inside one function"),
    ("np.min(x)\n", "np.min(x\n", "SyntaxError"),
    (EXAMPLE, 'np.loadtxt("seed.txt")', "students do not get seed.txt"),
]


@pytest.mark.parametrize(("old", "new", "told"), REFUSED)
def test_what_could_leak_is_refused(tmp_path, old, new, told):
    as_markdown(tmp_path, changed(old, new))
    (tmp_path / "reference/hw/seed.txt").write_text("secret")
    with pytest.raises(UserError, match=r"^reference/hw/source\.md:\d+: ") as refusal:
        load(tmp_path)
    assert told in str(refusal.value)
    assert not (tmp_path / "assignments/.hw").exists()


def test_ordinary_words_are_no_markers(tmp_path):
    prose = "# Resolution\n\n## Solutions\n\nNo solution.\n\nIn the end, solutions mix."
    source = changed("# Heights", prose).replace(EXAMPLE, "step = 1  # resolution")
    assert load(as_markdown(tmp_path, source)).exercises == ["spread", "typical"]


def test_a_visible_cell_gets_what_it_needs_and_nothing_secret(tmp_path):
    visible = """
```python tags=["visible"]
@pytest.mark.visible("spread")
def test_on_heights(student):
    assert_matches(student.spread, 0.8, at=(heights,))
```
"""
    text = (load(as_markdown(tmp_path, SOURCE + visible)).public / "test_visible.py").read_text()
    assert "loadtxt" in text
    assert "import pytest" in text
    assert not any(word in text for word in ("mistake", "median", "doubled"))
    with pytest.raises(UserError, match="typical is secret"):
        load(as_markdown(tmp_path, SOURCE + visible.replace("0.8", "typical")))


SHAPES = """
```python
import math
unused = 1 / 0
radius = 2
```

```python options=["a", "b"]
### BEGIN SOLUTION
choice = "b"
### END SOLUTION
```

```python
### BEGIN SOLUTION
def squared(r):
    return r * r
### END SOLUTION

def area(r):
    if r < 0:
        ### BEGIN SOLUTION
        raise ValueError("negative")
        ### END SOLUTION
    ### BEGIN SOLUTION
    return math.pi * squared(r)
    ### END SOLUTION

### BEGIN SOLUTION
whole = area(radius)
left, right = whole / 4, whole * 3 / 4
### END SOLUTION
check("left")
```

```python
class Tally:
    def __init__(self):
        self.count = 0

    def add(self):
        ### BEGIN SOLUTION
        self.count += 1
        ### END SOLUTION
```

Draw it.

```python
### BEGIN SOLUTION question="sketch" points=1
plt.plot([1, 2])
### END SOLUTION
```

```python tags=["hidden"]
@pytest.mark.points(1, exercise=["choice", "area", "left", "Tally-add"])
def test_all(student, exercise): ...
```
"""


def test_where_markers_may_stand(tmp_path):
    lesson = load(as_markdown(tmp_path, SHAPES))
    stubs = {cell.name: cell.source for cell in lesson.having("exercise")}
    assert list(stubs) == ["choice", "area", "left", "Tally-add"]
    assert stubs["left"] == "left = ...\nright = ..."
    assert stubs["area"].startswith("def area(r):\n    if r < 0:\n        raise NotImpl")
    assert "self.count = 0" in stubs["Tally-add"]
    assert (lesson.choices, lesson.figures) == ({"choice": ("a", "b")}, ["sketch"])
    assert lesson.having("setup")[0].source == "from autograder import check"
    exec((lesson.secret / "solution.py").read_text(), solved := {})
    assert solved["left"] == pytest.approx(3.14159)


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("np.median(heights)\n#", "np.median(height)\n#", "cell 4, line 2: NameError"),
        ("np.median(heights))", "np.mean(heights))", "cell 5, line 16: returned 1.7"),
        ("    return np.max(x) - ", "    assert x is None\n    return ", "cell 3, line 4)"),
        ("    return np.max(x) - ", "    return np.maks(x) - ", "cell 3, line 4)"),
        ('exercise="typical"', 'exercise="typical", egde=True', "cell 5, line 14: ValueError"),
    ],
)
def test_an_error_names_the_cell_and_the_line(tmp_path, old, new, where):
    lesson = load(as_notebook(tmp_path, changed(old, new)))
    with pytest.raises(UserError) as error:
        load_suite(lesson, load_reference(lesson.secret), {})
    assert f"reference/hw/source.ipynb, {where}" in str(error.value)
    assert "AssertionError" not in str(error.value)


def test_two_homes_for_one_part_are_refused(tmp_path):
    as_notebook(as_markdown(tmp_path))
    assert load(tmp_path).exercises == ["spread", "typical"]
    edit(tmp_path / "reference/hw/source.md", "# Heights", "# Lengths")
    with pytest.raises(UserError, match="differ"):
        load(tmp_path)
    (tmp_path / "reference/hw/source.md").unlink()
    (tmp_path / "reference/hw/solution.py").touch()
    with pytest.raises(UserError, match=r"solution\.py is in the way"):
        load(tmp_path)


def test_the_seed_is_made_once_and_a_deleted_file_is_no_longer_shipped(tmp_path):
    seed = (load(as_notebook(tmp_path)).secret / "seed.txt").read_text()
    shutil.rmtree(tmp_path / "assignments/hw")
    lesson = load(tmp_path)
    assert (lesson.secret / "seed.txt").read_text() == seed
    assert len(seed) > 30
    assert lesson.shipped_files() == []


@pytest.mark.slow
def test_the_author_runs_the_notebook_and_checks_what_they_have_just_written(tmp_path):
    root = as_notebook(tmp_path)
    document = nbformat.read(root / "reference/hw/source.ipynb", 4)
    unsaved = [
        'check("spread")\ncheck("typical")',
        'def spread(x):\n    return max(x)\ncheck("spread")',
        document.cells[2].source + '\ncheck("spread")',
        document.cells[4].source.replace("points(3", "points(5") + '\ncheck("spread")',
        'np.savetxt("answer.csv", [typical])',
    ]
    document.cells += map(nbformat.v4.new_code_cell, unsaved)
    cells = run_all(nbformat.writes(document).encode(), root / "reference/hw").cells
    both, wrong, mended, more, _ = map(shown, cells[-5:])
    assert "spread: earns 3 of 3" in both
    assert "typical: earns 1 of 1" in both
    assert "spread: earns 0 of 3" in wrong
    assert "Take the smallest away." in wrong
    assert "spread: earns 3 of 3" in mended
    assert "spread: earns 5 of 5" in more
    assert [path.name for path in load(root).shipped_files()] == ["heights.csv"]


@pytest.mark.slow
def test_the_starter_notebook_runs_and_passes_its_audit(course):
    run(course, "new", "week_2", "--notebook")
    source = course / "reference/week_2/source.ipynb"
    nbformat.validate(nbformat.read(source, 4))
    told = "".join(map(shown, run_all(source.read_bytes(), source.parent).cells))
    assert told.count("earns 4 of 4") == 2
    assert "add up to 10" in run(course, "audit", "week_2")
