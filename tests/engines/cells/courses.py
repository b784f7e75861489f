"""Builds small stock nbgrader courses and their simulated students."""

import json
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import nbgrader

from autograder.assignment.loading import load_assignment
from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.settings.course import load_course
from autograder.submission.loading import read_work
from autograder.workers.batch import grade_all, load_inputs
from autograder.workers.pool import Pool

EXAMPLES = Path(nbgrader.__file__).parent / "docs/source/user_guide"
PYTHON = {"display_name": "Python 3", "language": "python", "name": "python3"}


def cell(source, grade_id="", *, kind="code", points=None, **flags):
    made = {"cell_type": kind, "source": dedent(source).strip("\n"), "metadata": {}}
    if kind == "code":
        made |= {"outputs": [], "execution_count": None}
    if grade_id:
        marks = {"grade": False, "solution": False, "locked": False, "task": False} | flags
        marks |= {"schema_version": 3, "grade_id": grade_id}
        made["metadata"]["nbgrader"] = marks | ({} if points is None else {"points": points})
    return made


def answer(grade_id, source):
    return cell(source, grade_id, solution=True)


def tested(grade_id, source, points=1):
    return cell(source, grade_id, grade=True, locked=True, points=points)


def read_only(grade_id, source):
    return cell(source, grade_id, locked=True)


def manual(grade_id, source, kind="markdown"):
    return cell(source, grade_id, kind=kind, grade=True, solution=True, points=2)


def task(grade_id, source):
    return cell(source, grade_id, kind="markdown", task=True, locked=True, points=3)


tested.__test__ = False  # not for pytest


def write_notebook(path, cells, kernel=PYTHON):
    notebook = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook | {"nbformat_minor": 4}))


def make_course(root, notebooks, files=None, config="", assignment="ps"):
    """A folder with an nbgrader_config.py and one assignment."""
    for name, cells in notebooks.items():
        write_notebook(root / "source" / assignment / f"{name}.ipynb", cells)
    for name, text in (files or {}).items():
        (path := root / "source" / assignment / name).parent.mkdir(exist_ok=True)
        path.write_text(dedent(text))
    (root / "nbgrader_config.py").write_text(f"c = get_config()\n{dedent(config)}\n")
    return root


def id_of(cell):
    return cell["metadata"].get("nbgrader", {}).get("grade_id")


def changed(cells, **sources):
    """A copy of the cells, with other text in those of these ids."""
    assert sources.keys() <= set(map(id_of, cells))
    return [c | {"source": dedent(sources.get(id_of(c), c["source"]))} for c in cells]


def job_of(root, assignment="ps", **options):
    course = load_course(root)
    return Job.of(course, load_assignment(course, assignment), **options)


def grade_with_ours(root, assignment="ps", jobs=1, **options):
    """The result of each folder in submitted/, and the warnings about the source."""
    job = job_of(root, assignment, **options)
    folders = load_course(root).folders("submitted", assignment)
    with closing(Pool(job, jobs)) as pool:
        load_inputs(pool, root / "nothing is kept")
        pool.warm(len(folders))
        warnings = pool.run(tasks.prepare)
        results = grade_all(pool, folders, lambda s: read_work(folders[s], s, job.assignment))
        return {result.student: result for result in results}, warnings
