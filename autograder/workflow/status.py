"""How far each assignment has come, and what to run next."""

from typing import NamedTuple

from autograder.course.settings import Course
from autograder.store.exchange import uncollected, waiting_in_exchange
from autograder.store.gradebook import open_gradebook
from autograder.store.ledger import Ledger
from autograder.store.workspace import exclusively


class Status(NamedTuple):
    assignment: str
    released: bool
    to_collect: int
    collected: int
    graded: int
    for_a_human: int
    returned: int | None  # not known for an assignment of stock nbgrader
    next_command: str


def course_status(course: Course) -> list[Status]:
    with exclusively(course), open_gradebook(course) as book:
        return [
            _status(Ledger(course, book, id)) for id in course.assignment_ids() + course.stock_ids()
        ]


def _status(ledger: Ledger) -> Status:
    course, id = ledger.course, ledger.id
    released = (course.exchange / course.id / "outbound" / id).is_dir()
    inbound = waiting_in_exchange(course, id)[0]
    to_collect = len(uncollected(course, id, inbound))
    handed_in = [each for each in ledger.standings() if each.state != "missing"]
    graded = [each for each in handed_in if each.state != "ungraded"]
    human = [each for each in graded if not each.final]
    final = [each for each in graded if each.final]
    returned = ledger.returned(final)
    export = f"autograder export {id} --into SHEET --column NAME --output FILE"
    ours = ledger.job is not None
    steps = (
        (to_collect, f"autograder collect {id}"),
        (
            not released and not handed_in,
            f"autograder release {id}" if ours else f"nbgrader release_assignment {id}",
        ),
        (not handed_in, f"autograder collect {id}"),
        (
            len(graded) < len(handed_in) or any(each.state == "error" for each in graded),
            f"autograder grade {id}" if ours else f"nbgrader autograde {id}",
        ),
        (any(each.state == "graded" for each in human), "autograder formgrader"),
        (not ours and not human, f"nbgrader generate_feedback {id}"),
        (len(returned) < len(final), f"autograder feedback {id} --release" if inbound else export),
        (human, "autograder formgrader"),
    )
    command = next((command for is_due, command in steps if is_due), "")
    count = len(returned) if ours else None
    return Status(id, released, to_collect, len(handed_in), len(graded), len(human), count, command)
