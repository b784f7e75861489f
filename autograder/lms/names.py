"""Names made comparable, and logins made safe as folder names."""

import re
import unicodedata

from autograder.course.students import Student

MAX_ID_CHARACTERS = 60


def name_key(name: str) -> str:
    """The same for "O'Neil, Zoë" and "zoe oneil": an LMS reorders names and drops marks."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    bare = "".join(c for c in letters if not unicodedata.combining(c) and c not in "'\u2019")
    return " ".join(sorted(re.findall(r"[^\W_]+", bare)))


def name_of(student: Student) -> str:
    return name_key(f"{student.first_name} {student.last_name}")


def safe_id(login: str) -> str:
    """nbgrader uses an id as a folder name, as a glob and between the + signs of the exchange."""
    composed = unicodedata.normalize("NFC", login)[:MAX_ID_CHARACTERS]
    return re.sub(r"[^\w.@-]|^[.-]|\.$", "_", composed)
