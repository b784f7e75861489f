"""A class list, merged with the students already known."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from autograder.course.students import Student
from autograder.errors import UserError
from autograder.lms.names import name_of, safe_id
from autograder.lms.pairing import is_namesake, pair
from autograder.lms.people import Person, people_in
from autograder.lms.table import CsvTable, Row, read_table


@dataclass(frozen=True)
class Roster:
    students: list[Student]  # those in the file; known ones keep their id
    notes: list[str]


def read_roster(path: Path, known: list[Student]) -> Roster:
    table = read_table(path)
    people, notes = people_in(table)
    if not people:
        raise UserError(f"{table.name} lists no students.")
    _refuse_shared_logins(table, people)
    pairs = pair(people, known)
    unpaired = set(known) - set(pairs.values())
    taken = {student.id.casefold() for student in known}
    wishes = Counter(_possible_ids(person)[0].casefold() for person in people)
    students = []
    for person, (row, *_) in people.items():
        student = pairs.get(person)
        if student is None:
            doubles = sorted(each.id for each in unpaired if is_namesake(person, each))
            free = [
                each
                for each in _possible_ids(person)
                if each.casefold() not in taken and (person.login or wishes[each.casefold()] < 2)
            ]
            if doubles or not free:
                notes.append(
                    f"Line {row.line} was passed over: it is not clear whether {person} is the "
                    f"known student {' or '.join(doubles or _possible_ids(person))}. "
                    "Load a file whose usernames or email addresses settle it."
                )
                continue
            student = Student(free[0])
            taken.add(student.id.casefold())
        if person.login and person.login.casefold() != student.id.casefold():
            notes.append(f"The student with the login {person.login} has the id {student.id}.")
        students.append(_updated(student, person))
    if table.layout.lms == "Brightspace" and not any(map(name_of, students)):
        notes.append(
            "Brightspace's downloads are matched by name, and this file has none. "
            "Export it again with Last Name and First Name."
        )
    if not table.encoding.startswith("utf") and not table.text.isascii():
        notes.append(f"{table.name} was read as Windows-1252: check the accents in names.")
    return Roster(students, notes)


def _refuse_shared_logins(table: CsvTable, people: dict[Person, list[Row]]) -> None:
    lines: dict[str, int] = {}
    for person, (row, *_) in people.items():
        first = lines.setdefault(safe_id(person.login).casefold(), row.line)
        if person.login and first != row.line:
            raise table.error(
                row, f"{person.login} would share an id with line {first}, whose details differ."
            )


def _possible_ids(person: Person) -> list[str]:
    if person.login:
        return [safe_id(person.login)]
    email = person.email.casefold()
    name = "_".join(f"{person.first_name} {person.last_name}".casefold().split())
    numbered = f"{name or 'participant'}_{person.user_id or person.participant}"
    choices = (email.partition("@")[0], email, person.number, name, numbered)
    return [safe_id(choice) for choice in choices if choice]


def _updated(student: Student, person: Person) -> Student:
    # A "Full name" does not say where the last name begins, so it replaces only another name.
    named = person if person.name and person.name != name_of(student) else student
    return Student(
        id=student.id,
        first_name=named.first_name,
        last_name=named.last_name,
        email=person.email or student.email,
        lms_user_id=person.user_id or person.participant or student.lms_user_id,
    )
