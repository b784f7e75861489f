"""Which student of the gradebook each person of a roster or grade sheet is."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from autograder.course.students import Student
from autograder.lms.names import name_of, safe_id
from autograder.lms.people import Person

T = TypeVar("T")


def _both(first: str, second: str) -> str:
    return first and second and f"{first}/{second}"


def _id_unless_email(student: Student) -> str:
    return "" if student.email else student.id.casefold()


# What a person and a student may have in common, the surest first. "" matches nothing.
_KEYS: list[tuple[Callable[[Person], str], Callable[[Student], str]]] = [
    (lambda p: safe_id(p.login), lambda s: s.id),
    (lambda p: safe_id(p.login).casefold(), lambda s: s.id.casefold()),
    (lambda p: p.user_id, lambda s: s.lms_user_id),
    (lambda p: p.email.casefold(), lambda s: s.email.casefold()),
    (lambda p: p.number.casefold(), lambda s: s.id.casefold()),
    (lambda p: _both(p.participant, p.name), lambda s: _both(s.lms_user_id, name_of(s))),
    # Spreadsheets drop leading zeros.
    (lambda p: _both(p.login.lstrip("0"), p.name), lambda s: _both(s.id.lstrip("0"), name_of(s))),
    (lambda p: "" if p.login else p.email.casefold().partition("@")[0], _id_unless_email),
]


def pair(people: Iterable[Person], students: list[Student]) -> dict[Person, Student]:
    """One student for one person. Whatever fits two of either pairs nobody."""
    people = list(people)
    pairs: dict[Person, Student] = {}

    def pair_by(
        person_key: Callable[[Person], str],
        student_key: Callable[[Student], str],
        fits: Callable[[Person, Student], bool],
    ) -> None:
        taken = set(pairs.values())
        candidates = _sole_holders(students, student_key)
        for key, person in _sole_holders(people, person_key).items():
            student = candidates.get(key)
            if student and student not in taken and person not in pairs and fits(person, student):
                pairs[person] = student

    for person_key, student_key in _KEYS:
        pair_by(person_key, student_key, _may_be)
    pair_by(lambda person: person.name, name_of, is_namesake)
    return pairs


def is_namesake(person: Person, student: Student) -> bool:
    """The name agrees, and nothing shows them to be two people."""
    return bool(person.name) and person.name == name_of(student) and not _clashes(person, student)


def _may_be(person: Person, student: Student) -> bool:
    """A name or an identifier can change. Where both differ, this is someone else."""
    if not _differ(person.name, name_of(student)):
        return True
    # That an address begins like an id is too little to outweigh another name.
    has_firm_key = person.login or person.user_id or student.email or person.number == student.id
    return bool(has_firm_key) and not _clashes(person, student)


def _clashes(person: Person, student: Student) -> bool:
    return (
        _differ(safe_id(person.login), student.id)
        or _differ(person.email, student.email)
        or _differ(person.user_id, student.lms_user_id)
    )


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one.casefold() != other.casefold()


def _sole_holders(items: Iterable[T], key: Callable[[T], str]) -> dict[str, T]:
    holders: dict[str, list[T]] = {}
    for item in items:
        holders.setdefault(key(item), []).append(item)
    return {value: group[0] for value, group in holders.items() if value and len(group) == 1}
