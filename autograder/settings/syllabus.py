"""The rules of a term, as course_config.py gives them: dates, lateness, weights and groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import asdict

from autograder.settings.files import Keys, SettingsFile
from autograder.settings.times import Deadline, LatePolicy, UnclearTime, read_due_date

Count = Annotated[int, Meta(ge=0, le=1000)]


class WrittenSyllabus(Struct, forbid_unknown_fields=True):
    """The variables of course_config.py that make up the syllabus, as they are written there."""

    assignments: dict[str, Any] = {}
    late: LatePolicy = LatePolicy()
    slip_days: Count = 0
    accommodations: dict[str, Any] = {}
    drop_lowest: Count = 0
    tries: Count = 3


class _WrittenAssignment(Struct, forbid_unknown_fields=True):
    """One entry of the `assignments` setting."""

    due: Any = None
    extensions: dict[str, Any] = {}
    kernel: bool = False
    weight: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    late: dict[str, Any] | None = None
    limits: dict[str, Any] = {}
    excused: list[str] = []
    groups: list[list[str]] | dict[str, list[str]] = []
    tries: Count | None = None


class _Accommodation(Struct, forbid_unknown_fields=True):
    extra_days: Annotated[float, Meta(ge=0, le=365)]


@dataclass(frozen=True)
class Rules:
    """What holds for one assignment: its own settings, laid over the course's."""

    late: LatePolicy = field(default_factory=LatePolicy)
    tries: int = 3  # how many of a student's submissions get a verdict from `watch`
    deadline: Deadline = field(default_factory=Deadline)
    has_own_late: bool = False
    own_limits: dict[str, Any] = field(default_factory=dict)
    weight: float | None = None
    excused: tuple[str, ...] = ()
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the members, by its name
    in_kernel: bool = False  # a stock assignment that runs in a real kernel, unconfined


@dataclass(frozen=True)
class Syllabus:
    """The rules of a term. Students are named as they were written, which may be by an alias."""

    assignments: dict[str, Rules] = field(default_factory=dict)  # those that the settings name
    others: Rules = field(default_factory=Rules)
    slip_days: int = 0
    extra_days: dict[str, float] = field(default_factory=dict)  # by student
    drop_lowest: int = 0
    students_named: tuple[tuple[str, Keys], ...] = ()  # with where, extensions aside

    def rules(self, assignment_id: str) -> Rules:
        """Return what holds for an assignment, whether or not the settings name it."""
        return self.assignments.get(assignment_id, self.others)

    @property
    def has_weights(self) -> bool:
        return any(rules.weight is not None for rules in self.assignments.values())


def read_syllabus(file: SettingsFile, written: WrittenSyllabus, zone: ZoneInfo) -> Syllabus:
    """Validate the syllabus. Whether its students exist is only known with the gradebook."""
    entries = {
        name: file.convert(entry, _WrittenAssignment, "assignments", name)
        for name, entry in written.assignments.items()
    }
    weighted = [name for name, entry in entries.items() if entry.weight is not None]
    for name in entries:
        if weighted and name not in weighted:
            problem = f"it has no `weight`, and {weighted[0]} has. Give each one, or none"
            raise file.error(problem, "assignments", name)
    return Syllabus(
        {name: _rules(file, name, entry, written, zone) for name, entry in entries.items()},
        Rules(written.late, written.tries),
        written.slip_days,
        {
            student: file.convert(entry, _Accommodation, "accommodations", student).extra_days
            for student, entry in written.accommodations.items()
        },
        written.drop_lowest,
        tuple(_students_named(written, entries)),
    )


def _rules(
    file: SettingsFile,
    name: str,
    entry: _WrittenAssignment,
    course: WrittenSyllabus,
    zone: ZoneInfo,
) -> Rules:
    keys = ("assignments", name)
    seen: set[str] = set()
    for student, place in _members(entry, keys):
        if student in seen:
            raise file.error(f"{student} is in a group already. Keep one", *place)
        seen.add(student)
    return Rules(
        late=file.convert(asdict(course.late) | (entry.late or {}), LatePolicy, *keys, "late"),
        tries=course.tries if entry.tries is None else entry.tries,
        deadline=_deadline(file, keys, entry, zone),
        has_own_late=entry.late is not None,
        own_limits=entry.limits,
        weight=entry.weight,
        excused=tuple(entry.excused),
        groups={
            key if isinstance(key, str) else ", ".join(members): tuple(members)
            for key, members in _groups(entry)
        },
        in_kernel=entry.kernel,
    )


def _deadline(
    file: SettingsFile, keys: Keys, entry: _WrittenAssignment, zone: ZoneInfo
) -> Deadline:
    if entry.due is None:
        if entry.extensions:
            raise file.error("extensions need a due date", *keys)
        return Deadline()

    def read(date: object, *place: str) -> datetime:
        try:
            return read_due_date(date, zone)
        except UnclearTime as error:
            raise file.error(str(error), *keys, *place) from None

    extensions = {name: read(date, "extensions", name) for name, date in entry.extensions.items()}
    return Deadline(read(entry.due, "due"), extensions)


def _groups(entry: _WrittenAssignment) -> list[tuple[str | int, list[str]]]:
    """List the groups, each after its name or else its position."""
    return [*(entry.groups.items() if isinstance(entry.groups, dict) else enumerate(entry.groups))]


def _members(entry: _WrittenAssignment, keys: Keys) -> Iterator[tuple[str, Keys]]:
    for key, members in _groups(entry):
        yield from ((name, (*keys, "groups", key, index)) for index, name in enumerate(members))


def _students_named(
    written: WrittenSyllabus, entries: dict[str, _WrittenAssignment]
) -> Iterator[tuple[str, Keys]]:
    yield from ((name, ("accommodations", name)) for name in written.accommodations)
    for id, entry in entries.items():
        keys = ("assignments", id)
        yield from ((name, (*keys, "excused", index)) for index, name in enumerate(entry.excused))
        yield from _members(entry, keys)
