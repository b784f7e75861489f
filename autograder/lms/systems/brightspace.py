"""Brightspace. An entry of its download is named like `10432-88211 - Zoë Lee - Feb 3, 2026 926 PM`.

Some sites put a student number before the name, and the day before the month:
`27236-46025 - 23304308 Zoë Lee - 05 March 2026 612 PM`.
"""

import re
from datetime import datetime

from autograder.lms.names import name_of
from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched
from autograder.lms.sheet import PERSONAL_COLUMNS, Person, Sheet
from autograder.submission.students import Student

_NUMBER_AND_NAME = re.compile(r"(?P<number>\S*\d\S*) (?P<name>.+)")
# The colon is lost or replaced, so "126 PM" is 1:26, which strptime alone would read as 12:06.
_DATE_AND_CLOCK = re.compile(
    r"(?P<date>.+\d{4}),? (?P<hour>\d{1,2})[_:.]?(?P<minute>\d\d)\s?(?:(?P<half>[AP])\.?M\.?)?",
    re.IGNORECASE,
)
# The month must be a word: in "05-03-2026" nothing says which number is the day.
_DATE_FORMATS = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y")


class GradeExport(Sheet):
    """The export of grades, with headers such as `HW1 Points Grade <Numeric MaxPoints:10>`."""

    described = "Brightspace (OrgDefinedId)"
    signs = ({"orgdefinedid"}, {"org defined id"}, {"username", "end of line indicator"})
    columns = PERSONAL_COLUMNS | {"orgdefinedid": "number", "org defined id": "number"}
    number_is_user_id = True
    bookkeeping = ("end of line indicator",)
    header_additions = (r" Points Grade( <.*>)?$",)
    header_points = (r"Max ?Points: ?([^\s>]+)",)
    header_not_points = (r" (Scheme Symbol|Text Grade)",)

    def person(self, values: dict[str, str]) -> Person:
        return super().person({key: value.removeprefix("#") for key, value in values.items()})

    def roster_notes(self, students: list[Student]) -> list[str]:
        if any(map(name_of, students)):
            return []
        return [
            "Brightspace's downloads are matched by name, and this file has none. "
            "Export it again with Last Name and First Name."
        ]


class BrightspaceSenders(Senders):
    """Matches by name, and by the student number where a site gives one."""

    lms = "Brightspace"
    pattern = re.compile(
        r"(?P<account>\d+)-\d+ - (?P<who>.+?) - (?P<time>(?:(?! - ).)*?\d{4}.*?)"
        r"(?: - (?P<file>.*))?"
    )
    gives_times = True
    own_files = ("index.html",)

    def interpret(self, found: re.Match[str]) -> EntryName:
        student, time = self._student(found["who"]), self._time(found["time"])
        return EntryName(student, found["account"], found["file"] or "", found["time"], time)

    def _student(self, who: str) -> Student:
        remedy = "replace the name in it by the student's id"
        parts = _NUMBER_AND_NAME.fullmatch(who)
        if not parts or self.named(who):
            return self.by_name(who, remedy)
        numbered = self.only(self.with_user_id(parts["number"]) or self.with_login(parts["number"]))
        if numbered is None:
            return self.by_name(parts["name"], remedy)
        named = self.named(parts["name"])
        if named and numbered not in named:
            raise Unmatched(f"the number is {numbered.id}'s, and the name another's: {LOAD_ROSTER}")
        return numbered

    def _time(self, written: str) -> datetime | None:
        found = _DATE_AND_CLOCK.fullmatch(written)
        if not found:
            return None
        date = re.sub(r"[.,]", "", found["date"]).replace("Sept ", "Sep ")
        clock = f"{found['hour']}:{found['minute']}"
        clock, clock_format = (
            (f"{clock} {found['half']}M", "%I:%M %p") if found["half"] else (clock, "%H:%M")
        )
        return self.time(f"{date} {clock}", *(f"{each} {clock_format}" for each in _DATE_FORMATS))
