"""`audit --exercise`, and the checks that the audit offers for mutants that survive."""

import re
import textwrap

import pytest

from tests.assignment.test_source_notebook import as_notebook
from tests.support import HW, edit, run

pytestmark = pytest.mark.slow

SOURCE = """\
```python tags=["setup"]
import numpy as np

rng = np.random.default_rng(0)
```

```python
def clipped(x, limit):
    if limit < 0:
        raise ValueError("negative")
    ### BEGIN SOLUTION
    return np.where(x >= limit, 0.0, x * limit)
    ### END SOLUTION

class Total:
    def __init__(self, start):
        self.so_far = start

    def add(self, value):
        ### BEGIN SOLUTION
        return self.so_far + value
        ### END SOLUTION

def initial(word):
    ### BEGIN SOLUTION
    return ord(word[0]) if word else 0
    ### END SOLUTION
```

```python
sample = rng.normal(size=5)
```

```python
### BEGIN SOLUTION
low, high = sample.min(), sample.max()
### END SOLUTION
```

```python tags=["hidden"]
import pytest
from autograder.checks import assert_matches

@pytest.mark.points(1, exercise="clipped")
def test_clipped(student, reference):
    assert_matches(student.clipped, reference.clipped, at=(np.array([0.5, 3.0]), 1.0))

@pytest.mark.points(1, exercise="Total-add")
def test_add(student):
    assert_matches(student.Total(0.0).add, 2.0, at=(2.0,))

@pytest.mark.points(1, exercise="low")
def test_ends(student):
    assert_matches((student.low, student.high), (sample.min(), sample.max()))
# more

@pytest.mark.points(1, exercise="initial")
def test_initial(student):
    assert_matches(student.initial, 97, at=("abc",))
```
"""


@pytest.mark.parametrize(("exercise", "line"), [("clipped", 5), ("Total-add", 14), ("initial", 19)])
def test_the_offered_checks_catch_the_survivors(tmp_path, exercise, line):
    told = run(as_notebook(tmp_path, SOURCE), "audit", "hw", "--exercise", exercise, code=1)
    assert f"source.ipynb, cell 2, line {line}: This mutant" in told
    offered = re.findall(r"allows that input:\n(.*?)\n +Or, if", told, re.DOTALL)
    assert len(offered) + told.count("catches it too") == told.count("keeps full marks") > 0
    pasted = "\n".join(map(textwrap.dedent, offered))
    run(
        as_notebook(tmp_path, SOURCE.replace("# more", pasted)),
        "audit",
        "hw",
        "--exercise",
        exercise,
    )


def test_a_variable_is_proved_in_its_place_and_other_exercises_do_not_count(tmp_path):
    broken = SOURCE.replace(".add, 2.0,", ".add, 9.0,")
    assert "FAIL" not in run(as_notebook(tmp_path, broken), "audit", "hw", "--exercise", "low")
    assert "There are: clipped" in run(tmp_path, "audit", "hw", "--exercise", "lo", code=1)


def test_an_assertion_with_no_message_is_quoted(tmp_path):
    as_notebook(tmp_path, SOURCE.replace("# more", "    assert student.low > 9"))
    told = run(tmp_path, "audit", "hw", "--exercise", "low", code=1)
    assert "source.ipynb, cell 5, line 15: `assert student.low > 9` fails" in told


def test_a_check_that_breaks_on_a_mutant_is_named_by_its_line(tmp_path):
    first = "def test_clipped(student, reference):\n"
    source = SOURCE.replace(
        first, first + "    {0.0: 1}[student.clipped(np.array([3.0]), 1.0)[0]]\n"
    )
    told = run(as_notebook(tmp_path, source), "audit", "hw", "--exercise", "clipped", code=1)
    assert "source.ipynb, cell 5, line 6: KeyError" in told
    assert "Traceback" not in told


def test_a_set_up_cell_that_fails_is_named(course):
    edit(course / f"assignments/{HW}/lesson.md", "import numpy as np", "import numpi as np")
    told = run(course, "audit", HW, "--exercise", "penalty", code=1)
    assert f"assignments/{HW}/lesson.md:8: The lesson's set-up cell fails" in told
