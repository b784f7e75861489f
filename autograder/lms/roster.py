"""Reads a class list, and merges it with the students already known."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from autograder.errors import UserError
from autograder.gradebook.workspace import replace_file
from autograder.lms.names import anonymous_login, grouped, login_key, name_of, owners_of, safe_id
from autograder.lms.pairing import is_namesake, pair
from autograder.lms.sheet import Person
from autograder.lms.systems import read_sheet
from autograder.lms.table import CsvTable, Row
from autograder.settings.course import Course
from autograder.submission.students import Student

TIMES_FILE = "worksheet_times.json"


@dataclass(frozen=True)
class Roster:
    """The students in a class list. Those already known keep their id."""

    students: list[Student]
    notes: list[str]
    aliases: dict[str, str] = field(default_factory=dict)  # a changed login, and whose it is
    times: dict[str, str] = field(default_factory=dict)  # of submission, by participant number


class _StoredTimes(msgspec.Struct):
    times: dict[str, str]
    format_version: int = 1


class _Unclear(Exception):
    """A person may or may not be a known student. The arguments are the ids in question."""


def read_roster(
    path: Path, known: list[Student], aliases: Mapping[str, str] | None = None
) -> Roster:
    """Read any LMS's class list. `aliases` gives an id for each other login of a known student."""
    sheet = read_sheet(path)
    table = sheet.table
    people, notes = sheet.people()
    if not people:
        raise UserError(f"{table.name} lists no students.")
    _refuse_shared_logins(table, people)
    pairs = pair(people, known, aliases)
    newcomers = _Newcomers(list(people), known, pairs, aliases or {})
    roster, known_ids = Roster([], notes), {each.id.casefold() for each in known}
    for person, (row, *_) in people.items():
        try:
            student = pairs.get(person) or newcomers.admit(person)
        except _Unclear as unclear:
            notes.append(
                f"Line {row.line} was passed over: it is not clear whether {person} is the "
                f"known student {' or '.join(unclear.args)}. "
                "Load a file whose usernames or email addresses settle it."
            )
            continue
        roster.students.append(_updated(student, person))
        if number := person.participant:
            roster.times[number] = sheet.time_handed_in(row)
            if anonymous_login(number) != student.id:
                roster.aliases[anonymous_login(number)] = student.id
        is_anonymous = person.login == anonymous_login(number)
        if person.login and person.login.casefold() != student.id.casefold() and not is_anonymous:
            notes.append(f"The student with the login {person.login} has the id {student.id}.")
            if (key := login_key(person.login)) not in known_ids and key != student.id.casefold():
                roster.aliases[safe_id(person.login)] = student.id
    notes += sheet.roster_notes(roster.students)
    if not table.encoding.startswith("utf"):
        notes.append(f"{table.name} was read as Windows-1252: check the accents in names.")
    return roster


def listed_times(course: Course) -> dict[str, str]:
    """The times of submission that loaded worksheets gave, as written, by participant number."""
    path = course.private_dir / TIMES_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=_StoredTimes).times
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError:
        raise UserError(f"{path} is damaged. Delete it, and load the worksheets again.") from None


def save_times(course: Course, roster: Roster) -> None:
    """Keep a worksheet's times for `collect`, beside those of other assignments."""
    if roster.times:
        stored = _StoredTimes(listed_times(course) | roster.times)
        replace_file(course.private_dir / TIMES_FILE, msgspec.json.encode(stored))


class _Newcomers:
    """Gives an id to each person of a class list who is paired with no known student."""

    def __init__(
        self,
        people: list[Person],
        known: list[Student],
        pairs: dict[Person, Student],
        aliases: Mapping[str, str],
    ) -> None:
        self._unpaired = grouped(set(known) - set(pairs.values()), name_of)
        self._taken = {each.casefold() for each in (*aliases, *(student.id for student in known))}
        self._first_choices = Counter(_possible_ids(person)[0].casefold() for person in people)
        self._owners = owners_of(aliases)

    def admit(self, person: Person) -> Student:
        """A new student for this person, unless they might be one who is known."""
        named = self._unpaired.get(person.name, [])
        if namesakes := sorted(each.id for each in named if is_namesake(person, each)):
            raise _Unclear(*namesakes)
        choices = _possible_ids(person)
        for choice in choices:
            is_contested = not person.login and self._first_choices[choice.casefold()] > 1
            if choice.casefold() not in self._taken and not is_contested:
                self._taken.add(choice.casefold())
                return Student(choice)
        raise _Unclear(*(self._owners.get(login_key(each), each) for each in choices))


def _refuse_shared_logins(table: CsvTable, people: dict[Person, list[Row]]) -> None:
    first_lines: dict[str, int] = {}
    for person, (row, *_) in people.items():
        first = first_lines.setdefault(login_key(person.login), row.line)
        if person.login and first != row.line:
            raise table.error(
                row, f"{person.login} would share an id with line {first}, whose details differ."
            )


def _possible_ids(person: Person) -> list[str]:
    """The ids that a new student could get, the best first."""
    if person.login:
        return [safe_id(person.login)]
    email = person.email.casefold()
    name = "_".join(f"{person.first_name} {person.last_name}".casefold().split())
    numbered = f"{name or 'participant'}_{person.user_id or person.participant}"
    choices = (email.partition("@")[0], email, person.number, name, numbered)
    return [safe_id(choice) for choice in choices if choice]


def _updated(student: Student, person: Person) -> Student:
    """A student, with the details that the class list gives."""
    # A "Full name" does not say where the last name begins, so it replaces only another name.
    named = person if person.name and person.name != name_of(student) else student
    lms_user_id = person.user_id or person.participant
    if lms_user_id == person.number:
        # A registrar's list can look like an LMS's. Its numbers must not displace the LMS's ids.
        lms_user_id = student.lms_user_id or lms_user_id
    return Student(
        id=student.id,
        first_name=named.first_name,
        last_name=named.last_name,
        email=person.email or student.email,
        lms_user_id=lms_user_id or student.lms_user_id,
    )
