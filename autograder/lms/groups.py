"""Reads who is in which group, from any LMS's CSV file that has a row for each member."""

from collections.abc import Mapping
from pathlib import Path

from autograder.errors import UserError
from autograder.gradebook.groups import Membership
from autograder.lms.pairing import pair
from autograder.lms.senders import LOAD_ROSTER
from autograder.lms.sheet import PERSONAL_COLUMNS, Person, Sheet
from autograder.lms.systems.canvas import CanvasGradebook
from autograder.lms.systems.moodle import Worksheet
from autograder.lms.table import header_key, read_table
from autograder.submission.students import Student

# The headers of the column that names the group, the best first.
_GROUP_HEADERS = ("group name", "group", "groups", "team name", "team", "group code")
# What Moodle writes in that column for a student who has no one group.
_NO_GROUP = ("", "no group", "no groups", "default group", "not a member of any group")
_SEVERAL_GROUPS = "member of more than one group"
_GRADE_SHEETS = (Worksheet, CanvasGradebook)  # whose headers have meanings of their own


class GroupList(Sheet):
    """A file that holds groups and no grades, such as Canvas's export of a group set."""

    columns = PERSONAL_COLUMNS | {
        "name": "name",
        "full name": "name",
        "canvas user id": "user_id",
        "user id": "number",
        "student id": "number",
        "id number": "number",
        "orgdefinedid": "number",
        "org defined id": "number",
        "login id": "login",
        "login": "login",
        "user name": "login",
        "student": "login",
        "id": "login",
    }

    def person(self, values: dict[str, str]) -> Person:
        return super().person({key: value.removeprefix("#") for key, value in values.items()})

    def is_identified(self, person: Person) -> bool:
        return True  # a row that fits no student is an error, since somebody would lose a grade


def members_in(
    sheet: Sheet, students: list[Student], aliases: Mapping[str, str]
) -> list[Membership]:
    """List the students who have a group. A member who is unknown, or in two, is an error."""
    table = sheet.table
    keys = [header_key(header) for header in table.headers]
    column = keys.index(next(each for each in _GROUP_HEADERS if each in keys))
    people, _ = sheet.people()
    pairs = pair(people, students, aliases)
    listed = {row.line for rows in people.values() for row in rows}
    for row in table.rows:
        if row.line not in listed and row[column].casefold() not in _NO_GROUP:
            raise table.error(row, "it names a group, and no student.")
    found: dict[str, Membership] = {}
    for person, rows in people.items():
        for row in rows:
            if (name := row[column]).casefold() in _NO_GROUP:
                continue
            if person not in pairs:
                problem = f"{person} is no known student, or is listed twice"
                raise table.error(row, f"{problem}. Correct the row, or {LOAD_ROSTER}.")
            student = pairs[person].id
            first = found.setdefault(student, Membership(student, name, person.participant))
            if first.name != name or name.casefold() == _SEVERAL_GROUPS:
                raise table.error(row, f"{person} is in more than one group. Keep one.")
    if not found:
        raise UserError(f"{table.name} puts no student in a group.")
    return list(found.values())


def read_group_sheet(path: Path) -> Sheet:
    """Read a list of groups, or an LMS's grade sheet that has a column of them."""

    def is_header(headers: list[str]) -> bool:
        keys = set(map(header_key, headers))
        return bool(keys & {*_GROUP_HEADERS} and keys & {*GroupList.columns, *Worksheet.columns})

    table = read_table(path, is_header)
    if table is None:
        raise UserError(
            f"{path.name} needs a header row with a column called Group, and one that names the "
            "student, such as Username or Email."
        )
    keys = set(map(header_key, table.headers))
    return next((kind for kind in _GRADE_SHEETS if kind.recognises(keys)), GroupList)(table)
