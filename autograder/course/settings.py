"""A course's settings, read from course_config.py and nbgrader_config.py, and validated."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct
from traitlets.config import Config

from autograder.course.config_files import variables_in
from autograder.course.deadlines import Deadline, LatePolicy, read_due_date
from autograder.course.nbgrader_settings import (
    DEFAULT_EXCHANGE,
    NBGRADER_CONFIG,
    FolderLayout,
    machine_wide_folders,
    read_nbgrader_config,
)
from autograder.course.times import UnclearTime, find_zone, read_time
from autograder.errors import UserError

CONFIG_NAME = "course_config.py"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z"

T = TypeVar("T")


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """What one call, or one statement of a notebook, may use."""

    cpu_seconds: Annotated[float, Meta(gt=0, le=3600)] = 3
    wall_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10
    memory_mb: Annotated[int, Meta(ge=64, le=2**20)] = 1024


class _WrittenSettings(Struct, forbid_unknown_fields=True):
    """The variables of course_config.py, as they are written there."""

    course_id: Annotated[str, Meta(pattern=NAME_PATTERN)] | None = None
    format_version: Annotated[int, Meta(ge=1, le=1)] = 1
    from_nbgrader: bool = False
    timezone: str = "UTC"
    assignments: dict[str, Any] = {}
    late: LatePolicy = LatePolicy()
    limits: Limits = Limits()
    exchange: str | None = None
    work_dir: str | None = None


class _WrittenAssignment(Struct, forbid_unknown_fields=True):
    """One entry of the `assignments` setting."""

    due: Any = None
    extensions: dict[str, Any] = {}
    kernel: bool = False


@dataclass(frozen=True)
class Course:
    """A course's settings, and where its files are."""

    root: Path
    id: str
    timezone: ZoneInfo
    deadlines: dict[str, Deadline]  # those that course_config.py names
    late: LatePolicy
    limits: Limits
    exchange: Path
    work_dir: Path  # what nbgrader calls the course directory
    adopted: bool  # an existing nbgrader course, whose own settings and folders hold
    nbgrader: Config  # what the nbgrader_config.py files say
    layout: FolderLayout
    in_kernel: frozenset[str]  # stock assignments that run in a real kernel, unconfined

    @property
    def private_dir(self) -> Path:
        """The folder for our own files, which in an adopted course stay apart from nbgrader's."""
        return self.work_dir / ".autograder" if self.adopted else self.work_dir

    @property
    def db_url(self) -> str | None:
        """The gradebook's address, or None for gradebook.db in the work folder."""
        url = self.nbgrader.get("CourseDirectory", {}).get("db_url")
        if url and url.startswith("sqlite:///"):
            return f"sqlite:///{self.root / url.removeprefix('sqlite:///')}"
        return str(url) if url else None

    def assignment_ids(self) -> list[str]:
        """List the folders of assignments/, those named in the settings first."""
        # An adopted course may have a folder of that name for some other purpose.
        pattern = "assignments/*/lesson.md" if self.adopted else "assignments/*/"
        names = sorted(path.relative_to(self.root).parts[1] for path in self.root.glob(pattern))
        found = [name for name in names if re.match(NAME_PATTERN, name)]
        return [name for name in dict.fromkeys([*self.deadlines, *found]) if name in found]

    def stock_ids(self) -> list[str]:
        """List the assignments written for stock nbgrader, which live in its source folder."""
        return sorted(self.layout.sources(self.work_dir).keys() - set(self.assignment_ids()))

    def all_ids(self) -> list[str]:
        """List the assignments of both kinds."""
        return self.assignment_ids() + self.stock_ids()

    def require(self, assignment_id: str) -> None:
        """Stop with a list of the course's assignments, unless this is one of them."""
        known = self.all_ids()
        if assignment_id not in known:
            raise UserError(
                f"There is no assignment {assignment_id!r}. "
                f"This course has: {', '.join(known) or 'none'}."
            )

    def folder(self, step: str, student: str, assignment_id: str) -> Path:
        """Return a student's folder of "submitted", "autograded", "feedback" or "attempts"."""
        if step == "attempts":  # nbgrader keeps none
            return self.private_dir / step / student / assignment_id
        return self.layout.path(self.work_dir, step, student, assignment_id)

    def folders(self, step: str, assignment_id: str) -> dict[str, Path]:
        """Find the folders of one of nbgrader's steps that exist, by student."""
        return self.layout.by_student(self.work_dir, step, assignment_id)

    def source_folder(self, assignment_id: str) -> Path:
        """Return the folder from which nbgrader generates an assignment."""
        return self.folder("source", ".", assignment_id)

    def release_folder(self, assignment_id: str) -> Path:
        """Return the folder that students get."""
        return self.folder("release", ".", assignment_id)

    def read_time(self, text: str) -> datetime:
        """Read a time of submission, or raise UnclearTime."""
        exchange_zone = self.nbgrader.get("Exchange", {}).get("timezone")
        return read_time(text, self.timezone, find_zone(exchange_zone) if exchange_zone else None)

    def warnings(self) -> list[str]:
        """List settings that are valid, but probably not what was meant."""
        return [
            f"{CONFIG_NAME}: the extension of {student} for {assignment_id} ends before the due "
            "date, so it has no effect. Correct it or remove it."
            for assignment_id, deadline in self.deadlines.items()
            for student in deadline.early_extensions()
        ]

    def portable_settings(self) -> str:
        """Return a course_config.py that gives the same scores in any folder."""
        course_id = self.id if re.match(NAME_PATTERN, self.id) else "course"
        return f"course_id = {course_id!r}\nlimits = {msgspec.structs.asdict(self.limits)!r}\n"

    def make_work_dir(self) -> None:
        """Create the folder for our own files, closed to other users and ignored by git."""
        self.private_dir.mkdir(parents=True, exist_ok=True)
        self.private_dir.chmod(0o700)
        (self.private_dir / ".gitignore").write_text("*\n")


def find_course(start: Path | None = None) -> Course:
    """Load the course in `start`, or else the nearest one upward from the current folder."""
    candidates = [start] if start else [Path.cwd(), *Path.cwd().parents]
    for folder in candidates:
        if (folder / CONFIG_NAME).is_file() or is_nbgrader_course(folder):
            return load_course(folder)
    where = start or "this folder or any above it"
    raise UserError(
        f"There is no {CONFIG_NAME} or {NBGRADER_CONFIG} in {where}. "
        "Name a course with --course, or start one with `autograder init DIR`."
    )


def is_nbgrader_course(folder: Path) -> bool:
    """Tell whether a folder has nbgrader settings of its own, and not ones that we generated."""
    path = folder / NBGRADER_CONFIG
    return path.is_file() and b"autograder.integrations" not in path.read_bytes()


def load_course(root: Path) -> Course:
    """Read and validate the settings of the course in `root`."""
    root = root.resolve()
    if (root / CONFIG_NAME).is_file() or not is_nbgrader_course(root):
        written = _convert(variables_in(root / CONFIG_NAME), _WrittenSettings, "")
    else:
        written = _WrittenSettings(from_nbgrader=True)
    zone = find_zone(written.timezone)
    if zone is None:
        raise _invalid("timezone", f'{written.timezone!r} is no zone like "Europe/Paris"')

    find_places = _nbgraders_places if written.from_nbgrader else _our_places
    places = find_places(root, written)
    assignments = {
        name: _convert(entry, _WrittenAssignment, f"assignments[{name!r}]")
        for name, entry in written.assignments.items()
    }
    course = Course(
        root=root,
        id=places.course_id,
        timezone=zone,
        deadlines={name: _deadline(name, item, zone) for name, item in assignments.items()},
        late=written.late,
        limits=written.limits,
        exchange=places.exchange,
        work_dir=places.work_dir,
        adopted=written.from_nbgrader,
        nbgrader=places.nbgrader,
        layout=FolderLayout.of(places.nbgrader),
        in_kernel=frozenset(name for name, item in assignments.items() if item.kernel),
    )
    for name in course.deadlines.keys() - set(course.all_ids()):
        raise _invalid(f"assignments[{name!r}]", f"there is no folder assignments/{name}")
    for name in course.in_kernel & set(course.assignment_ids()):
        raise _invalid(f"assignments[{name!r}]", "`kernel` is for assignments of stock nbgrader")
    return course


@dataclass(frozen=True)
class _Places:
    """The settings that either file may give: the course's name, and where things are."""

    course_id: str
    exchange: Path
    work_dir: Path
    nbgrader: Config


def _our_places(root: Path, written: _WrittenSettings) -> _Places:
    """Take the places from course_config.py, as in a course that `init` started."""
    if written.course_id is None:
        raise _invalid("", "please set `course_id`")
    work_dir = _resolved(root, written.work_dir or "grading")
    own_config = read_nbgrader_config([work_dir, root], root)
    exchange_root = own_config.get("Exchange", {}).get("root", "exchange")
    exchange = _resolved(root, written.exchange or exchange_root)
    if any(path.is_relative_to(work_dir) for path in (root, exchange)):
        raise _invalid("work_dir", "it is private, so it may hold neither course nor exchange")
    config = read_nbgrader_config(machine_wide_folders(), root)
    config.merge(own_config)
    return _Places(written.course_id, exchange, work_dir, config)


def _nbgraders_places(root: Path, written: _WrittenSettings) -> _Places:
    """Take the places from nbgrader's settings, as in a course that existed before."""
    for name in ("course_id", "exchange", "work_dir"):
        if getattr(written, name) is not None:
            raise _invalid(name, f"with from_nbgrader = True, set this in {NBGRADER_CONFIG}")
    config = read_nbgrader_config([*machine_wide_folders(), root], root)
    directory, exchange = config.get("CourseDirectory", {}), config.get("Exchange", {})
    return _Places(
        course_id=directory.get("course_id", exchange.get("course_id", "")).strip(),
        exchange=_resolved(root, exchange.get("root", DEFAULT_EXCHANGE)),
        work_dir=_resolved(root, directory.get("root", ".")),
        nbgrader=config,
    )


def _resolved(root: Path, path: str) -> Path:
    return (root / Path(path).expanduser()).resolve()


def _deadline(name: str, written: _WrittenAssignment, zone: ZoneInfo) -> Deadline:
    """Read the dates in one entry of the `assignments` setting."""
    setting = f"assignments[{name!r}]"
    if written.due is None:
        if written.extensions:
            raise _invalid(setting, "extensions need a due date")
        return Deadline()

    def read(key: str, date: object) -> datetime:
        try:
            return read_due_date(date, zone)
        except UnclearTime as error:
            raise _invalid(f"{setting}{key}", str(error)) from None

    extensions = {
        student: read(f"['extensions'][{student!r}]", date)
        for student, date in written.extensions.items()
    }
    return Deadline(read("['due']", written.due), extensions)


def _convert(value: object, kind: type[T], setting: str) -> T:
    """Validate a setting against its type, and reword msgspec's complaint for an instructor."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        problem = problem.replace("Object contains unknown field", "there is no setting")
        problem = problem.replace("`object`", "`dict`")
        raise _invalid((setting + path).strip(".`"), problem) from None


def _invalid(setting: str, problem: str) -> UserError:
    where = f"{CONFIG_NAME}, {setting}" if setting else CONFIG_NAME
    return UserError(f"{where}: {problem}")
