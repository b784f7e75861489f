"""Canvas. An entry of its download is named like `oneilzoë_LATE_40321_9876544_hw1.ipynb`.

A group's entry has the group's name, and the ID of one member.
"""

import re
from functools import cached_property

from autograder.lms.names import name_key, name_of
from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched, load_groups
from autograder.lms.sheet import PERSONAL_COLUMNS, Person, Sheet
from autograder.submission.students import Student

_ANONYMOUS = re.compile(r"anon_[^_]{5}_\d+_")
# All that follows the student's name. It is a lookahead, so that overlapping readings are found.
_AFTER_THE_NAME = re.compile(
    r"(?=(?P<late>_LATE|_late)?_(?P<user>\d+)_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))"
    r"(?P<file>.+))"
)


class CanvasGradebook(Sheet):
    """The gradebook's export. A row under the header gives each column's points."""

    described = "Canvas (Student, ID)"
    signs = (
        {"id", "student"},
        {"id", "sis login id"},
        {"id", "sis user id"},
        {"id", "lastname", "firstname", "section"},
    )
    columns = PERSONAL_COLUMNS | {
        "student": "name",
        "id": "user_id",
        "sis login id": "login",
        "sis user id": "number",
    }
    bookkeeping = ("integration id", "root account", "section")
    excused = "EX"
    header_additions = (r" \(\d+\)$",)

    def is_dummy(self, person: Person) -> bool:
        return person.name == name_key("Test Student") and not person.number

    def is_identified(self, person: Person) -> bool:
        return bool(person.user_id)

    def takes_grades(self, column: int) -> bool:
        is_computed = any(row[column].casefold() == "(read only)" for row in self.table.rows)
        return super().takes_grades(column) and not is_computed


class CanvasSenders(Senders):
    """Matches by the Canvas ID, and checks it against the name."""

    lms = "Canvas"
    pattern = re.compile(r"anon_\w{5}_\d+_.+|.*?_\d+_(?:\d+_.+|(?:text|link)\.html)")

    def interpret(self, found: re.Match[str]) -> EntryName:
        entry = found[0]
        if _ANONYMOUS.match(entry):
            raise Unmatched("it is anonymous: download it with anonymous grading turned off")
        # A name, like a file's, may hold _12_34_ too. The reading whose name fits comes first.
        readings = list(_AFTER_THE_NAME.finditer(entry))
        for reading in readings:
            student = self.only(self.with_user_id(reading["user"]))
            if student and _is_spelled(student, entry[: reading.start()]):
                return _entry_name(student, reading)
        return self._by_id_alone(entry[: readings[0].start()], readings[0])

    def _by_id_alone(self, name: str, reading: re.Match[str]) -> EntryName:
        student = self.only(self.with_user_id(reading["user"]))
        if not student:
            raise Unmatched(f"no student has the Canvas ID {reading['user']}: {LOAD_ROSTER}")
        if _letters(name_key(name)) in self._spellings:
            raise Unmatched(f"the ID is {student.id}'s, and the name another's: {LOAD_ROSTER}")
        note = (
            f"Canvas calls {student.id} {name!r}; they were matched by ID alone. "
            f"If that is a group, {load_groups(self.assignment_id)}."
        )
        is_explained = student.id in self.in_groups or not name_of(student)
        return _entry_name(student, reading, "" if is_explained else note)

    @cached_property
    def _spellings(self) -> set[str]:
        return {_letters(name_of(student)) for student in self.students} - {""}


def _is_spelled(student: Student, run_together: str) -> bool:
    """Whether a name without spaces has the letters of this student's, in whatever order."""
    return bool(name_of(student)) and _letters(name_of(student)) == _letters(name_key(run_together))


def _letters(name: str) -> str:
    return "".join(sorted(name.replace(" ", "")))


def _entry_name(student: Student, reading: re.Match[str], note: str = "") -> EntryName:
    upload = int(reading["upload"]) if reading["upload"] else None
    late = bool(reading["late"])
    return EntryName(student, reading["user"], reading["file"], late=late, upload=upload, note=note)
