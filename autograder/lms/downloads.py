"""Tells which LMS a download is from, by the names of the files and folders at its top."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from autograder.course.submission import is_work
from autograder.lms.archive import File
from autograder.lms.names import safe_id
from autograder.lms.plain import PlainSenders, stem
from autograder.lms.senders import Senders
from autograder.lms.systems import DOWNLOADS, from_lms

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
