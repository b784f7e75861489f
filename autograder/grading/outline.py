"""What one run of the checks on the solution finds out about an assignment."""

from msgspec import Struct


class Outline(Struct):
    """The worth of each exercise, and the inputs that every student meets."""

    points: dict[str, float]  # by exercise
    examples: dict[str, list[bytes]]  # by check
    files_read: dict[str, str] = {}  # digests, by path from the course's root

    @property
    def total(self) -> float:
        return round(sum(self.points.values()), 6)
