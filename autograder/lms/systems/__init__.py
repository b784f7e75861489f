"""The LMSs that we know, one to a module.

To add one, write a module with a subclass of `Sheet` for its CSV file and one of `Senders` for
its download, and list them below. `blackboard.py` is a short example. Add a `Sample` to
`tests/lms/samples.py`, and the tests take it from class list to filled sheet.
"""

from pathlib import Path

from autograder.errors import UserError
from autograder.lms.senders import Senders
from autograder.lms.sheet import Sheet
from autograder.lms.systems import blackboard, brightspace, canvas, moodle, nbgrader
from autograder.lms.table import header_key, read_table

# The first that recognises a file's headers reads it, so the least demanding come last.
SHEETS: tuple[type[Sheet], ...] = (
    canvas.CanvasGradebook,
    moodle.Worksheet,
    brightspace.GradeExport,
    nbgrader.StudentList,
    moodle.Participants,
    blackboard.GradeCenter,
)
# The one whose pattern fits the most entries reads a download. The loosest, last, loses a tie.
DOWNLOADS: tuple[type[Senders], ...] = (
    moodle.MoodleSenders,
    blackboard.BlackboardSenders,
    brightspace.BrightspaceSenders,
    canvas.CanvasSenders,
)


def read_sheet(path: Path) -> Sheet:
    """Read a roster or grade sheet of any LMS."""
    table = read_table(path, is_header=lambda headers: _kind_of(headers) is not None)
    if table is None or (kind := _kind_of(table.headers)) is None:
        *others, last = (each.described for each in SHEETS)
        raise UserError(
            f"{path.name} has no header row of {', '.join(others)} or {last}. "
            "Download it as CSV, with the LMS's language set to English."
        )
    return kind(table)


def from_lms(name: str) -> bool:
    """Whether some LMS would give a submission this name."""
    return any(kind.pattern.fullmatch(name) for kind in DOWNLOADS)


def _kind_of(headers: list[str]) -> type[Sheet] | None:
    keys = {header_key(header) for header in headers} - {""}
    return next((kind for kind in SHEETS if kind.recognises(keys)), None)
