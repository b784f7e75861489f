"""Small assignments written for one test module, and two ways to grade an answer to them."""

import ast
from contextlib import closing, contextmanager

from autograder.assignment.lesson import load_lesson
from autograder.engines.checks.loading import load_suite
from autograder.engines.job import Job
from autograder.runtime.calls import in_process
from autograder.runtime.invoke import Functions
from autograder.settings.course import load_course
from autograder.submission.model import parse
from autograder.suite.reference import load_reference
from autograder.workers.pool import Pool

ID = "workshop"
IMPORTS = """\
import numpy as np
import pytest

from autograder.checks import *

points, visible = pytest.mark.points, pytest.mark.visible
"""


def cell(source, options=""):
    return f"```python{' ' * bool(options)}{options}\n{source}\n```\n\n"


def lesson_for(solution, setup="import numpy as np"):
    """A lesson with a stub for each public function and class of the solution."""
    nodes = [each for each in ast.parse(solution).body if hasattr(each, "name")]
    names = [each.name for each in nodes if not each.name.startswith("_")]
    names = [name for name in names if not name.endswith("Error")]
    stubs = [
        cell(f"def {name}():\n    raise NotImplementedError()") + cell(f'check("{name}")')
        for name in names
    ]
    return cell(setup, 'tags=["setup"]') + "".join(stubs)


def write_course(root, solution, hidden, *, lesson=None, visible=None, mistakes="", public=()):
    """Write a course with one assignment, and return that assignment."""
    files = {
        "course_config.py": 'course_id = "simulated"\n',
        f"assignments/{ID}/lesson.md": lesson or lesson_for(solution),
        f"assignments/{ID}/test_visible.py": IMPORTS + (visible or ""),
        f"reference/{ID}/solution.py": solution,
        f"reference/{ID}/test_hidden.py": IMPORTS + hidden,
        f"reference/{ID}/mistakes.py": IMPORTS + mistakes,
        f"reference/{ID}/seed.txt": "a seed",
    }
    files |= {f"assignments/{ID}/{name}": text for name, text in dict(public).items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return load_lesson(load_course(root), ID)


def suite_of(assignment):
    return load_suite(assignment, load_reference(assignment.secret), {})


def assess(suite, exercise, code):
    """Judge some code in this process."""
    exec(code, namespace := {"__name__": "__main__"})
    return suite.assess(exercise, in_process(Functions(namespace)))


@contextmanager
def pool_for(assignment):
    with closing(Pool(Job.of(load_course(assignment.root), assignment), 1)) as pool:
        yield pool


def graded(pool, code):
    """Grade some code in the sandbox."""
    result = pool.grade(parse(code.encode(), "answer.py", "simulated"))
    assert result.status == "graded", result.message
    return result
