"""Drives the product as its users do. Every student here is simulated."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner
from nbgrader.api import Gradebook

from autograder.assignment.lesson import load_lesson
from autograder.assignment.model import ANSWER_PLACEHOLDER
from autograder.cli.base import commands
from autograder.settings.course import load_course
from autograder.workflow.simulated import filled_in

ROOT = Path(__file__).parent.parent
BASE = (ROOT / "tests/data/base.py").read_text()
SCRIPTS = Path(sys.executable).parent

# The assignment that `init` writes: two exercises of 4 points, and a question of 2.
HW = "weight_penalty"
RIGHT = {
    "penalty": "def penalty(w, strength):\n    return strength * (w @ w)",
    "penalty_gradient": "def penalty_gradient(w, strength):\n    return w * strength * 2",
}
WRONG = RIGHT | {"penalty_gradient": "def penalty_gradient(w, strength):\n    return w * strength"}


def run(course, *arguments, code=0):
    """An autograder command, in this process. Returns what it printed."""
    words = [*map(str, arguments), "--course", str(course)]
    result = CliRunner().invoke(commands, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def program(folder, name, *arguments, code=0, **environment):
    """An installed program, in a process of its own."""
    done = subprocess.run(
        [SCRIPTS / name, *map(str, arguments)],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=200,
    )
    assert done.returncode == code, done.stdout
    return done.stdout


def copy_of(assignment_id, root):
    """A course that holds one assignment of this repository."""
    load_lesson(load_course(ROOT), assignment_id).copy_to(root)
    (root / "course_config.py").write_text('course_id = "simulated"\n')
    return root


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def configure(course, settings):
    with (course / "course_config.py").open("a") as file:
        file.write(f"\n{settings}\n")


def notebook(course, answers, writing=ANSWER_PLACEHOLDER, assignment=HW):
    released = course / "grading/release" / assignment / f"{assignment}.ipynb"
    return filled_in(released.read_bytes(), answers, writing)


def place(course, student, content, time=None, name=f"{HW}.ipynb", assignment=HW):
    """Work in submitted/, as `collect` leaves it."""
    folder = course / "grading/submitted" / student / assignment
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    if time:
        (folder / "timestamp.txt").write_text(f"{time}:00.000000 UTC")
    return folder


def grade(course, *options, assignment=HW, code=0):
    """The entries that `grade --json` writes, by student, and what it printed."""
    output = run(course, "grade", assignment, "--json", course / "out.json", *options, code=code)
    entries = json.loads((course / "out.json").read_text())["submissions"]
    return {each["student"]: each for each in entries}, output


def gradebook(course):
    return Gradebook(f"sqlite:///{course}/grading/gradebook.db", load_course(course).id)


def grade_by_hand(course, student, cell, score, comment=None):
    with gradebook(course) as book:
        entry = book.find_grade(cell, HW, HW, student)
        entry.manual_score, entry.needs_manual_grade = score, False
        if comment:
            book.find_comment(cell, HW, HW, student).manual_comment = comment
        book.db.commit()


def rows_of(path):
    with path.open(newline="") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def exported(course, *options):
    run(course, "export", *options, "--output", course / "grades.csv")
    return rows_of(course / "grades.csv")


def page_of(course, student, assignment=HW):
    (page,) = (course / "grading/feedback" / student / assignment).glob("*.html")
    return page


def whole_page(course, student, assignment=HW):
    """The text of a page once the feedback is released. No deadline may be ahead."""
    run(course, "feedback", assignment, "--release")
    return page_of(course, student, assignment).read_text()
