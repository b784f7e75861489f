"""The files that learning management systems (LMSs) hand out and take back.

All that is particular to one LMS is in its module under `systems/`. The rest serves them all:
`roster` reads a class list, `collect` takes in a download, and `fill` and `export` write grades.
"""

from autograder.lms.collect import collect_download
from autograder.lms.export import ExportSummary, fill_sheet, write_grades
from autograder.lms.roster import Roster, read_roster, save_times

__all__ = [
    "ExportSummary",
    "Roster",
    "collect_download",
    "fill_sheet",
    "read_roster",
    "save_times",
    "write_grades",
]
