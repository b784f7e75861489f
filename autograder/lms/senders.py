"""Who handed in each entry of a download, and when. Each LMS has a subclass under `systems/`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar
from zoneinfo import ZoneInfo

from autograder.gradebook.groups import Membership
from autograder.lms.archive import File
from autograder.lms.names import grouped, login_key, name_key, name_of, owners_of
from autograder.submission.students import Student

LOAD_ROSTER = "load a current roster with `autograder roster`"
LOAD_WORKSHEET = "run `autograder roster` on a fresh grading worksheet, and collect again"


def load_groups(assignment_id: str) -> str:
    return f"load its members with `autograder groups {assignment_id} FILE`"


class Unmatched(Exception):
    """An entry belongs to no one student. The text says why."""


@dataclass(frozen=True)
class EntryName:
    """What the name of an entry says."""

    student: Student
    account: str  # what tells this sender from any other in the download
    filename: str | None  # the rest of the name: "" for a folder, None for the LMS's receipt
    attempt: str = ""  # the same for all entries of one attempt
    time: datetime | None = None
    unclear_time: str = ""  # as it was written, where it names no one moment
    late: bool = False
    upload: int | None = None  # where the LMS numbers files as they arrive
    note: str = ""  # for the TA
    of_group: bool = False  # every member gets these files, and `account` is the group's


@dataclass
class Senders(ABC):
    """Reads the names of a download's entries: the files and folders at its top."""

    lms: ClassVar[str]
    pattern: ClassVar[re.Pattern[str]]  # the whole name of one student's entry
    gives_times: ClassVar[bool] = False
    has_listed_times: ClassVar[bool] = False  # its times are in a sheet, which may be older
    own_files: ClassVar[tuple[str, ...]] = ()  # entries that the LMS adds for itself
    note: ClassVar[str] = ""  # for the TA, about every such download

    entries: dict[str, list[File]]  # each with the files in it
    students: list[Student]
    assignment_id: str
    zone: ZoneInfo
    aliases: Mapping[str, str] = field(default_factory=dict)  # other logins, and whose they are
    listed_times: Mapping[str, str] = field(default_factory=dict)  # from sheets, by participant
    memberships: Sequence[Membership] = ()  # as a file of the LMS gave them
    in_groups: Container[str] = ()  # the students who have a group, wherever it was set

    def __post_init__(self) -> None:
        self._by_id = grouped(self.students, lambda each: each.id.casefold())
        self._by_user_id = grouped(self.students, lambda each: each.lms_user_id)
        self._by_name = grouped(self.students, name_of)
        self._owners = owners_of(self.aliases)

    def read(self, entry: str) -> list[EntryName]:
        """What an entry's name says. Raises Unmatched unless it fits one student, or one group."""
        found = self.pattern.fullmatch(entry)
        if not found:
            raise Unmatched(f"it is not named as {self.lms} names a submission")
        return self.of_group(found) or [self.interpret(found)]

    @abstractmethod
    def interpret(self, found: re.Match[str]) -> EntryName:
        """The same, for a name that fits `pattern` and is one student's."""

    def of_group(self, found: re.Match[str]) -> list[EntryName]:
        """The same for each member, where the name is a group's and names none of them."""
        return []

    def all_names(self) -> list[re.Match[str]]:
        """The names of all entries that fit `pattern`."""
        return [found for entry in self.entries if (found := self.pattern.fullmatch(entry))]

    def by_name(self, name: str, remedy: str) -> Student:
        """The one student with this name, or with this id where a TA has typed it in its place."""
        named = self.named(name) or self.with_id(name)
        student = self.only(named, remedy)
        if not student:
            raise Unmatched(f"no student is called {name}: {LOAD_ROSTER}")
        return student

    def named(self, name: str) -> list[Student]:
        """The students with this full name, in any order and with or without accents."""
        return self._by_name.get(name_key(name), [])

    def with_id(self, id: str) -> list[Student]:
        """The student with exactly this id, if there is one."""
        return [each for each in self._by_id.get(id.casefold(), []) if each.id == id]

    def with_login(self, login: str) -> list[Student]:
        """The students whose id this is: exactly, or else in another letter case, or formerly."""
        key = login_key(login)
        return (
            self.with_id(login) or self._by_id.get(key) or self.with_id(self._owners.get(key, ""))
        )

    def with_user_id(self, user_id: str) -> list[Student]:
        """The students whom the LMS knows by this id."""
        return self._by_user_id.get(user_id, [])

    @staticmethod
    def only(students: list[Student], remedy: str = "collect it as <id>.ipynb") -> Student | None:
        """The one student of the list, if any. Where there are two, nobody guesses."""
        if len(students) > 1:
            raise Unmatched(f"it fits {' and '.join(each.id for each in students)}: {remedy}")
        return students[0] if students else None

    def time(self, written: str, *formats: str) -> datetime | None:
        """A time in the course's zone, read by the first of strptime's `formats` that fits."""
        for form in formats:
            with suppress(ValueError, OverflowError):
                return datetime.strptime(written, form).replace(tzinfo=self.zone).astimezone(UTC)
        return None
