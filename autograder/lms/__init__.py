"""The files that learning management systems hand out and take back."""

from autograder.course.collection import Collection
from autograder.lms.collect import collect_download
from autograder.lms.export import ExportSummary, write_grades
from autograder.lms.roster import Roster, read_roster
from autograder.lms.sheet import fill_sheet

__all__ = [
    "Collection",
    "ExportSummary",
    "Roster",
    "collect_download",
    "fill_sheet",
    "read_roster",
    "write_grades",
]
