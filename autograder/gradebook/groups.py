"""Who works with whom in an assignment."""

from typing import NamedTuple

from autograder.gradebook.gradebook import Gradebook


class Group(NamedTuple):
    """Students who share one submission."""

    name: str
    members: tuple[str, ...]


def groups_of(book: Gradebook, assignment_id: str) -> dict[str, Group]:
    """Return the group of each student who has one."""
    found = {}
    for name, written in book.course.rules(assignment_id).groups.items():
        members = tuple(sorted({book.student_id_for(each) or each for each in written}))
        found |= dict.fromkeys(members, Group(name, members))
    return found
