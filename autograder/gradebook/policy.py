"""The syllabus applied to one student's term. Nothing here reads a file, a database or the clock.

Slip days go to late work in the order of the class's due dates. An extension does not change that
order, or it could move a slip day from a heavy assignment to a light one, and lower the total. Nor
does the score matter, or one more point could. Missing and excused work spends none.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from autograder.settings.syllabus import Syllabus


@dataclass(frozen=True)
class Handin:
    """When one student's work on one assignment was due, and when it came."""

    assignment: str
    class_due: datetime | None
    due: datetime | None  # the student's own, with any extension and accommodation
    submitted: datetime | None = None
    excused: bool = False


@dataclass(frozen=True)
class Lateness:
    """What the syllabus makes of a `Handin`."""

    days_late: int = 0  # after slip days
    slip_days_used: int = 0
    slip_days_left: int = 0  # after this assignment, and those due before it
    last_moment: datetime | None = None  # to hand in with no penalty


def lateness(syllabus: Syllabus, term: Iterable[Handin]) -> dict[str, Lateness]:
    """Spend a student's slip days, and return how late each assignment still is."""
    left, found = syllabus.slip_days, {}
    for each in sorted(term, key=_order):
        if each.due is None:
            found[each.assignment] = Lateness(slip_days_left=left)
            continue
        late = syllabus.rules(each.assignment).late
        last_moment = late.last_moment(each.due, left)
        days = late.days_late(each.submitted, each.due) if each.submitted else 0
        days = 0 if each.excused else days
        used = min(days, left)
        left -= used
        found[each.assignment] = Lateness(days - used, used, left, last_moment)
    return found


def _order(handin: Handin) -> tuple[float, str]:
    return handin.class_due.timestamp() if handin.class_due else float("inf"), handin.assignment
