"""The headers by which each LMS's CSV files are known."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    lms: str
    signs: tuple[set[str], ...]  # a header row holds all of one of these
    columns: dict[str, str]  # header -> what it says about a person


_PERSONAL = {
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
CANVAS = Layout(
    "Canvas",
    (
        {"id", "student"},
        {"id", "sis login id"},
        {"id", "sis user id"},
        {"id", "lastname", "firstname", "section"},
    ),
    _PERSONAL
    | {"student": "name", "id": "user_id", "sis login id": "login", "sis user id": "number"},
)
MOODLE_WORKSHEET = Layout(
    "Moodle",
    ({"identifier", "full name"}, {"identifier", "grade"}),
    _PERSONAL | {"identifier": "participant", "full name": "name", "id number": "number"},
)
BRIGHTSPACE = Layout(
    "Brightspace",
    ({"orgdefinedid"}, {"org defined id"}, {"username", "end of line indicator"}),
    _PERSONAL | {"orgdefinedid": "number", "org defined id": "number"},
)
NBGRADER = Layout(
    "nbgrader",
    tuple({"id", other} for other in (*_PERSONAL, "lms user id")),
    _PERSONAL | {"id": "login", "lms user id": "user_id"},
)
MOODLE_PARTICIPANTS = Layout(
    "Moodle", ({"first name", "email address"},), _PERSONAL | {"id number": "number"}
)
BLACKBOARD = Layout(
    "Blackboard", ({"username", "last name"},), _PERSONAL | {"student id": "number"}
)
_LAYOUTS = (CANVAS, MOODLE_WORKSHEET, BRIGHTSPACE, NBGRADER, MOODLE_PARTICIPANTS, BLACKBOARD)


def header_key(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", header.casefold()))


def layout_of(headers: list[str]) -> Layout | None:
    keys = {header_key(header) for header in headers} - {""}
    if keys == {"id"}:
        return NBGRADER
    return next((each for each in _LAYOUTS if any(sign <= keys for sign in each.signs)), None)
