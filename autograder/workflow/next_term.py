"""Starts the next term's course from this one: its assignments and policy, and no student.

Files of settings are written anew from their values, never copied, since a comment may name a
student. Any other file is copied only if it is known to be the author's.
"""

import ast
import pprint
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from autograder.assignment import scaffold
from autograder.errors import UserError
from autograder.gradebook import rubrics
from autograder.gradebook.dates import deadline_of
from autograder.gradebook.gradebook import Gradebook, read_gradebook
from autograder.gradebook.workspace import generated_config
from autograder.settings.course import CONFIG_NAME, Course, find_course, load_course
from autograder.settings.files import variables_in
from autograder.settings.nbgrader import NBGRADER_CONFIG, config_in
from autograder.settings.nbgrader_names import flattened
from autograder.workflow.marking import Marking

_OF_ONE_TERM = {"due", "extensions", "excused", "groups"}  # keys of an assignment
# nbgrader's settings that name students, or would lead to the old term's work and grades.
_NBGRADERS_OF_ONE_TERM = re.compile(
    r".*\.(course_id|db_\w+|student\w*|assignment_id|logfile)|(?!Exchange\w*\.).*\.root"
)
_STEPS = ("source", "release", "submitted", "autograded", "feedback")


class NextTerm(NamedTuple):
    """What the instructor has left to do in the new course."""

    dates: dict[str, str]  # each assignment, with its due date in the old term or ""
    notes: list[str]


def start_next_term(root: Path, old_root: Path) -> NextTerm:
    """Make a course in the new or empty folder `root`. The old course is only read."""
    old, root = find_course(old_root), root.resolve()
    if root.exists() and any(root.iterdir()):
        raise UserError(f"{root} is not empty. Name a new folder.")
    if root.is_relative_to(old.root):
        raise UserError(f"{root} lies inside the old course. Name a folder beside it.")
    with read_gradebook(old) as book:
        dues = {id: deadline_of(old, book, id).due for id in old.all_ids()}
        students = book.students().keys() | book.aliases().keys()
        rubric_files = {name: text for id in dues for name, text in _rubric_files(book, id)}
    dates = {id: f"{due:%F %R}" if due else "" for id, due in dues.items()}

    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent, prefix=".") as scratch:
        (draft := Path(scratch, root.name)).mkdir()
        course_id = scaffold.course_id_for(root)
        if course_id == old.id:  # the two would have one folder in a shared exchange
            course_id += "-next"
        (draft / CONFIG_NAME).write_text(_our_settings(old, course_id, dates), encoding="utf-8")
        notes = _write_nbgraders_settings(old, draft, course_id, students)
        scaffold.copy_assignments(old, draft)
        for name, text in rubric_files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")
        for secret in draft.glob("reference/"):
            secret.chmod(0o700)
        load_course(draft)
        draft.replace(root)
    notes.append(f"Its course_id is {course_id}, which students' settings must name too.")
    if others := _left_behind(old, root):
        notes.append(f"Not copied, as they may be about students: {', '.join(others)}.")
    return NextTerm(dates, notes)


def _our_settings(old: Course, course_id: str, dates: dict[str, str]) -> str:
    values = variables_in(old.root / CONFIG_NAME) if (old.root / CONFIG_NAME).is_file() else {}
    entries = values.pop("assignments", {})
    for name in ("course_id", "from_nbgrader", "accommodations", "work_dir"):
        values.pop(name, None)
    if old.adopted:
        values = {"from_nbgrader": True, "timezone": old.timezone.key} | values
    else:
        values = {"course_id": course_id} | values
        if "exchange" in values and not old.exchange.is_relative_to(old.root):
            values["exchange"] = str(old.exchange)
        elif "exchange" in values:
            values["exchange"] = str(old.exchange.relative_to(old.root))
    lines = ['"""The settings of this course."""', ""]
    lines += [f"{name} = {_written(value)}" for name, value in values.items()]
    lines += ["", "assignments = {"]
    for id, date in dates.items():
        if old.syllabus.has_weights and id not in entries:
            continue  # it has no weight, and may not stand among those that have
        own = {key: each for key, each in entries.get(id, {}).items() if key not in _OF_ONE_TERM}
        lines.append(f"    {id!r}: {{")
        lines.append("        # 'due': ''," + (f"  # last term: {date}" if date else ""))
        lines += [f"        {key!r}: {_written(value)}," for key, value in own.items()]
        lines.append("    },")
    return "\n".join([*lines, "}", ""])


def _written(value: object) -> str:
    return pprint.pformat(value, width=100, sort_dicts=False)


def _write_nbgraders_settings(
    old: Course, root: Path, course_id: str, students: set[str]
) -> list[str]:
    """Write the settings that still hold, with any plugins. Say what must be copied by hand."""
    values: dict[str, Any] = {}
    for folder in dict.fromkeys([old.root, old.work_dir]):
        values |= flattened(config_in(folder, old.root))
    lines = [f"c.CourseDirectory.course_id = {course_id!r}"] if old.adopted else []
    by_hand = []
    for name, value in values.items():
        if isinstance(value, type):
            value = f"{value.__module__}.{value.__qualname__}"
        text = _as_literal(str(value) if isinstance(value, Path) else value)
        if _NBGRADERS_OF_ONE_TERM.fullmatch(name):
            by_hand += [name] if name.endswith(".db_url") else []
            continue
        module = old.root / f"{value.partition('.')[0]}.py" if isinstance(value, str) else None
        plugin = module.read_text(errors="replace") if module and module.is_file() else ""
        quoted = set(re.findall(r"""["']([^"'\n]+)["']""", f"{text}\n{plugin}"))
        leads_back = str(old.root) in text or (name.endswith("_directory") and _is_outside(value))
        if not text or quoted & students or leads_back:
            by_hand.append(name)
            continue
        lines.append(f"c.{name} = {text}")
        if module and plugin:
            shutil.copyfile(module, root / module.name)
    settings = "".join(f"{line}\n" for line in lines)
    if old.adopted:
        settings = f"c = get_config()  # noqa: F821\n{settings}{scaffold.CALL_TO_CONFIGURE}"
    else:
        settings = generated_config(".") + settings
    (root / NBGRADER_CONFIG).write_text(settings, encoding="utf-8")
    return [f"Set these again in {NBGRADER_CONFIG}: {', '.join(by_hand)}."] if by_hand else []


def _is_outside(folder: object) -> bool:
    return str(folder).startswith(("/", "~", ".."))


def _as_literal(value: object) -> str:
    """Write a value as Python, or return "" if only the code that made it can."""
    with suppress(ValueError, SyntaxError):
        if ast.literal_eval(repr(value)) == value:
            return repr(value)
    return ""


def _rubric_files(book: Gradebook, assignment_id: str) -> Iterator[tuple[Path, str]]:
    """Write out the rubrics as the TAs have left them, each after its path in the course."""
    in_force = rubrics.read(book, assignment_id)
    if not any(each.items for each in in_force.values()):
        return
    marking = Marking(book.course, assignment_id)
    for question in marking.questions.values():
        if (rubric := in_force[question.item]).items:
            path = marking.rubric_file(question)
            if path.is_file():  # its author may have changed it since
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                rubric = rubrics.with_file(rubric, text, in_use=())
            yield path.relative_to(book.course.root), rubrics.as_text(rubric)


def _left_behind(old: Course, root: Path) -> list[str]:
    """Name what else lies at the top of the old course, apart from the folders that we manage."""
    managed = {old.work_dir.name, old.exchange.name, "gradebook.db", "__pycache__"}
    managed |= {old.layout.step_names.get(step, step) for step in _STEPS}
    names = sorted(path.name for path in old.root.glob("[!.]*"))
    return [name for name in names if name not in managed and not (root / name).exists()]
