"""Moodle. An entry of its download is named like `Zoë Lee_73105_assignsubmission_file`.

The number is that of a participant in this one assignment. It joins a download to its worksheet,
which alone has the times. Under anonymous marking neither has a name, and the entry is
`Participant_73105_assignsubmission_file`. So loading a worksheet makes `participant_73105` a login:
another one of the student whom the row names, or that of a student whose name is not known yet.

A group's entry has the group's name and number. The worksheet's column Group gives its members.
"""

import re
import unicodedata
from dataclasses import replace
from functools import cached_property

from autograder.lms.names import anonymous_login, name_key, name_of
from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched, load_groups
from autograder.lms.sheet import PERSONAL_COLUMNS, Person, Sheet
from autograder.lms.table import Row, header_key
from autograder.settings.times import UnclearTime, read_time
from autograder.submission.students import Standing, Student

ANONYMOUS = "Participant"


class Worksheet(Sheet):
    """The grading worksheet of one assignment, with its one column of grades."""

    described = "Moodle's worksheet (Identifier, Full name)"
    signs = ({"identifier", "full name"}, {"identifier", "grade"})
    columns = PERSONAL_COLUMNS | {
        "identifier": "participant",
        "full name": "name",
        "id number": "number",
    }
    has_times = True

    def person(self, values: dict[str, str]) -> Person:
        numbered = re.fullmatch(r"\D*(\d+)", values.get("participant", ""))  # "Participant 73105"
        if values.get("name") == values.get("participant"):  # which is no name
            values.pop("name", None)
        person = super().person(values | {"participant": numbered[1] if numbered else ""})
        if numbered and person == Person(participant=numbered[1]):
            return Person(login=anonymous_login(numbered[1]), participant=numbered[1])
        return person

    def time_handed_in(self, row: Row) -> str:
        written = self.table.cell(row, "last modified submission")
        return written if any(map(str.isdigit, written)) else ""  # Moodle writes "-" for none

    def is_identified(self, person: Person) -> bool:
        return bool(person.participant)

    def takes_grades(self, column: int) -> bool:
        keys = [header_key(header) for header in self.table.headers]
        return keys[column] == "grade" and "scale" not in keys

    def written_points(self, column: int, row: Row) -> str | None:
        return self.table.cell(row, "maximum grade")

    def refusal(self, row: Row, standing: Standing) -> str:
        if self.table.cell(row, "grade can be changed").casefold() == "no":
            return "has a grade that is locked in Moodle"
        if standing.score > standing.max_score:
            points = f"{standing.score:g} of {standing.max_score:g} points"
            return f"has {points}, which Moodle would skip"
        return ""


class Participants(Sheet):
    """The list of participants, or the export of the whole gradebook."""

    described = "Moodle's participants (First name, Email address)"
    signs = ({"first name", "email address"},)
    columns = PERSONAL_COLUMNS | {"id number": "number"}
    header_additions = (r"^Assignment: ", r" \(Real\)$")
    header_not_points = (r"\((Percentage|Letter)\)$",)


class MoodleSenders(Senders):
    """Matches by the participant's number with any name, or else by a name that nobody shares."""

    lms = "Moodle"
    has_listed_times = True
    pattern = re.compile(r"(?P<who>.+?)_(?P<number>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")

    def interpret(self, found: re.Match[str]) -> EntryName:
        who, number = found["who"], found["number"]
        remedy = "run `autograder roster` on this assignment's grading worksheet"
        student = self._participant(found)
        if not student and who == ANONYMOUS:
            raise Unmatched(f"no student is participant {number}: {remedy}")
        if not student and not (self.named(who) or self.with_id(who)):
            remedy = f"{LOAD_ROSTER}, or if it is a group, {load_groups(self.assignment_id)}"
            raise Unmatched(f"no student is called {who}: {remedy}")
        if not student:
            student = self.by_name(who, remedy)
            is_known = student.id == who or student in self._listed(number)
            if student.lms_user_id and self._knows_participants and not is_known:
                raise Unmatched(f"{student.id} has this name but another number: {remedy}")
        return self._with_time(EntryName(student, number, found["file"]), number)

    def of_group(self, found: re.Match[str]) -> list[EntryName]:
        if self._participant(found):
            return []
        rows = [row for row in self.memberships if _bare(row.name) == _bare(found["who"])]
        rows = [row for row in rows if row.name == found["who"]] or rows
        numbers = {each["number"] for each in self.all_names() if each["who"] == found["who"]}
        if len({row.name for row in rows}) > 1 or (rows and len(numbers) > 1):
            raise Unmatched(f"several groups are called {found['who']}: rename one in Moodle")
        return [
            self._with_time(
                EntryName(student, found["number"], found["file"], of_group=True), row.participant
            )
            for row in rows
            for student in self.with_id(row.student)
        ]

    def _with_time(self, name: EntryName, number: str) -> EntryName:
        """Add the time that a worksheet gave for the student with this number."""
        written = self.listed_times.get(number) if name.student in self._listed(number) else None
        try:
            return replace(name, time=read_time(written, self.zone)) if written else name
        except UnclearTime:
            return replace(name, unclear_time=written or "")

    def _listed(self, number: str) -> list[Student]:
        """The student who has this number in a worksheet that was loaded."""
        return self.with_login(anonymous_login(number))

    def _participant(self, found: re.Match[str]) -> Student | None:
        listed = self._listed(found["number"])
        if found["who"] == ANONYMOUS:
            return self.only(listed)
        # The name must fit too: a group's folder has the group's number.
        numbered = listed or self.with_user_id(found["number"])
        return self.only([each for each in numbered if name_of(each) == name_key(found["who"])])

    @cached_property
    def _knows_participants(self) -> bool:
        """Whether the roster has this assignment's numbers, and not those of an earlier one."""
        return any(map(self._participant, self.all_names()))


def _bare(name: str) -> str:
    """A group's name without what Moodle drops or replaces to make a folder's name of it."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name)))
