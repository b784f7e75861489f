"""Which LMS a download is from, told by the names at its top."""

import re
from dataclasses import dataclass, replace

from autograder.course.students import Student
from autograder.course.submission import is_work
from autograder.lms.archive import File
from autograder.lms.names import safe_id

PLAIN = "plain"
# Canvas's is the loosest, so it comes last and loses a tie.
PATTERNS = {
    "Moodle": re.compile(r"(?P<who>.+?)_(?P<number>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)"),
    "Blackboard": re.compile(
        r"(?P<who>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.*)|\.txt)"
    ),
    "Brightspace": re.compile(
        r"(?P<number>\d+)-\d+ - (?P<who>.+?) - (?P<time>(?:(?! - ).)*?\d{4}.*?)(?: - (?P<file>.*))?"
    ),
    "Canvas": re.compile(r"anon_\w{5}_\d+_.+|.*?_\d+_(?:\d+_.+|(?:text|link)\.html)"),
}


@dataclass(frozen=True)
class Download:
    lms: str
    entries: dict[str, list[File]]  # each file or folder at the top, with the files in it
    outside: list[File]  # beside a folder that wraps the rest
    wrapper: str


def recognise(files: list[File], assignment_id: str, students: list[Student]) -> Download:
    ids = {student.id.casefold() for student in students}
    outside: list[File] = []
    wrappers = []
    entries = _by_top(files)
    while wrapper := _wrapper(entries, assignment_id, ids):
        wrappers.append(wrapper)
        inside = entries.pop(wrapper)
        outside += [file for group in entries.values() for file in group]
        entries = _by_top([replace(file, parts=file.parts[1:]) for file in inside])
    votes = {lms: sum(map(bool, map(form.fullmatch, entries))) for lms, form in PATTERNS.items()}
    votes[PLAIN] = sum(
        _is_known(name, ids) if ids else not from_lms(name) for name in _with_work(entries)
    )
    lms = max(votes, key=votes.__getitem__) if any(votes.values()) else PLAIN
    return Download(lms, entries, outside, "/".join(wrappers))


def from_lms(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in PATTERNS.values())


def holds_work(files: list[File]) -> bool:
    return any(is_work(file.parts[-1]) for file in files)


def stem(name: str) -> str:
    """Not Path.stem: ids such as z.lee have dots."""
    return re.sub(r"\.(ipynb(\.txt|\.json)?|py|zip|pdf|html)$", "", name, flags=re.IGNORECASE)


def _by_top(files: list[File]) -> dict[str, list[File]]:
    entries: dict[str, list[File]] = {}
    for file in files:
        entries.setdefault(file.parts[0], []).append(file)
    return entries


def _with_work(entries: dict[str, list[File]]) -> list[str]:
    return [name for name, files in entries.items() if holds_work(files)]


def _is_known(name: str, ids: set[str]) -> bool:
    return safe_id(stem(name)).casefold() in ids


def _wrapper(entries: dict[str, list[File]], assignment_id: str, ids: set[str]) -> str | None:
    """The one folder with work in it, if it holds a class and not one student's files."""
    folders = _with_work(entries)
    if len(folders) != 1 or any(map(from_lms, entries)) or _is_known(folders[0], ids):
        return None
    name, files = folders[0], entries[folders[0]]
    if any(len(file.parts) == 1 for file in files):
        return None
    inner = _by_top([replace(file, parts=file.parts[1:]) for file in files])
    children = _with_work(inner)
    if name == assignment_id or any(from_lms(each) or _is_known(each, ids) for each in children):
        return name
    if any(stem(each).startswith(assignment_id) for each in children):
        return None
    return name if len(children) > 1 or _wrapper(inner, assignment_id, ids) else None
