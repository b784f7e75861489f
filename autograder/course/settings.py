"""course_config.py, read and validated."""

import re
import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from autograder.course.deadlines import Deadline, LatePolicy, read_due_date
from autograder.errors import UserError

CONFIG_NAME = "course_config.py"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z"
T = TypeVar("T")


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """What one check, or one statement of a notebook, may use."""

    cpu_seconds: Annotated[float, Meta(gt=0, le=3600)] = 3
    wall_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10
    memory_mb: Annotated[int, Meta(ge=64, le=2**20)] = 1024


class _Written(Struct, forbid_unknown_fields=True):
    course_id: Annotated[str, Meta(pattern=NAME_PATTERN)]
    format_version: Annotated[int, Meta(ge=1, le=1)] = 1
    timezone: str = "UTC"
    assignments: dict[str, Any] = {}
    late: LatePolicy = LatePolicy()
    limits: Limits = Limits()
    exchange: str = "exchange"
    work_dir: str = "grading"


class _WrittenDeadline(Struct, forbid_unknown_fields=True):
    due: Any = None
    extensions: dict[str, Any] = {}


@dataclass(frozen=True)
class Course:
    root: Path
    id: str
    timezone: ZoneInfo
    deadlines: dict[str, Deadline]
    late: LatePolicy
    limits: Limits
    exchange: Path
    work_dir: Path

    def assignment_ids(self) -> list[str]:
        """The folders of assignments/, those named in the settings first."""
        folders = sorted(path.name for path in self.root.glob("assignments/*/"))
        found = [name for name in folders if re.match(NAME_PATTERN, name)]
        return [name for name in dict.fromkeys([*self.deadlines, *found]) if name in found]

    def stock_ids(self) -> list[str]:
        """Assignments written for stock nbgrader, which live in its source/ folder alone."""
        sources = {path.name for path in self.work_dir.glob("source/*/")}
        return sorted(sources - set(self.assignment_ids()))

    def require(self, assignment_id: str) -> None:
        known = self.assignment_ids() + self.stock_ids()
        if assignment_id not in known:
            raise UserError(
                f"There is no assignment {assignment_id!r}. "
                f"This course has: {', '.join(known) or 'none'}."
            )

    def folder(self, step: str, student: str, assignment_id: str) -> Path:
        """A student's folder under nbgrader's submitted/, autograded/ or feedback/."""
        return self.work_dir / step / student / assignment_id

    def portable_settings(self) -> str:
        """A course_config.py that gives the same scores in any folder."""
        return f"course_id = {self.id!r}\nlimits = {msgspec.structs.asdict(self.limits)!r}\n"

    def make_work_dir(self) -> None:
        self.work_dir.mkdir(parents=True, exist_ok=True)
        self.work_dir.chmod(0o700)
        (self.work_dir / ".gitignore").write_text("*\n")


def find_course(start: Path | None = None) -> Course:
    """The course in `start`, or else the nearest one upward from the current folder."""
    candidates = [start] if start else [Path.cwd(), *Path.cwd().parents]
    for folder in candidates:
        if (folder / CONFIG_NAME).is_file():
            return load_course(folder)
    where = start or "this folder or any above it"
    raise UserError(
        f"There is no {CONFIG_NAME} in {where}. "
        "Name a course with --course, or start one with `autograder init DIR`."
    )


def load_course(root: Path) -> Course:
    root = root.resolve()
    written = _convert(_variables(root / CONFIG_NAME), _Written, "")
    try:
        zone = ZoneInfo(written.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise _invalid("timezone", f'{written.timezone!r} is no zone like "Europe/Paris"') from None
    course = Course(
        root=root,
        id=written.course_id,
        timezone=zone,
        deadlines={name: _deadline(name, item, zone) for name, item in written.assignments.items()},
        late=written.late,
        limits=written.limits,
        exchange=(root / Path(written.exchange).expanduser()).resolve(),
        work_dir=(root / Path(written.work_dir).expanduser()).resolve(),
    )
    if any(path.is_relative_to(course.work_dir) for path in (root, course.exchange)):
        raise _invalid("work_dir", "it is private, so it may hold neither course nor exchange")
    for name in course.deadlines.keys() - {*course.assignment_ids(), *course.stock_ids()}:
        raise _invalid(f"assignments[{name!r}]", f"there is no folder assignments/{name}")
    return course


def _variables(path: Path) -> dict[str, Any]:
    try:
        variables = runpy.run_path(str(path))
    except SyntaxError as error:
        raise _invalid(
            f"line {error.lineno or 1}", f"{error.msg}: {error.text or ''}".strip()
        ) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in frames if each.filename == str(path)), frames[-1])
        raise _invalid(f"line {frame.lineno}", f"{error}: {frame.line}") from None
    return {
        name: str(value) if isinstance(value, Path | ZoneInfo) else value
        for name, value in variables.items()
        if not (name.startswith("_") or isinstance(value, ModuleType) or callable(value))
    }


def _deadline(name: str, entry: object, zone: ZoneInfo) -> Deadline:
    setting = f"assignments[{name!r}]"
    written = _convert(entry, _WrittenDeadline, setting)
    if written.due is None:
        if written.extensions:
            raise _invalid(setting, "extensions need a due date")
        return Deadline()

    def read(key: str, date: object) -> Any:
        try:
            return read_due_date(date, zone)
        except ValueError as error:
            raise _invalid(f"{setting}{key}", str(error)) from None

    extensions = {
        student: read(f"['extensions'][{student!r}]", date)
        for student, date in written.extensions.items()
    }
    return Deadline(read("['due']", written.due), extensions)


def _convert(value: object, kind: type[T], setting: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        problem = problem.replace("Object contains unknown field", "there is no setting")
        problem = problem.replace("Object missing required field", "please set")
        raise _invalid(
            (setting + path).strip(".`"), problem.replace("`object`", "`dict`")
        ) from None


def _invalid(setting: str, problem: str) -> UserError:
    return UserError(f"{CONFIG_NAME}{', ' if setting else ''}{setting}: {problem}")
