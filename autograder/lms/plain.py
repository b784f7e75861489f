"""A folder that no LMS made, whose entries are named after students: `ada.ipynb` or `ada/`."""

import re

from autograder.course.students import Student
from autograder.course.submission import is_work
from autograder.lms.names import safe_id
from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched
from autograder.lms.systems import from_lms

_EXTENSION = re.compile(r"\.(ipynb(\.txt|\.json)?|py|zip|pdf|html)$", re.IGNORECASE)


def stem(name: str) -> str:
    """A file's name without its extension. Path.stem would cut an id such as z.lee."""
    return _EXTENSION.sub("", name)


class PlainSenders(Senders):
    """Matches by id, email address or full name. Without a roster, any name is a new student."""

    lms = "plain"
    pattern = re.compile(r".*")

    def interpret(self, found: re.Match[str]) -> EntryName:
        entry = found[0]
        is_folder = all(len(file.parts) > 1 for file in self.entries[entry])
        who = entry if is_folder else stem(entry)
        student = self.only(self.with_login(who) or self._with_email(who) or self.named(who))
        return EntryName(student or self._newcomer(who), who, "" if is_folder else entry)

    def _with_email(self, address: str) -> list[Student]:
        with_one = (each for each in self.students if each.email)
        return [each for each in with_one if each.email.casefold() == address.casefold()]

    def _newcomer(self, who: str) -> Student:
        work = [
            file
            for entry, files in self.entries.items()
            if who in (entry, stem(entry))
            for file in files
            if is_work(file.parts[-1])
        ]
        if not work:
            raise Unmatched("it is no notebook or Python file, and is named after no student")
        if all(any(map(from_lms, file.parts[:2])) for file in work):
            raise Unmatched("it is from an LMS: collect each download by itself")
        # Once there is a real roster, an unknown name is more likely a slip than a student.
        has_roster = any(each != Student(each.id) for each in self.students)
        is_no_name = who[:1] in ("", ".") or who.casefold() == self.assignment_id.casefold()
        if has_roster or is_no_name:
            raise Unmatched(f"there is no student {who!r}: name it by an id, or {LOAD_ROSTER}")
        return Student(safe_id(who))
