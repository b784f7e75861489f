"""Takes a simulated class through the whole real cycle, in a scratch copy of the course."""

import itertools
import random
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.engines.job import Job
from autograder.gradebook.programs import ExchangeStep, run_exchange
from autograder.gradebook.workspace import generated_config
from autograder.reports.terminal import losses, progress, say, say_list, table
from autograder.settings.course import CONFIG_NAME, Course, load_course
from autograder.settings.nbgrader import NBGRADER_CONFIG
from autograder.source.names import owner_of
from autograder.workflow.collect import collect
from autograder.workflow.export import export, term_standings
from autograder.workflow.feedback import give_feedback
from autograder.workflow.grade import Batch, grade
from autograder.workflow.marking import Change, Marking
from autograder.workflow.release import release
from autograder.workflow.report import write_report
from autograder.workflow.simulated import AnswerBank, filled_in, filled_modules, written_answer

STUDENTS = [f"simulated{number:02}" for number in range(1, 41)]
MARKED = STUDENTS[:15]  # the others' written answers are left for whoever tries the page
ENDLESS = "def {}(*arguments):\n    while True:\n        pass"
MISTAKES_IN_TURN = (0, 1, 2, 0, 1)  # how many each student makes


def run_demo(original: Course, assignment: Lesson, unconfined: bool) -> Course:
    """Release, hand in, grade and give feedback, and tell of each step. Return the scratch copy."""
    Job.of(original, assignment, unconfined=unconfined).require_confinement()
    course = _scratch_copy(original, assignment)
    assignment = load_lesson(course, assignment.id)

    say(f"1. Releasing {assignment.id} to an exchange in {course.root}")
    release(course, assignment.id, skip_audit=True)

    say(f"2. {len(STUDENTS)} simulated students fetch it, fill it in and submit it")
    _hand_in(course, assignment)

    collect(course, assignment.id)
    started = time.monotonic()
    batch = grade(course, Job.of(course, assignment, unconfined=unconfined), progress=progress)
    seconds = time.monotonic() - started
    say(f"3. Collected and graded, in {seconds:.1f} s with the wait for one endless loop")

    say(f"4. A simulated TA marks the writing of {len(MARKED)}, and all fetch their feedback")
    _grade_writing(course, assignment)
    give_feedback(course, assignment.id, release=True)
    for student in STUDENTS:
        _as_student(ExchangeStep.FETCH_FEEDBACK, course, assignment.id, student)
    _show_grades(course, assignment.id, batch)
    _show_files(course, assignment.id)
    return course


def _show_grades(course: Course, assignment_id: str, batch: Batch) -> None:
    standings = {each.student.id: each for each in term_standings(course, [assignment_id])}
    total = standings[STUDENTS[0]].max_score
    table(
        [
            "Student",
            f"Checks, of {batch.max_score:g}",
            f"Grade so far, of {total:g}",
            "Points lost",
        ],
        ((r.student, r.score, standings[r.student].score, losses(r)) for r in batch.results),
    )
    concerns = [f"{each.student}: {text}" for each in batch.results for text in each.concerns]
    say_list("These need a human look:", concerns)


def _show_files(course: Course, assignment_id: str) -> None:
    grades = course.root / "grades.csv"
    export(course, assignment_id, grades)
    fetched = next(_home(course, STUDENTS[2]).glob(f"{assignment_id}/feedback/*/*.html"))
    notebook = course.release_folder(assignment_id) / f"{assignment_id}.ipynb"
    say_list(
        "Open these:",
        [
            f"a student's feedback: {fetched.as_uri()}",
            f"the class report: {write_report(course, assignment_id).as_uri()}",
            f"the grades: {grades}",
            f"the notebook that students get: {notebook}",
            f"the grading page, with answers left to mark: autograder serve --course {course.root}",
        ],
    )


def _scratch_copy(original: Course, assignment: Lesson) -> Course:
    """Make a course of one assignment, which reaches no real exchange or gradebook.

    The machine's own settings for nbgrader may name either, so the copy names its own.
    """
    root = Path(tempfile.mkdtemp(prefix="autograder-demo-"))
    assignment.copy_to(root)
    (root / CONFIG_NAME).write_text(original.portable_settings(assignment.id))
    lines = [
        generated_config("."),
        'c.CourseDirectory.db_url = "sqlite:///grading/gradebook.db"',
        'c.Authenticator.plugin_class = "nbgrader.auth.NoAuthPlugin"',
    ]
    for step in ExchangeStep:
        stock = "Exchange" + step.title().replace("_", "")
        lines.append(f'c.ExchangeFactory.{step} = "nbgrader.exchange.default.{stock}"')
    (root / NBGRADER_CONFIG).write_text("\n".join(lines) + "\n")
    return load_course(root)


def _hand_in(course: Course, assignment: Lesson) -> None:
    """Have each student fetch, answer and submit. One loops for ever, and one answers nothing."""
    bank, rng = AnswerBank.of(assignment), random.Random(0)
    *_, looping, idle = STUDENTS
    questions, prose_rng = assignment.having("question"), random.Random(0)
    first = assignment.exercises[0]
    for student, mistakes in zip(STUDENTS, itertools.cycle(MISTAKES_IN_TURN)):
        _as_student(ExchangeStep.FETCH_ASSIGNMENT, course, assignment.id, student)
        path = _home(course, student) / assignment.id / f"{assignment.id}.ipynb"
        answers = bank.draw(rng, mistakes=mistakes)
        if student == looping:
            answers[first] = ENDLESS.format(owner_of(first))
        if student != idle:
            writing = {each.name: written_answer(assignment, each, prose_rng) for each in questions}
            path.write_bytes(filled_in(path.read_bytes(), answers, writing))
            for name, module in filled_modules(assignment, answers).items():
                (path.parent / name).write_bytes(module)
        _as_student(ExchangeStep.SUBMIT, course, assignment.id, student)


def _home(course: Course, student: str) -> Path:
    return course.root / "students" / student


def _as_student(step: ExchangeStep, course: Course, assignment_id: str, student: str) -> None:
    home = _home(course, student)
    home.mkdir(parents=True, exist_ok=True)
    run_exchange(
        course,
        step,
        assignment_id,
        login=student,
        assignment_dir=str(home),
        cache=str(home / ".cache"),
        path_includes_course=False,
    )


def _grade_writing(course: Course, assignment: Lesson) -> None:
    """Give written answers half or all of their points at random, as a TA would on the page."""
    rng, marking = random.Random(0), Marking(course, assignment.id)
    for cell in assignment.having("question"):
        question, changes = marking.question(cell.name), []
        for answer in sorted(marking.answers(question), key=lambda each: each.student):
            if answer.student in MARKED and answer.score is None:
                score = cell.points * rng.choice([0.5, 1, 1])
                draft = replace(answer.draft, adjustment=str(score))
                changes.append(Change(answer.submission, answer.digest, answer.draft, draft))
        marking.save(question, "simulated TA", changes)
