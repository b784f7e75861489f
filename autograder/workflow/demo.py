"""A simulated class goes through the whole real cycle, in a scratch copy of the course."""

import random
import tempfile
import time
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.auth import Authenticator
from nbgrader.exchange.default import ExchangeFetchAssignment, ExchangeFetchFeedback, ExchangeSubmit

from autograder.course.assignment import Assignment, load_assignment
from autograder.course.settings import CONFIG_NAME, Course, load_course
from autograder.grading.job import Job
from autograder.reports.terminal import losses, progress, say, say_list, table
from autograder.store.workspace import nbgrader_options
from autograder.workflow.build import release
from autograder.workflow.collect import collect
from autograder.workflow.export import export, term_standings
from autograder.workflow.feedback import give_feedback, write_report
from autograder.workflow.grade import grade
from autograder.workflow.simulated import AnswerBank, filled_in

STUDENTS = [f"simulated{number:02}" for number in range(1, 41)]
WRITING = "This simulated student's answer stands here."
ENDLESS = "def {}(*arguments):\n    while True:\n        pass"


def run_demo(original: Course, assignment: Assignment, unconfined: bool) -> None:
    Job.of(original, assignment, unconfined=unconfined).require_confinement()
    course = _scratch_copy(original, assignment)
    assignment = load_assignment(course, id := assignment.id)
    say(f"1. Releasing {id} to an exchange in {course.root}")
    release(course, assignment)
    say(f"2. {len(STUDENTS)} simulated students fetch it, fill it in and submit it")
    _hand_in(course, assignment)
    collect(course, id)
    started = time.monotonic()
    batch = grade(course, Job.of(course, assignment, unconfined=unconfined), progress=progress)
    seconds = time.monotonic() - started
    say(f"3. Collected and graded, in {seconds:.1f} s with the wait for one endless loop")
    say("4. A simulated TA grades the written answers, and the students fetch their feedback")
    _grade_writing(course, id)
    give_feedback(course, id, release=True)
    for student in STUDENTS:
        _as_student(ExchangeFetchFeedback, course, id, student)
    export(course, id, grades := course.root / "grades.csv")
    standings = {each.student.id: each for each in term_standings(course, [id])}
    total = standings[STUDENTS[0]].max_score
    table(
        ["Student", f"Checks, of {batch.max_score:g}", f"Grade, of {total:g}", "Points lost"],
        ((r.student, r.score, standings[r.student].score, losses(r)) for r in batch.results),
    )
    say_list(
        "These need a human look:", (f"{r.student}: {c}" for r in batch.results for c in r.concerns)
    )
    home = course.root / "students" / STUDENTS[2] / id
    say_list(
        "Open these:",
        [
            f"a student's feedback: {next(home.glob('feedback/*/*.html')).as_uri()}",
            f"the class report: {write_report(course, id).as_uri()}",
            f"the grades: {grades}",
            f"the notebook that students get: {course.work_dir / 'release' / id / id}.ipynb",
            f"the formgrader: autograder formgrader --course {course.root}",
        ],
    )


def _scratch_copy(original: Course, assignment: Assignment) -> Course:
    root = Path(tempfile.mkdtemp(prefix="autograder-demo-"))
    assignment.copy_to(root)
    (root / CONFIG_NAME).write_text(original.portable_settings())
    return load_course(root)


def _hand_in(course: Course, assignment: Assignment) -> None:
    bank, rng, id = AnswerBank.of(assignment), random.Random(0), assignment.id
    for number, student in enumerate(STUDENTS):
        _as_student(ExchangeFetchAssignment, course, id, student)
        path = course.root / "students" / student / id / f"{id}.ipynb"
        answers = bank.draw(rng, mistakes=(0, 1, 2, 0, 1)[number % 5])
        if student == STUDENTS[-2]:
            answers[assignment.exercises[0]] = ENDLESS.format(assignment.exercises[0])
        if student != STUDENTS[-1]:  # who hands it in untouched
            path.write_bytes(filled_in(path.read_bytes(), answers, WRITING))
        _as_student(ExchangeSubmit, course, id, student)


def _as_student(command: Any, course: Course, assignment_id: str, student: str) -> None:
    home = course.root / "students" / student
    home.mkdir(parents=True, exist_ok=True)
    options = nbgrader_options(course, assignment_id, student)
    options["authenticator"] = Authenticator(config=options["config"])
    command(assignment_dir=str(home), cache=str(home / ".cache"), **options).start()


def _grade_writing(course: Course, assignment_id: str) -> None:
    rng = random.Random(0)
    with Gradebook(f"sqlite:///{course.work_dir / 'gradebook.db'}", course.id) as book:
        notebooks = book.notebook_submissions(assignment_id, assignment_id)
        for notebook in sorted(notebooks, key=lambda each: each.student.id):
            for each in notebook.grades:
                if each.needs_manual_grade and each.cell_type == "markdown":
                    each.manual_score = each.max_score * rng.choice([0.5, 1, 1])
                    each.needs_manual_grade = False
        book.db.commit()
