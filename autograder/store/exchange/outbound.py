"""Sends assignments and feedback out through the course's exchange, and checks that they arrive."""

import filecmp
import tempfile
from dataclasses import dataclass
from pathlib import Path

from autograder.course.settings import Course
from autograder.errors import UserError
from autograder.store.attempts import SECRET, TIMESTAMP, Attempts, note_in
from autograder.store.exchange.collecting import is_released, login_used
from autograder.store.programs import ExchangeStep, is_custom, run_exchange


@dataclass(frozen=True)
class ReturnAddress:
    """How the exchange knows one submission, and so where its feedback goes."""

    login: str
    stamp: str
    secret: str
    notebooks: list[str]  # the names, without .ipynb


def send_assignment(course: Course, assignment_id: str, essential: list[Path]) -> None:
    """Put the release in the exchange, and stop unless the `essential` files of it arrived."""
    run_exchange(course, ExchangeStep.RELEASE_ASSIGNMENT, assignment_id, force=True)
    if not is_released(course, assignment_id):
        raise UserError(f"The exchange took {assignment_id}, but does not list it as released.")
    if is_custom(course, ExchangeStep.RELEASE_ASSIGNMENT):
        return
    outbound = course.exchange / course.id / "outbound" / assignment_id
    if missing := [str(name) for name in essential if not (outbound / name).is_file()]:
        raise UserError(
            f"{assignment_id} is in the exchange without {', '.join(missing)}. See nbgrader's "
            "CourseDirectory.ignore, include and max_file_size, and release it again."
        )


def return_address(course: Course, student: str, assignment_id: str) -> ReturnAddress | None:
    """Return the address of a student's graded attempt, or None if it came some other way."""
    attempts = Attempts.of(course, student, assignment_id)
    folder = attempts.graded
    stamp, secret = attempts.exchange_stamp(), note_in(folder / SECRET)
    if not stamp:
        return None
    login = login_used(course, student, assignment_id, stamp)
    # nbgrader's own exchange files a page under the secret. Others go by login and time.
    is_known = secret or (login and is_custom(course, ExchangeStep.RELEASE_FEEDBACK))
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


def send_feedback(course: Course, assignment_id: str, page: Path, address: ReturnAddress) -> None:
    """Put one student's page in the exchange, or raise UserError.

    It goes under the name of each notebook that they handed in, because the Assignment List offers
    feedback only when every one of them has a page.
    """
    names = address.notebooks or [page.stem]
    with tempfile.TemporaryDirectory() as staging:
        folder = Path(staging, "feedback", address.login, assignment_id)
        folder.mkdir(parents=True)
        (folder / TIMESTAMP).write_text(address.stamp)
        (folder / SECRET).write_text(address.secret)
        for name in names:
            copy = folder / f"{name}.html"
            copy.write_bytes(page.read_bytes())
            copy.chmod(0o644)  # nbgrader keeps the mode, and the student must be able to read it
        step = ExchangeStep.RELEASE_FEEDBACK
        run_exchange(course, step, assignment_id, login=address.login, staging=Path(staging))
    if not is_custom(course, step):
        for name in names:
            _require_arrival(course, page, name, address.secret)


def _require_arrival(course: Course, page: Path, notebook: str, secret: str) -> None:
    from nbgrader.utils import notebook_hash

    key = notebook_hash(secret=secret, notebook_id=notebook)
    arrived = course.exchange / course.id / "feedback" / f"{key}.html"
    if not (arrived.is_file() and filecmp.cmp(arrived, page, shallow=False)):
        raise UserError(f"The page for {notebook}.ipynb did not arrive in the exchange.")
