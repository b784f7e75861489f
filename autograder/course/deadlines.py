"""Due dates, and what lateness costs."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from autograder.course.times import read_time

Percent = Annotated[float, Meta(ge=0, le=100)]


class LatePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """What a late submission loses: the `late` setting."""

    grace_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
    percent_per_day: Percent = 0
    max_percent: Percent = 100

    def days_late(self, submitted: datetime, due: datetime) -> int:
        """Count the days begun since the deadline, which includes the whole of its last minute.

        Days follow the clock of the due date's zone, so one may have 23 or 25 hours.
        """
        last_minute = due.replace(second=0, microsecond=0)
        submitted = submitted.replace(second=0, microsecond=0)
        if submitted <= last_minute.astimezone(UTC) + timedelta(minutes=self.grace_minutes):
            return 0
        overdue = submitted.astimezone(due.tzinfo) - last_minute
        whole_days, rest = divmod(overdue, timedelta(days=1))
        return max(1, whole_days + bool(rest))

    def penalty(self, days_late: int, score: float, max_score: float) -> float:
        """Return the points to take off, which are never more than were earned."""
        percent = min(days_late * self.percent_per_day, self.max_percent)
        return round(max(0.0, min(score, max_score * percent / 100)), 4)


class Deadline(Struct, frozen=True):
    """One assignment's due date, and the later dates of single students."""

    due: datetime | None = None
    extensions: dict[str, datetime] = {}

    def for_student(self, student: str) -> datetime | None:
        """Return a student's due date. An extension never brings it forward."""
        return self.due and max(self.due, self.extensions.get(student, self.due))

    def early_extensions(self) -> list[str]:
        """List the students whose extension ends before the due date, and so does nothing."""
        return [name for name, end in self.extensions.items() if self.due and end < self.due]


def read_due_date(written: object, zone: ZoneInfo) -> datetime:
    """Return a due date from the settings, in `zone`. A date alone means the end of that day."""
    text = str(written).strip()
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
        text += " 23:59:59"
    elif re.fullmatch(r"\d{4}-\d\d-\d\d[ T]\d\d(\d\d)?", text):  # ISO's 23 and 2359
        text = f"{text[:13]}:{text[13:] or '00'}"
    return read_time(text, zone).astimezone(zone)
