"""A roster or grade sheet, and the person whom each of its rows describes.

The headers that all LMSs share are read here. Each LMS has a subclass under `systems/` for its own.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

from autograder.lms.names import name_key
from autograder.lms.table import CsvTable, Row, header_key
from autograder.submission.students import Standing, Student


@dataclass(frozen=True)
class Person:
    """What one row says. `pairing` finds out which of the course's students this is."""

    login: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    number: str = ""  # the institution's student number
    user_id: str = ""  # what the LMS knows them by, the same all term
    participant: str = ""  # what the LMS knows them by in one assignment alone

    @property
    def name(self) -> str:
        """Their name, in the form in which names are compared."""
        return name_key(f"{self.first_name} {self.last_name}")

    def __str__(self) -> str:
        name = f"{self.first_name} {self.last_name}".strip()
        return name or self.login or self.email or self.number or self.user_id or self.participant


# Headers that mean the same in every LMS, and the field of Person that each fills.
PERSONAL_COLUMNS = {
    "first name": "first_name",
    "firstname": "first_name",
    "last name": "last_name",
    "lastname": "last_name",
    "surname": "last_name",
    "email": "email",
    "e mail": "email",
    "email address": "email",
    "username": "login",
}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


class Sheet:
    """One LMS's CSV file: whom its rows describe, and what its grade columns take.

    A subclass sets the attributes, and overrides a method where its LMS differs. Headers are
    spelled as `header_key` gives them: in lower case, without punctuation.
    """

    described: ClassVar[str]  # for the message about a file that fits no LMS
    signs: ClassVar[tuple[set[str], ...]]  # its header row holds all of one of these
    columns: ClassVar[dict[str, str]]  # a header, and the field of Person that it fills, or "name"
    number_is_user_id: ClassVar[bool] = False  # whether the LMS has no other id that lasts
    bookkeeping: ClassVar[tuple[str, ...]] = ()  # other headers that take no grades
    has_times: ClassVar[bool] = False  # of submission
    excused: ClassVar[str] = ""  # what its import takes for an excused student, if anything

    # Patterns for the header of a grade column, where the LMS adds to the assignment's name.
    header_additions: ClassVar[tuple[str, ...]] = ()  # all that it adds
    header_points: ClassVar[tuple[str, ...]] = ()  # whose group is the most points
    header_not_points: ClassVar[tuple[str, ...]] = ()  # a column of letters or percentages

    def __init__(self, table: CsvTable) -> None:
        self.table = table

    @classmethod
    def recognises(cls, headers: set[str]) -> bool:
        """Whether these are the headers of such a sheet."""
        return any(sign <= headers for sign in cls.signs)

    def people(self) -> tuple[dict[Person, list[Row]], list[str]]:
        """Each person's rows, and a note for each row that names nobody."""
        meanings = [self.columns.get(header_key(header)) for header in self.table.headers]
        people: dict[Person, list[Row]] = {}
        notes = []
        for row in self.table.rows:
            values = {key: row[index] for index, key in enumerate(meanings) if key and row[index]}
            if not values or _is_points_row(row):
                continue
            person = self.person(values)
            if self.is_dummy(person):
                continue
            if not self.is_identified(person):
                notes.append(f"Line {row.line} names no student, and was passed over: {person}")
                continue
            for identifier in (person.login, person.number, person.user_id):
                if _ROUNDED_BY_A_SPREADSHEET.fullmatch(identifier):
                    raise self.table.error(row, f"a spreadsheet rounded an id to {identifier}.")
            people.setdefault(person, []).append(row)
        return people, notes

    def person(self, values: dict[str, str]) -> Person:
        """The person whom a row describes. `values` has its cells, by what `columns` calls them."""
        for key in values.keys() & {"user_id", "number"}:
            values[key] = values[key].removesuffix(".0")  # a spreadsheet took it for a number
        if self.number_is_user_id:
            values["user_id"] = values.get("number", "")
        name = values.pop("name", "")
        if "," in name:
            last, _, first = name.partition(",")
        else:
            first, _, last = name.rpartition(" ")
        return Person(**{"first_name": first.strip(), "last_name": last.strip()} | values)

    def is_dummy(self, person: Person) -> bool:
        """Whether this is the LMS's own test student."""
        return False

    def is_identified(self, person: Person) -> bool:
        """Whether a row has an identifier, and so is no title, footer or remark."""
        is_remark = " " in person.login and person == Person(login=person.login)
        identifiers = person.login + person.email + person.number
        return any(map(str.isalnum, identifiers)) and not is_remark

    def time_handed_in(self, row: Row) -> str:
        """When a row's student handed in, as it is written, or "" if the sheet does not say."""
        return ""

    def roster_notes(self, students: list[Student]) -> list[str]:
        """What the TA should know after loading this file as the roster."""
        return []

    def takes_grades(self, column: int) -> bool:
        """Whether the LMS reads grades from this column, as far as its cells and role show."""
        return header_key(self.table.headers[column]) not in self.columns

    def written_points(self, column: int, row: Row) -> str | None:
        """The most points of a column, as a cell gives them. None where the sheet need not say."""
        written = next((each[column] for each in self.table.rows if _is_points_row(each)), "")
        return written or None

    def refusal(self, row: Row, standing: Standing) -> str:
        """Why the LMS would not take this student's score, or "" if it would."""
        return ""


def _is_points_row(row: Row) -> bool:
    return "points possible" in map(str.casefold, row.cells)
