"""Tells which LMS a download is from, by the names of the files and folders at its top.

Each LMS names its entries in a way of its own. A download that fits none is a plain folder, whose
entries are named after students: `ada.ipynb` or `ada/`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from autograder.lms.archive import File
from autograder.lms.names import grouped, safe_id
from autograder.lms.senders import LOAD_ROSTER, EntryName, Senders, Unmatched
from autograder.lms.systems import DOWNLOADS, from_lms
from autograder.submission.model import is_work
from autograder.submission.students import Student

# A plain folder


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
        # Once there is a real roster, an unknown name is more likely a typo than a student.
        is_no_name = who[:1] in ("", ".") or who.casefold() == self.assignment_id.casefold()
        if self._has_roster or is_no_name:
            raise Unmatched(f"there is no student {who!r}: name it by an id, or {LOAD_ROSTER}")
        return Student(safe_id(who))


# Recognising a download


Entries = dict[str, list[File]]  # each file or folder at the top, with the files in it


@dataclass(frozen=True)
class Download:
    """A class's submissions, without any folders that wrap them all."""

    senders: type[Senders]  # what reads the names of its entries
    entries: Entries
    wrapper: str  # the path of those folders
    outside: list[File]  # the files that lie beside them


def recognise(files: list[File], assignment_id: str, logins: Iterable[str]) -> Download:
    """Find the submissions among a download's files. `logins` are those of the known students."""
    known = {login.casefold() for login in logins}
    outside: list[File] = []
    wrappers = []
    entries = _by_top(files)
    while wrapper := _wrapper(entries, assignment_id, known):
        wrappers.append(wrapper)
        inside = entries.pop(wrapper)
        outside += [file for group in entries.values() for file in group]
        entries = _one_level_down(inside)
    return Download(_best_fit(entries, known), entries, "/".join(wrappers), outside)


def _best_fit(entries: Entries, known: set[str]) -> type[Senders]:
    """The way of naming that fits the most entries."""
    votes = {kind: sum(map(bool, map(kind.pattern.fullmatch, entries))) for kind in DOWNLOADS}
    votes[PlainSenders] = sum(
        _is_known(name, known) if known else not from_lms(name) for name in _with_work(entries)
    )
    return max(votes, key=votes.__getitem__) if any(votes.values()) else PlainSenders


def _by_top(files: list[File]) -> Entries:
    entries: Entries = {}
    for file in files:
        entries.setdefault(file.parts[0], []).append(file)
    return entries


def _one_level_down(files: list[File]) -> Entries:
    return _by_top([replace(file, parts=file.parts[1:]) for file in files])


def _with_work(entries: Entries) -> list[str]:
    """The entries that hold a notebook or a Python file."""
    return [name for name, files in entries.items() if any(is_work(f.parts[-1]) for f in files)]


def _is_known(name: str, known: set[str]) -> bool:
    return safe_id(stem(name)).casefold() in known


def _wrapper(entries: Entries, assignment_id: str, known: set[str]) -> str | None:
    """The one folder with work in it, if it holds a class and not one student's files."""
    candidates = _with_work(entries)
    if len(candidates) != 1 or any(map(from_lms, entries)) or _is_known(candidates[0], known):
        return None
    (name,) = candidates
    is_a_file = any(len(file.parts) == 1 for file in entries[name])
    if is_a_file:
        return None
    inner = _one_level_down(entries[name])
    children = _with_work(inner)
    if name == assignment_id or any(from_lms(each) or _is_known(each, known) for each in children):
        return name
    if any(stem(each).startswith(assignment_id) for each in children):
        return None  # such as ada/hw1.py
    return name if len(children) > 1 or _wrapper(inner, assignment_id, known) else None
