"""Names made comparable, and logins made safe as folder names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from autograder.submission.students import Student

MAX_ID_CHARACTERS = 60


def name_key(name: str) -> str:
    """A name in a form that can be compared, since an LMS reorders names and drops marks.

    >>> name_key("O'Neil, Zoë")
    'oneil zoe'
    """
    letters = unicodedata.normalize("NFKD", name.casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'\u2019")
    return " ".join(sorted(re.findall(r"[^\W_]+", bare)))


def name_of(student: Student) -> str:
    """A student's `name_key`. It is empty where the roster gave no name."""
    return name_key(f"{student.first_name} {student.last_name}")


def safe_id(login: str) -> str:
    """The student id for a login, with `_` for each character that an id cannot hold.

    nbgrader uses an id as a folder name, as a glob and between the + signs of the exchange.
    """
    composed = unicodedata.normalize("NFC", login)[:MAX_ID_CHARACTERS]
    return re.sub(r"[^\w.@-]|^[.-]|\.$", "_", composed)


def login_key(login: str) -> str:
    """A login in a form that can be compared, in whatever letter case it came."""
    return safe_id(login).casefold()


def owners_of(aliases: Mapping[str, str]) -> dict[str, str]:
    """The id of each alias's student, by the alias's `login_key`."""
    return {login_key(alias): id for alias, id in aliases.items()}


def grouped(students: Iterable[Student], key: Callable[[Student], str]) -> dict[str, list[Student]]:
    """Index students by something that several may share. An empty key is left out."""
    groups: dict[str, list[Student]] = {}
    for student in students:
        groups.setdefault(key(student), []).append(student)
    groups.pop("", None)
    return groups


def anonymous_login(participant: str) -> str:
    """The login of whoever has this number in a Moodle assignment. No number is given twice."""
    return f"participant_{participant}"
