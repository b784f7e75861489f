"""New courses and assignments, from the starter that comes with the package."""

import re
import secrets
from pathlib import Path

from autograder.course.assignment import files_under
from autograder.course.settings import CONFIG_NAME, NAME_PATTERN, Course
from autograder.errors import UserError

STARTER = Path(__file__).parent.parent / "starter"
FIRST_ASSIGNMENT = "weight_penalty"
_IGNORED = """/grading/ /exchange/ /solutions/ /gradescope/ /nbgrader_config.py /*.csv /*.zip
    __pycache__/ .hypothesis/"""


def new_course(root: Path) -> None:
    if (root / CONFIG_NAME).exists():
        raise UserError(f"{root} is a course already.")
    root.mkdir(parents=True, exist_ok=True)
    course_id = re.sub(r"[^A-Za-z0-9]+", "-", root.resolve().name).strip("-") or "course"
    settings = (STARTER / CONFIG_NAME).read_text().replace("my-course", course_id)
    files = {
        "pytest.ini": "[pytest]\naddopts = --import-mode=importlib\n",
        ".gitignore": "\n".join([*_IGNORED.split(), ""]),
    }
    for name, text in files.items():
        if not (root / name).exists():
            (root / name).write_text(text)
    _copy_starter(root, FIRST_ASSIGNMENT)
    (root / CONFIG_NAME).write_text(settings)


def new_assignment(course: Course, assignment_id: str) -> None:
    if not re.match(NAME_PATTERN, assignment_id) or len(assignment_id) > 64:
        raise UserError("An assignment's id is up to 64 letters, digits and _.- such as week_1.")
    if assignment_id in course.stock_ids():
        raise UserError(f"{assignment_id} exists already, as an assignment of stock nbgrader.")
    _copy_starter(course.root, assignment_id)


def _copy_starter(root: Path, assignment_id: str) -> None:
    public, secret = (root / part / assignment_id for part in ("assignments", "reference"))
    for folder in (public, secret):
        if folder.exists():
            raise UserError(f"{folder} exists already.")
    for source, target in ((STARTER / "assignment", public), (STARTER / "reference", secret)):
        target.mkdir(parents=True)
        for path in files_under(source):
            (target / path.name).write_bytes(path.read_bytes())
    secret.parent.chmod(0o700)
    (secret / "seed.txt").write_text(secrets.token_hex(16) + "\n")
