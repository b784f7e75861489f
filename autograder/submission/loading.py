"""Loads an assignment of either kind, and reads a student's work on it."""

from dataclasses import replace
from pathlib import Path

from autograder.assignment.model import Assignment, load_assignment
from autograder.assignment.stock import StockAssignment, load_stock
from autograder.errors import UserError
from autograder.settings.course import Course
from autograder.submission.model import Submission, read_folder, read_with_modules
from autograder.submission.stock import read_stock_file, read_stock_folder


def load_any(course: Course, assignment_id: str) -> Assignment:
    """An assignment with a lesson and checks, or a StockAssignment."""
    if assignment_id in course.stock_ids():
        return load_stock(course, assignment_id)
    return load_assignment(course, assignment_id)


def require_supported_settings(course: Course, assignment: Assignment) -> None:
    """Stop at any of nbgrader's settings that running this assignment would not follow."""
    course.require_supported(assignment.id)
    if not isinstance(assignment, StockAssignment) or assignment.in_kernel:
        return
    for notebook in assignment.notebooks:
        if reason := assignment.settings.why_a_kernel_is_needed(notebook.metadata):
            raise UserError(
                f"Our runner cannot run {notebook.filename} as nbgrader would: {reason}. Change "
                f'that, or put `assignments = {{"{assignment.id}": {{"kernel": True}}}}` in '
                "course_config.py to use a real kernel, which is slow and unconfined."
            )


def read_work(path: Path, student: str, assignment: Assignment) -> Submission:
    """What a student handed in, as a folder or as one file. Raises Unreadable."""
    is_one_file = path.exists() and not path.is_dir()
    if isinstance(assignment, StockAssignment):
        read_stock = read_stock_file if is_one_file else read_stock_folder
        return read_stock(path, student, assignment)
    read = read_with_modules if is_one_file else read_folder
    return read(path, student, assignment)


def without_text(submission: Submission) -> Submission:
    """The submission less the text and pictures, which checks never look at."""
    code = tuple(
        replace(cell, attachments={}) if cell.attachments else cell for cell in submission.code
    )
    return replace(submission, cells=code)
