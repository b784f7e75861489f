"""Sends assignments and feedback out through the course's exchange, and checks that they arrive."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import UserError
from autograder.gradebook.attempt_files import SECRET, TIMESTAMP, note_in
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.exchange.collecting import is_released
from autograder.gradebook.exchange.inbound import Inbound, list_inbound
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.programs import ExchangeStep, exchange_program, run_exchange
from autograder.settings.course import Course

MAX_NAMED = 10


@dataclass(frozen=True)
class ReturnAddress:
    """How the exchange knows one submission, and so where its feedback goes."""

    login: str
    stamp: str
    secret: str
    notebooks: list[str]  # the names, without .ipynb


def send_assignment(course: Course, assignment_id: str, essential: list[Path]) -> None:
    """Put the release in the exchange, and stop unless the `essential` files of it arrived."""
    _release(course, assignment_id)
    if not is_released(course, assignment_id):
        raise UserError(f"The exchange took {assignment_id}, but does not list it as released.")
    if course.has_custom_exchange(ExchangeStep.RELEASE_ASSIGNMENT):
        return
    outbound = course.exchange / course.id / "outbound" / assignment_id
    if missing := [str(name) for name in essential if not (outbound / name).is_file()]:
        raise UserError(
            f"{assignment_id} is in the exchange without {', '.join(missing)}. See nbgrader's "
            "CourseDirectory.ignore, include and max_file_size, and release it again."
        )


def _release(course: Course, assignment_id: str) -> None:
    """Release, with force only where that is known to cost no work and no feedback.

    nbgrader's own exchange replaces just the assignment's files. Another may update in place with
    no force. If it needs force, it may do as ngshare does, and delete everything that was there.
    """
    step = ExchangeStep.RELEASE_ASSIGNMENT
    if not _copies_as_nbgrader_does(course, assignment_id):
        try:
            run_exchange(course, step, assignment_id, force=False)
        except UserError:
            if not is_released(course, assignment_id):
                raise
            require_no_work_in_exchange(course, assignment_id, "released again")
        else:
            return
    run_exchange(course, step, assignment_id, force=True)


def _copies_as_nbgrader_does(course: Course, assignment_id: str) -> bool:
    from nbgrader.exchange.default import ExchangeReleaseAssignment

    program = exchange_program(course, ExchangeStep.RELEASE_ASSIGNMENT, assignment_id)
    return getattr(type(program), "copy_files", None) is ExchangeReleaseAssignment.copy_files


def require_no_work_in_exchange(course: Course, assignment_id: str, action: str) -> None:
    """Stop before an assignment is removed from a custom exchange that holds work on it.

    Collected work counts too, since its feedback can go only to a submission that is still there.
    """
    submissions = list_inbound(course, assignment_id)
    if not submissions:
        return
    logins = sorted({each.login for each in submissions})
    who = ", ".join(logins) if len(logins) <= MAX_NAMED else f"{len(logins)} students"
    raise UserError(
        f"{assignment_id} was not {action}. This exchange would delete it together with what was "
        f"handed in ({len(submissions)}, by {who}) and any feedback, and no feedback could be "
        "returned for that work afterwards. The exchange is unchanged. To give students a "
        f"correction, send them the files in {course.release_folder(assignment_id)} another way."
    )


def return_address(book: Gradebook, student: str, assignment_id: str) -> ReturnAddress | None:
    """Return the address of a student's graded attempt, or None if it came some other way."""
    course, attempts = book.course, Attempts.of(book, student, assignment_id)
    folder = attempts.graded
    stamp, secret = attempts.exchange_stamp(), note_in(folder / SECRET)
    if not stamp:
        return None
    login = attempts.login_used(Inbound.of(course, student, stamp).receipt)
    # nbgrader's own exchange files a page under the secret. Others go by login and time.
    is_known = secret or (login and course.has_custom_exchange(ExchangeStep.RELEASE_FEEDBACK))
    if not is_known:
        return None
    return ReturnAddress(login or student, stamp, secret, notebook_names(folder))


def notebook_names(folder: Path) -> list[str]:
    """List the notebooks of a submission for which the student's side will look for a page."""
    longest = 240  # bytes, which leaves room for a suffix in a file's name
    return sorted(
        path.stem
        for path in folder.glob("[!.]*.ipynb")
        if len(path.name.encode(errors="surrogateescape")) < longest
    )


def send_feedback(course: Course, assignment_id: str, page: bytes, address: ReturnAddress) -> None:
    """Put one student's page in the exchange, or raise UserError.

    It goes under the name of each notebook that they handed in, because the Assignment List offers
    feedback only when every one of them has a page.
    """
    names = address.notebooks or [assignment_id]
    with tempfile.TemporaryDirectory() as staging:
        folder = Path(staging, "feedback", address.login, assignment_id)
        folder.mkdir(parents=True)
        (folder / TIMESTAMP).write_text(address.stamp)
        (folder / SECRET).write_text(address.secret)
        for name in names:
            copy = folder / f"{name}.html"
            copy.write_bytes(page)
            copy.chmod(0o644)  # nbgrader keeps the mode, and the student must be able to read it
        step = ExchangeStep.RELEASE_FEEDBACK
        run_exchange(course, step, assignment_id, login=address.login, staging=Path(staging))
    if not course.has_custom_exchange(step):
        for name in names:
            _require_arrival(course, page, name, address.secret)


def has_feedback(course: Course, assignment_id: str, address: ReturnAddress) -> bool:
    """Tell whether a submission has a page in the exchange. Of a custom one, that is not known."""
    if course.has_custom_exchange(ExchangeStep.RELEASE_FEEDBACK):
        return False
    names = address.notebooks or [assignment_id]
    return all(_place_of(course, name, address.secret).is_file() for name in names)


def _require_arrival(course: Course, page: bytes, notebook: str, secret: str) -> None:
    arrived = _place_of(course, notebook, secret)
    if not (arrived.is_file() and arrived.read_bytes() == page):
        raise UserError(f"The page for {notebook}.ipynb did not arrive in the exchange.")


def _place_of(course: Course, notebook: str, secret: str) -> Path:
    from nbgrader.utils import notebook_hash

    key = notebook_hash(secret=secret, notebook_id=notebook)
    return course.exchange / course.id / "feedback" / f"{key}.html"
