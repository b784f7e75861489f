"""Reads a student's work on an assignment."""

from dataclasses import replace
from pathlib import Path

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import Assignment
from autograder.assignment.stock import StockAssignment
from autograder.submission.model import Submission, read_folder, read_with_modules
from autograder.submission.stock import read_stock_file, read_stock_folder


def read_work(path: Path, student: str, assignment: Assignment) -> Submission:
    """What a student handed in, as a folder or as one file. Raises Unreadable."""
    is_one_file = path.exists() and not path.is_dir()
    if isinstance(assignment, StockAssignment):
        read_stock = read_stock_file if is_one_file else read_stock_folder
        return read_stock(path, student, assignment)
    assert isinstance(assignment, Lesson)
    read = read_with_modules if is_one_file else read_folder
    return read(path, student, assignment)


def without_text(submission: Submission) -> Submission:
    """The submission less the text and pictures, which checks never look at."""
    code = tuple(
        replace(cell, attachments={}) if cell.attachments else cell for cell in submission.code
    )
    return submission.with_cells(code)
