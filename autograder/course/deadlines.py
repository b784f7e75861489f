"""Due dates, and what lateness costs."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

Percent = Annotated[float, Meta(ge=0, le=100)]


class LatePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    grace_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
    percent_per_day: Percent = 0
    max_percent: Percent = 100

    def days_late(self, submitted: datetime, due: datetime) -> int:
        """Days begun since `due`, on the clock of its zone: one may have 23 or 25 hours."""
        if submitted <= due.astimezone(UTC) + timedelta(minutes=self.grace_minutes):
            return 0
        overdue = submitted.astimezone(due.tzinfo) - due
        return max(1, -(-overdue // timedelta(days=1)))

    def penalty(self, days_late: int, score: float, max_score: float) -> float:
        percent = min(days_late * self.percent_per_day, self.max_percent)
        return round(max(0.0, min(score, max_score * percent / 100)), 4)


class Deadline(Struct, frozen=True):
    due: datetime | None = None
    extensions: dict[str, datetime] = {}

    def for_student(self, student: str) -> datetime | None:
        """An extension never brings a deadline forward, even after the class's has moved."""
        return self.due and max(self.due, self.extensions.get(student, self.due))


def read_due_date(written: object, zone: ZoneInfo) -> datetime:
    """A due date in `zone`. A date without a time means the end of that day."""
    text = str(written).strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f'write {text!r} as in "2027-02-03 23:59"') from None
    if len(text) <= len("2027-02-03"):
        moment = moment.replace(hour=23, minute=59, second=59)
    if moment.tzinfo:
        return moment.astimezone(zone)
    moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks change at {text} in {zone}: choose another time")
    return moment
