"""A folder that no LMS made, whose entries are named after students: `ada.ipynb` or `ada/`."""

import re
from functools import cached_property

from autograder.course.students import Student
from autograder.course.submission import is_work
from autograder.lms.archive import File
from autograder.lms.names import grouped, safe_id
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
        return self._by_email.get(address.casefold(), [])

    @cached_property
    def _by_email(self) -> dict[str, list[Student]]:
        return grouped(self.students, lambda each: each.email.casefold())

    @cached_property
    def _has_roster(self) -> bool:
        return any(each != Student(each.id) for each in self.students)

    @cached_property
    def _work(self) -> dict[str, list[File]]:
        """The notebooks and Python files, by their entry's name with and without its extension."""
        work: dict[str, list[File]] = {}
        for entry, files in self.entries.items():
            for name in {entry, stem(entry)}:
                work.setdefault(name, []).extend(each for each in files if is_work(each.parts[-1]))
        return work

    def _newcomer(self, who: str) -> Student:
        work = self._work[who]
        if not work:
            raise Unmatched("it is no notebook or Python file, and is named after no student")
        if all(any(map(from_lms, file.parts[:2])) for file in work):
            raise Unmatched("it is from an LMS: collect each download by itself")
        # Once there is a real roster, an unknown name is more likely a slip than a student.
        is_no_name = who[:1] in ("", ".") or who.casefold() == self.assignment_id.casefold()
        if self._has_roster or is_no_name:
            raise Unmatched(f"there is no student {who!r}: name it by an id, or {LOAD_ROSTER}")
        return Student(safe_id(who))
