"""Finds which of the course's students each person of a roster or grade sheet is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from autograder.lms.names import login_key, name_of, owners_of, safe_id
from autograder.lms.sheet import Person
from autograder.submission.students import Student

T = TypeVar("T")


class _Rule(NamedTuple):
    """Something that a person and a student may have in common. An empty key matches nothing."""

    person_key: Callable[[Person], str]
    student_key: Callable[[Student], str]
    allows: Callable[[Person, Student], bool]  # whether the rest of their details let it count


def pair(
    people: Iterable[Person], students: list[Student], aliases: Mapping[str, str] | None = None
) -> dict[Person, Student]:
    """Pair one student with one person. Whatever fits two of either pairs nobody.

    `aliases` gives a student's id for each other login that they have had.
    """
    as_known = _with_known_logins(list(people), aliases or {})
    pairs: dict[Person, Student] = {}
    for rule in _RULES:
        taken = set(pairs.values())
        candidates = _sole_holders({each: rule.student_key(each) for each in students})
        claims = _sole_holders({each: rule.person_key(as_known[each]) for each in as_known})
        for key, person in claims.items():
            student = candidates.get(key)
            if student is None or student in taken or person in pairs:
                continue
            if rule.allows(as_known[person], student):
                pairs[person] = student
    return pairs


def is_namesake(person: Person, student: Student) -> bool:
    """Whether the name agrees, and nothing shows them to be two people."""
    return bool(person.name) and person.name == name_of(student) and not _clashes(person, student)


def _with_known_logins(people: list[Person], aliases: Mapping[str, str]) -> dict[Person, Person]:
    """Each person, with their id in place of a login that is an alias.

    Where the id has a row of its own as well, that row is the student's.
    """
    logins, owners = {login_key(person.login) for person in people}, owners_of(aliases)
    as_known = {}
    for person in people:
        owner = owners.get(login_key(person.login))
        stands_in = owner and owner.casefold() not in logins
        as_known[person] = replace(person, login=owner) if owner and stands_in else person
    return as_known


def _may_be(person: Person, student: Student) -> bool:
    """Whether they can be one. A name or an identifier can change, but both mean someone else."""
    if not _differ(person.name, name_of(student)):
        return True
    # That an address begins like an id is too little to outweigh another name.
    has_firm_key = person.login or person.user_id or student.email or person.number == student.id
    return bool(has_firm_key) and not _clashes(person, student)


def _clashes(person: Person, student: Student) -> bool:
    return (
        _differ(safe_id(person.login), student.id)
        or _differ(person.email, student.email)
        or _differ(_without_zeros(person.user_id), _without_zeros(student.lms_user_id))
    )


def _differ(one: str, other: str) -> bool:
    """Whether both are known, and are not the same."""
    return bool(one and other) and one.casefold() != other.casefold()


def _sole_holders(keys: dict[T, str]) -> dict[str, T]:
    """Each key that only one item has, with that item."""
    holders: dict[str, list[T]] = {}
    for item, key in keys.items():
        holders.setdefault(key, []).append(item)
    return {key: items[0] for key, items in holders.items() if key and len(items) == 1}


def _both(first: str, second: str) -> str:
    """A key of two parts, which is empty unless both are known."""
    return f"{first}/{second}" if first and second else ""


def _without_zeros(identifier: str) -> str:
    """Spreadsheets drop leading zeros."""
    return identifier.lstrip("0")


# The surest comes first.
_RULES = (
    _Rule(lambda p: safe_id(p.login), lambda s: s.id, _may_be),
    _Rule(lambda p: login_key(p.login), lambda s: s.id.casefold(), _may_be),
    # The LMS's own id outlasts a change of name, login and address all at once.
    _Rule(
        lambda p: _without_zeros(p.user_id),
        lambda s: _without_zeros(s.lms_user_id),
        lambda person, student: True,
    ),
    _Rule(lambda p: p.email.casefold(), lambda s: s.email.casefold(), _may_be),
    _Rule(lambda p: p.number.casefold(), lambda s: s.id.casefold(), _may_be),
    _Rule(
        lambda p: _both(p.participant, p.name),
        lambda s: _both(s.lms_user_id, name_of(s)),
        _may_be,
    ),
    _Rule(
        lambda p: _both(_without_zeros(p.login), p.name),
        lambda s: _both(_without_zeros(s.id), name_of(s)),
        _may_be,
    ),
    # An address that begins with an id, where neither side has anything better.
    _Rule(
        lambda p: "" if p.login else p.email.casefold().partition("@")[0],
        lambda s: "" if s.email else s.id.casefold(),
        _may_be,
    ),
    _Rule(lambda p: p.name, name_of, is_namesake),
)
