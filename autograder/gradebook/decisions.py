"""What people have decided about students' work, with who, when and why.

Rows are only ever added. The last decision on a topic holds for as long as the work that it was
about is the same, which its digest shows. To undo one, record another with no choice.
"""

import getpass
import os
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import Gradebook
from autograder.submission.doubts import Doubt

# The topic of a decision is a kind of doubt, or one of these. `tries` and `similar` in workflow/
# have topics of their own.
UPGRADE = "upgrade"  # the work had a final grade before grades were ever held. We record this one
ATTEMPT = "attempt"  # which attempt counts. The choice is the name of its folder
TIME = "time"  # when an attempt was handed in. The choice is the text of its timestamp.txt
ADJUSTMENT = "adjustment"  # of one student's grade, whatever the work. The choice is the points
RELEASE = "release"  # the student's feedback was released. The choice is how much its page showed
SUBMITTER = "submitter"  # whose work has come to count for a student. We record this one too
WHOLE, RESTRICTED = "whole", "restricted"


class Decision(NamedTuple):
    """One person's choice about one student's work."""

    student: str
    topic: str
    digest: str  # of the work that it is about
    choice: str | None  # None undoes the decision before it
    item: str = ""  # where the topic can come up once for each exercise or question
    reason: str = ""
    decided_by: str = ""
    decided_at: datetime | None = None
    doubt: Doubt | None = None  # with the evidence and the grades that the person was shown


def record(book: Gradebook, assignment: str, decision: Decision) -> None:
    """Store a decision as made now, and by this process's account unless it names somebody."""
    signed = decision._replace(
        decided_by=decision.decided_by or account(), decided_at=datetime.now(UTC)
    )
    doubt = decision.doubt and msgspec.json.encode(decision.doubt).decode()
    book.db.rows(t.decision.insert(), assignment=assignment, **signed._asdict() | {"doubt": doubt})


def read(
    book: Gradebook, assignment: str, student: str | None = None, *, topic: str = ""
) -> list[Decision]:
    """List all decisions ever made on an assignment, or on one student's work, the oldest first."""
    query = select(*(t.decision.c[name] for name in Decision._fields))
    query = query.filter_by(assignment=assignment).order_by(t.decision.c.number)
    if student is not None:
        query = query.filter_by(student=student)
    if topic:
        query = query.filter_by(topic=topic)
    rows = (row._asdict() for row in book.db.rows(query))
    return [Decision(**row | {"doubt": row["doubt"] and _decode(row["doubt"])}) for row in rows]


def in_force(
    decisions: list[Decision], student: str, topic: str, digest: str, item: str = ""
) -> Decision | None:
    """Find the decision that holds for the work with this digest, if one does."""
    for each in reversed(decisions):
        if (each.student, each.topic, each.digest, each.item) == (student, topic, digest, item):
            return each if each.choice is not None else None
    return None


def move(book: Gradebook, old: str, new: str) -> None:
    """Give one id's decisions to the student whom it was merged into."""
    book.db.rows(t.decision.update().filter_by(student=old).values(student=new))


def account() -> str:
    """Name the Unix account of this process."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return str(os.getuid())


_decode = msgspec.json.Decoder(Doubt).decode
