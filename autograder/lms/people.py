"""Whom the rows of a roster or grade sheet describe."""

import re
from dataclasses import dataclass

from autograder.lms.layouts import BRIGHTSPACE, CANVAS, MOODLE_WORKSHEET, header_key
from autograder.lms.names import name_key
from autograder.lms.table import CsvTable, Row


@dataclass(frozen=True)
class Person:
    login: str = ""
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    number: str = ""  # the institution's student number
    user_id: str = ""  # the LMS's, the same all term
    participant: str = ""  # Moodle's, for one assignment

    @property
    def name(self) -> str:
        return name_key(f"{self.first_name} {self.last_name}")

    def __str__(self) -> str:
        name = f"{self.first_name} {self.last_name}".strip()
        return name or self.login or self.email or self.number or self.user_id or self.participant


def people_in(table: CsvTable) -> tuple[dict[Person, list[Row]], list[str]]:
    """Each person's rows, and a note for each row that names nobody."""
    meanings = [table.layout.columns.get(header_key(header)) for header in table.headers]
    people: dict[Person, list[Row]] = {}
    notes = []
    for row in table.rows:
        values = {key: row[index] for index, key in enumerate(meanings) if key and row[index]}
        if not values or is_points_row(row):
            continue
        person = _person(values, table)
        if table.layout is CANVAS and person.name == "student test" and not person.number:
            continue
        if not _is_identified(person, table):
            notes.append(f"Line {row.line} names no student, and was passed over: {person}")
            continue
        for identifier in (person.login, person.number, person.user_id):
            if re.fullmatch(r"\d[.,]\d+E\+\d+", identifier, re.IGNORECASE):
                raise table.error(row, f"a spreadsheet rounded an id to {identifier}.")
        people.setdefault(person, []).append(row)
    return people, notes


def is_points_row(row: Row) -> bool:
    return "points possible" in map(str.casefold, row.cells)


def _person(values: dict[str, str], table: CsvTable) -> Person:
    if table.layout is BRIGHTSPACE:
        values = {key: value.removeprefix("#") for key, value in values.items()}
    for key in values.keys() & {"user_id", "number"}:
        values[key] = values[key].removesuffix(".0")
    name = values.pop("name", "")
    if "," in name:
        last, _, first = name.partition(",")
    else:
        first, _, last = name.rpartition(" ")
    participant = re.fullmatch(r"\D*(\d+)", values.pop("participant", ""))
    values = {"first_name": first.strip(), "last_name": last.strip()} | values
    return Person(**values, participant=participant[1] if participant else "")


def _is_identified(person: Person, table: CsvTable) -> bool:
    if table.layout is CANVAS:
        return bool(person.user_id)
    if table.layout is MOODLE_WORKSHEET:
        return bool(person.participant)
    is_remark = " " in person.login and person == Person(login=person.login)
    return any(map(str.isalnum, person.login + person.email + person.number)) and not is_remark
