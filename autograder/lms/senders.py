"""Who handed in each entry of a download, and when."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from zoneinfo import ZoneInfo

from autograder.course.students import Student
from autograder.lms.downloads import (
    PATTERNS,
    PLAIN,
    Download,
    from_lms,
    holds_work,
    stem,
)
from autograder.lms.names import name_key, name_of, safe_id

LOAD_ROSTER = "load a current roster with `autograder roster`"
_CANVAS_TAIL = re.compile(
    r"(?=(?P<late>_LATE|_late)?_(?P<user>\d+)_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))"
    r"(?P<file>.+))"
)


class Unmatched(Exception):
    """The text says why an entry belongs to no one student."""


@dataclass(frozen=True)
class EntryName:
    """What the name of an entry says."""

    student: Student
    account: str  # what tells this sender from any other in the download
    filename: str | None  # the rest of the name: "" for a folder, None for the LMS's receipt
    attempt: str = ""
    time: datetime | None = None
    late: bool = False
    upload: int | None = None  # Canvas numbers files as they arrive
    note: str = ""


@dataclass
class Senders:
    download: Download
    students: list[Student]
    assignment_id: str
    zone: ZoneInfo

    def label(self, entry: str) -> EntryName:
        lms = self.download.lms
        if lms == PLAIN:
            return self._plain(entry)
        found = PATTERNS[lms].fullmatch(entry)
        if not found:
            raise Unmatched(f"it is not named as {lms} names a submission")
        return {
            "Canvas": self._canvas,
            "Moodle": self._moodle,
            "Blackboard": self._blackboard,
            "Brightspace": self._brightspace,
        }[lms](found)

    def _canvas(self, found: re.Match[str]) -> EntryName:
        entry = found[0]
        if re.match(r"anon_[^_]{5}_\d+_", entry):
            raise Unmatched("it is anonymous: download it with anonymous grading turned off")
        # A name, like a file's, may hold _12_34_ too: the reading whose name fits comes first.
        tails = list(_CANVAS_TAIL.finditer(entry))
        for tail in tails:
            student = self._one([s for s in self.students if s.lms_user_id == tail["user"]])
            if student and _is_spelled(student, entry[: tail.start()]):
                return _canvas_label(student, tail)
        name, user = entry[: tails[0].start()], tails[0]["user"]
        student = self._one([each for each in self.students if each.lms_user_id == user])
        if not student:
            raise Unmatched(f"no student has the Canvas ID {user}: {LOAD_ROSTER}")
        if any(_is_spelled(other, name) for other in self.students):
            raise Unmatched(f"the ID is {student.id}'s, and the name another's: {LOAD_ROSTER}")
        note = f"Canvas calls {student.id} {name!r}; they were matched by ID alone."
        return _canvas_label(student, tails[0], note if name_of(student) else "")

    def _moodle(self, found: re.Match[str]) -> EntryName:
        remedy = "run `autograder roster` on this assignment's grading worksheet"
        student = self._participant(found)
        if not student:
            student = self._by_name(found["who"], remedy)
            is_renamed_to_id = student.id == found["who"]
            if student.lms_user_id and self._knows_participants and not is_renamed_to_id:
                raise Unmatched(f"{student.id} has this name but another number: {remedy}")
        return EntryName(student, found["number"], found["file"])

    def _participant(self, found: re.Match[str]) -> Student | None:
        numbered = [each for each in self.students if each.lms_user_id == found["number"]]
        return self._one([each for each in numbered if name_of(each) == name_key(found["who"])])

    @cached_property
    def _knows_participants(self) -> bool:
        entries = map(PATTERNS["Moodle"].fullmatch, self.download.entries)
        return any(found and self._participant(found) for found in entries)

    def _blackboard(self, found: re.Match[str]) -> EntryName:
        # In "title_username" either may hold underscores, but all entries have one title.
        who = found["who"]
        logins = [who[i + 1 :] for i, letter in enumerate(self._common_start) if letter == "_"]
        for receipt in self.download.entries.get(f"{who}_attempt_{found['time']}.txt", []):
            with receipt.content.open(encoding="utf-8", errors="replace") as text:
                first_line = text.readline(1000).strip()
            logins = [each for each in logins if first_line.endswith(f"({each})")] or logins
        student = self._one([each for login in logins for each in self._with_id(login)])
        if not student:
            raise Unmatched(f"{who!r} ends in no student's username: {LOAD_ROSTER}")
        time = self._time(found["time"], "%Y-%m-%d-%H-%M-%S")
        return EntryName(student, who, found["file"], found["time"], time)

    @cached_property
    def _common_start(self) -> str:
        entries = map(PATTERNS["Blackboard"].fullmatch, self.download.entries)
        columns = zip(*(found["who"] for found in entries if found), strict=False)
        return "".join(same[0] for same in takewhile(lambda each: len(set(each)) == 1, columns))

    def _brightspace(self, found: re.Match[str]) -> EntryName:
        student = self._by_name(found["who"], "replace the name in it by the student's id")
        # "126 PM" is 1:26, which strptime would read as 12:06.
        written = re.sub(r"(\d{1,2})[_:]?(\d\d)\s?([AP]M)$", r"\1:\2 \3", found["time"])
        time = self._time(written, "%b %d, %Y %I:%M %p")
        return EntryName(student, found["number"], found["file"] or "", found["time"], time)

    def _plain(self, entry: str) -> EntryName:
        is_folder = all(len(file.parts) > 1 for file in self.download.entries[entry])
        who = entry if is_folder else stem(entry)
        student = self._one(
            self._with_id(who)
            or [each for each in self.students if each.email.casefold() == who.casefold() != ""]
            or self._named(who)
        )
        return EntryName(student or self._newcomer(who), who, "" if is_folder else entry)

    def _newcomer(self, who: str) -> Student:
        files = [
            file
            for entry, group in self.download.entries.items()
            if who in (entry, stem(entry))
            for file in group
            if holds_work([file])
        ]
        if not files:
            raise Unmatched("it is no notebook or Python file, and is named after no student")
        if all(any(map(from_lms, file.parts[:2])) for file in files):
            raise Unmatched("it is from an LMS: collect each download by itself")
        # Once there is a real roster, an unknown name is more likely a slip than a student.
        has_roster = any(each != Student(each.id) for each in self.students)
        if has_roster or who[:1] in ("", ".") or who.casefold() == self.assignment_id.casefold():
            raise Unmatched(f"there is no student {who!r}: name it by an id, or {LOAD_ROSTER}")
        return Student(safe_id(who))

    def _by_name(self, name: str, remedy: str) -> Student:
        named = self._named(name) or [each for each in self.students if each.id == name]
        student = self._one(named, remedy)
        if not student:
            raise Unmatched(f"no student is called {name}: {LOAD_ROSTER}")
        return student

    def _named(self, name: str) -> list[Student]:
        key = name_key(name)
        return [each for each, other in self._names.items() if key and key == other]

    @cached_property
    def _names(self) -> dict[Student, str]:
        return {student: name_of(student) for student in self.students}

    def _with_id(self, login: str) -> list[Student]:
        wanted = safe_id(login).casefold()
        exact = [each for each in self.students if each.id == login]
        return exact or [each for each in self.students if each.id.casefold() == wanted]

    @staticmethod
    def _one(students: list[Student], remedy: str = "collect it as <id>.ipynb") -> Student | None:
        if len(students) > 1:
            raise Unmatched(f"it fits {' and '.join(each.id for each in students)}: {remedy}")
        return students[0] if students else None

    def _time(self, written: str, form: str) -> datetime | None:
        with suppress(ValueError, OverflowError):
            return datetime.strptime(written, form).replace(tzinfo=self.zone).astimezone(UTC)
        return None


def _is_spelled(student: Student, run_together: str) -> bool:
    def letters(name: str) -> list[str]:
        return sorted(name.replace(" ", ""))

    return bool(name_of(student)) and letters(name_of(student)) == letters(name_key(run_together))


def _canvas_label(student: Student, tail: re.Match[str], note: str = "") -> EntryName:
    upload = int(tail["upload"]) if tail["upload"] else None
    late = bool(tail["late"])
    return EntryName(student, tail["user"], tail["file"], late=late, upload=upload, note=note)
