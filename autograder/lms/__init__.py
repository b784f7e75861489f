"""The files that learning management systems (LMSs) hand out and take back.

All that is particular to one LMS is in its module under `systems/`. The rest serves them all:
`roster` reads a class list, `groups` a list of groups, `collect` takes in a download, `export`
writes grades, and `feedback` packs the pages.
"""

from autograder.lms.collect import collect_download
from autograder.lms.export import (
    ExportSummary,
    fill_sheet,
    write_by_question,
    write_grades,
    write_totals,
)
from autograder.lms.feedback import write_folder, write_moodle_zip
from autograder.lms.groups import members_in, read_group_sheet
from autograder.lms.roster import Roster, read_roster, save_times

__all__ = [
    "ExportSummary",
    "Roster",
    "collect_download",
    "fill_sheet",
    "members_in",
    "read_group_sheet",
    "read_roster",
    "save_times",
    "write_by_question",
    "write_folder",
    "write_grades",
    "write_moodle_zip",
    "write_totals",
]
