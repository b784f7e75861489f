"""A copy of the course, and notebooks as its students would hand them in."""

import ast
import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from textwrap import dedent, indent

import psutil

from autograder.assignment.lesson import load_lesson
from autograder.engines.job import Job
from autograder.settings.course import Limits, load_course
from autograder.submission.model import parse
from autograder.workers.container import available_cores

ROOT = Path(__file__).parents[2]
LESSON = load_lesson(load_course(ROOT), "gradient_descent")
LIMITS = Limits(cpu_seconds=0.3, wall_seconds=0.5, memory_mb=256)
BASE = (ROOT / "tests/data/base.py").read_text()
RIGHT = {
    node.name: ast.get_source_segment(BASE, node)
    for node in ast.parse(BASE).body
    if isinstance(node, ast.FunctionDef)
}
STUBS = {cell.name: cell.source for cell in LESSON.having("exercise")}


def copy_course(root):
    for folder in ("assignments", "reference"):
        shutil.copytree(ROOT / folder / LESSON.id, root / folder / LESSON.id)
    (root / "course_config.py").write_text('course_id = "test"\n')
    return root


def job_for(root, **options):
    course = load_course(root)
    return replace(Job.of(course, load_lesson(course, LESSON.id), **options), limits=LIMITS)


def code(source, **more):
    return {"cell_type": "code", "source": dedent(source), "metadata": {}, "outputs": [], **more}


def cells(**sources):
    """The release, answered rightly but for these cells: `sigmoid`, `check_sigmoid`, `setup_1`."""
    made = []
    for cell in LESSON.cells:
        label = f"check-{cell.name}" if cell.role == "check" else cell.name
        key = label.replace("-", "_")
        entry = code(sources.pop(key, RIGHT.get(key, cell.source)))
        if cell.role in ("text", "question"):
            entry["cell_type"] = "markdown"
        if label:
            entry |= {"id": label, "metadata": {"nbgrader": {"grade_id": label}}}
        made.append(entry)
    assert not sources, "the lesson has no such cell"
    return made


def place_of(label):
    return f"cell {[cell.get('id') for cell in cells()].index(label) + 1}"


def saved(cells, **metadata):
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1).encode()


def notebook(*scratch, **sources):
    """The scratch cells come straight after the first answer, so most answers are still to come."""
    made = cells(**sources)
    after = [cell.get("id") for cell in made].index("sigmoid") + 1
    return saved([*made[:after], *map(code, scratch), *made[after:]])


def function(name, body):
    """The exercise's own first line, so that `body` starts at line 2."""
    return RIGHT[name].split("\n")[0] + "\n" + indent(dedent(body).strip("\n"), "    ")


def grade(pool, content):
    return pool.grade(parse(content, "homework.ipynb", "student"))


@contextmanager
def busy_cores():
    with ExitStack() as stack:
        for _ in range(min(2, available_cores())):
            spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
            process = stack.enter_context(subprocess.Popen([sys.executable, "-S", "-c", spin]))
            stack.callback(process.kill)
        yield


def descendants():
    return set(psutil.Process().children(recursive=True))


def survivors(processes):
    """Those that go on running. An orphan that nobody reaps has ended, too."""

    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    for _ in range(600):
        if not (processes := [each for each in processes if running(each)]):
            break
        time.sleep(0.05)
    return processes
