"""Grades one class with stock nbgrader and with us, and lists every cell's grade from both.

For a course of your own, give a copy of it, which this fills with simulated students:

    python -m tests.engines.cells.differential COPY ASSIGNMENT [TURNS]
"""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from nbgrader.api import Gradebook

from tests.engines.cells.courses import grade_with_ours, id_of
from tests.support import SCRIPTS, program

PATH = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"

# One small change. The first of these that occurs in an answer's code is made.
EDITS = [(" + ", " - "), (" * ", " + "), ("**", "*"), (" - ", " + "), ("1", "2"), ("==", "!=")]
EDITS += [("True", "False"), ("0", "1"), ("return ", "return None and "), (" = ", " = None and ")]


def run_stock(root, *arguments):
    """An nbgrader command. It needs alembic on the path."""
    return program(root, "nbgrader", *arguments, PATH=PATH)


def mutated(source):
    start = max(source.find("BEGIN SOLUTION"), 0)
    for old, new in EDITS:
        for found in re.finditer(rf"^[^#\n]*?({re.escape(old)})", source, re.MULTILINE):
            if found.start(1) > start:
                return source[: found.start(1)] + new + source[found.end(1) :]
    return source


def simulate_class(root, assignment, turns=100):
    """Hand in the solution, the release, and the solution with each answer blank and mutated.

    A student hands in only the notebook that they differ in, which spares stock its time. With
    fewer `turns` than answers, one student gets several answers wrong.
    """
    run_stock(root, "generate_assignment", assignment, "--force")
    release = root / "release" / assignment

    def hand_in(student, name, notebook):
        folder = root / "submitted" / student / assignment
        if not folder.exists():
            shutil.copytree(release, folder, ignore=shutil.ignore_patterns("*.ipynb"))
        (folder / name).write_text(json.dumps(notebook))

    for number, path in enumerate(sorted(release.glob("*.ipynb"))):
        released = json.loads(path.read_text())
        source = json.loads((root / "source" / assignment / path.name).read_text())
        solutions = {id_of(cell): "".join(cell["source"]) for cell in source["cells"]}
        solved = copy.deepcopy(released)
        answers = [
            index
            for index, cell in enumerate(released["cells"])
            if cell["metadata"].get("nbgrader", {}).get("solution")
        ]
        for index in answers:
            solved["cells"][index]["source"] = solutions[id_of(solved["cells"][index])]
        hand_in("solved", path.name, solved)
        hand_in("untouched", path.name, released)
        code = [index for index in answers if solved["cells"][index]["cell_type"] == "code"]
        step = min(turns, len(code))
        for turn in range(step):
            blank, mutant = copy.deepcopy(solved), copy.deepcopy(solved)
            for index in code[turn::step]:
                blank["cells"][index] = released["cells"][index]
                mutant["cells"][index]["source"] = mutated(solved["cells"][index]["source"])
            if len(code) > 1:  # or it would be the release again
                hand_in(f"blank-{number}-{turn}", path.name, blank)
            hand_in(f"mutant-{number}-{turn}", path.name, mutant)


def grades_of_stock(root, assignment):
    """The automatic score and comment of each student's cells, after `nbgrader autograde`."""
    scores, comments = {}, {}
    with Gradebook(f"sqlite:///{root}/gradebook.db") as book:
        for submission in book.assignment_submissions(assignment):
            for notebook in submission.notebooks:
                key = (submission.student_id, notebook.name)
                scores |= {(*key, each.name): each.auto_score for each in notebook.grades}
                comments |= {(*key, each.name): each.auto_comment for each in notebook.comments}
    return {key: (scores.get(key), comments.get(key)) for key in scores | comments}


def grades_of_ours(results):
    return {
        (student, cell.notebook, cell.grade_id): (cell.score, cell.comment)
        for student, result in results.items()
        for cell in result.cells
    }


if __name__ == "__main__":
    root, assignment = Path(sys.argv[1]).resolve(), sys.argv[2]
    if not (root / "autograded").exists():
        simulate_class(root, assignment, *map(int, sys.argv[3:]))
        command = [SCRIPTS / "nbgrader", "autograde", assignment, "--quiet"]
        subprocess.run(command, cwd=root, env=os.environ | {"PATH": PATH})  # with no time limit
    results, warnings = grade_with_ours(root, assignment)
    stock, ours = grades_of_stock(root, assignment), grades_of_ours(results)
    differing = [key for key in sorted(stock | ours) if stock.get(key) != ours.get(key)]
    for key in differing:
        print(*key, "stock:", stock.get(key), "ours:", ours.get(key))
    print(*warnings, sep="\n")
    print(f"{len(results)} students, {len(stock)} cells, {len(differing)} differ.")
