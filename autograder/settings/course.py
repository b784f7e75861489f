"""A course's settings, read from course_config.py and nbgrader_config.py, and validated."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct
from traitlets.config import Config

from autograder.errors import UserError
from autograder.settings.doubts import problem_with
from autograder.settings.files import SettingsFile, variables_in
from autograder.settings.nbgrader import (
    DEFAULT_EXCHANGE,
    NBGRADER_CONFIG,
    FolderLayout,
    NbgraderSettings,
    config_in,
    machine_wide_files,
    setting,
)
from autograder.settings.nbgrader_traits import REFUSED_WITH_CHECKS_TOO
from autograder.settings.syllabus import Rules, Syllabus, WrittenSyllabus, read_syllabus
from autograder.settings.times import find_zone, read_time

CONFIG_NAME = "course_config.py"
SOURCE_NOTEBOOKS = ("source.ipynb", "source.md")  # in reference/<id>/: a whole assignment
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z"

_UTC = ZoneInfo("UTC")


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """What one call, or one statement of a notebook, may use."""

    cpu_seconds: Annotated[float, Meta(gt=0, le=3600)] = 3
    wall_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10
    memory_mb: Annotated[int, Meta(ge=64, le=2**20)] = 1024
    scratch_mb: Annotated[int, Meta(ge=1, le=2**20)] = 256  # for all of a submission's files
    scratch_files: Annotated[int, Meta(ge=100, le=10**6)] = 10_000  # folders count too


class _WrittenSettings(WrittenSyllabus):
    """The variables of course_config.py, as they are written there."""

    course_id: Annotated[str, Meta(pattern=NAME_PATTERN)] | None = None
    format_version: Annotated[int, Meta(ge=1, le=1)] = 1
    from_nbgrader: bool = False
    timezone: str | None = None
    limits: Limits = Limits()
    exchange: str | None = None
    work_dir: str | None = None
    settle: dict[str, str] = msgspec.field(default_factory=dict)


class Conventions(Struct, frozen=True):
    """What the settings and the gradebook do differently for one kind of assignment.

    `Course` gives them and not `Assignment`, since grades are still read when the source is gone.
    """

    release_command: str
    points_prefix: str  # before an answer's name, for the cell that holds its points
    has_exact_deadline: bool  # it ends on the second, and not with its minute
    always_follows_late_policy: bool  # or else only with a due date in course_config.py
    allows_stock_grading: bool  # `nbgrader autograde` can grade it without us, and may have


LESSON_CONVENTIONS = Conventions(
    release_command="autograder release",
    points_prefix="check-",
    has_exact_deadline=False,
    always_follows_late_policy=True,
    allows_stock_grading=False,
)
STOCK_CONVENTIONS = Conventions(
    release_command="nbgrader release_assignment",
    points_prefix="",
    has_exact_deadline=True,
    always_follows_late_policy=False,
    allows_stock_grading=True,
)


@dataclass(frozen=True)
class Course:
    """A course's settings, and where its files are."""

    root: Path
    id: str
    timezone: ZoneInfo
    syllabus: Syllabus
    limits: Limits
    exchange: Path
    work_dir: Path  # what nbgrader calls the course directory
    adopted: bool  # an existing nbgrader course, whose own settings and folders hold
    nbgrader_settings: NbgraderSettings
    layout: FolderLayout
    settle: dict[str, str]  # the choice for each kind of doubt that is not to wait for a person

    def rules(self, assignment_id: str) -> Rules:
        """Return what the syllabus says of an assignment."""
        return self.syllabus.rules(assignment_id)

    @property
    def settings_file(self) -> SettingsFile:
        return SettingsFile(self.root / CONFIG_NAME)

    @property
    def nbgrader(self) -> Config:
        """nbgrader's settings. Each that we honour is there under its listed name."""
        return self.nbgrader_settings.config

    @property
    def is_group_shared(self) -> bool:
        """Whether several instructors work in the course, as members of one Unix group."""
        return bool(setting(self.nbgrader, "CourseDirectory", "groupshared", False))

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

    def lesson_ids(self) -> list[str]:
        """List the assignments that are written for us, those named in the settings first."""
        # An adopted course may have a folder of that name for some other purpose.
        pattern = "assignments/*/lesson.md" if self.adopted else "assignments/*/"
        patterns = [pattern, *(f"reference/*/{name}" for name in SOURCE_NOTEBOOKS)]
        paths = (path for each in patterns for path in self.root.glob(each))
        names = sorted({path.relative_to(self.root).parts[1] for path in paths})
        found = [name for name in names if re.match(NAME_PATTERN, name)]
        in_order = dict.fromkeys([*self.syllabus.assignments, *found])
        return [name for name in in_order if name in found]

    def stock_ids(self) -> list[str]:
        """List the assignments written for stock nbgrader, which live in its source folder."""
        return sorted(self.layout.sources(self.work_dir).keys() - set(self.lesson_ids()))

    def conventions(self, assignment_id: str) -> Conventions:
        """Return an assignment's conventions. One that only the gradebook knows has nbgrader's."""
        return LESSON_CONVENTIONS if assignment_id in self.lesson_ids() else STOCK_CONVENTIONS

    def follows_late_policy(self, assignment_id: str) -> bool:
        """Tell whether the setting `late` applies to an assignment."""
        rules = self.rules(assignment_id)
        is_ours = rules.has_own_late or rules.deadline.due is not None
        return is_ours or self.conventions(assignment_id).always_follows_late_policy

    def all_ids(self) -> list[str]:
        """List the assignments of both kinds."""
        return self.lesson_ids() + self.stock_ids()

    def require(self, assignment_id: str) -> None:
        """Stop with a list of the course's assignments, unless this is one of them."""
        known = self.all_ids()
        if assignment_id not in known:
            raise UserError(
                f"There is no assignment {assignment_id!r}. "
                f"This course has: {', '.join(known) or 'none'}."
            )

    def require_supported(self, assignment_id: str) -> None:
        """Stop at settings of nbgrader that bear on an assignment, and that we cannot follow."""
        is_stock = self.conventions(assignment_id).allows_stock_grading
        names = [
            written
            for written, name in self.nbgrader_settings.refused.items()
            if is_stock or name is None or name in REFUSED_WITH_CHECKS_TOO
        ]
        if not names:
            return
        way_on = (
            f", or use `nbgrader autograde {assignment_id}`, with the call of autograder's "
            f"`configure` removed from {NBGRADER_CONFIG} if it is there"
        )
        raise UserError(
            f"nbgrader's settings change {', '.join(sorted(names))}, and we cannot follow that. "
            f"Take it out of the settings{way_on if is_stock else ''}."
        )

    def excludes(self, student: str) -> str:
        """Return the setting of nbgrader that keeps a student from being graded, or ""."""
        excluded = setting(self.nbgrader, "CourseDirectory", "student_id_exclude", "")
        if student in excluded.split(","):
            return "CourseDirectory.student_id_exclude"
        pattern = setting(self.nbgrader, "CourseDirectory", "student_id", "*").strip() or "*"
        return "" if fnmatchcase(student, pattern) else "CourseDirectory.student_id"

    def left_out(self, students: Iterable[str], roster: Container[str]) -> dict[str, str]:
        """Find whose work nbgrader's settings keep from being graded, and say which setting."""
        adds_students = setting(self.nbgrader, "Autograde", "create_student", True)
        notes = {}
        for student in students:
            is_refused = not adds_students and student not in roster
            if name := self.excludes(student) or ("Autograde.create_student" if is_refused else ""):
                notes[student] = f"{student} is left out, by nbgrader's setting {name}."
        return notes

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
        """Read a time that a person or an LMS wrote, or raise UnclearTime."""
        return read_time(text, self.timezone, self._exchange_zone)

    def read_exchange_time(self, text: str) -> datetime:
        """Read a time that the exchange wrote, or raise UnclearTime.

        Where it names no zone, nbgrader's own exchange means Exchange.timezone. Others, such as
        ngshare, mean UTC, since that is how nbgrader reads it.
        """
        own_zone = None if self.has_custom_exchange("collect") else self._exchange_zone
        return read_time(text, self.timezone, self._exchange_zone, default=own_zone or _UTC)

    def read_timestamp(self, text: str) -> datetime:
        """Read a timestamp.txt. Where nbgrader or a plugin may have written it, no zone is UTC."""
        is_nbgraders = self.adopted or self.has_custom_exchange("collect")
        return read_time(
            text, self.timezone, self._exchange_zone, default=_UTC if is_nbgraders else None
        )

    @property
    def _exchange_zone(self) -> ZoneInfo | None:
        name = self.nbgrader.get("Exchange", {}).get("timezone")
        return find_zone(name) if name else None

    def has_custom_exchange(self, step: str) -> bool:
        """Tell whether the course names a class of its own for a step, as it does for ngshare."""
        chosen = self.nbgrader.get("ExchangeFactory", {}).get(step)
        if chosen is None:
            return False
        name = chosen if isinstance(chosen, str) else chosen.__module__
        return not name.startswith("nbgrader.exchange.")

    def warnings(self) -> list[str]:
        """List settings that are valid, but probably not what was meant."""
        unknown = self.nbgrader_settings.unknown
        return [f"nbgrader has no setting {name}, so it is ignored." for name in unknown] + [
            f"{CONFIG_NAME}: the extension of {student} for {assignment_id} ends before the due "
            "date, so it has no effect. Correct it or remove it."
            for assignment_id, rules in self.syllabus.assignments.items()
            for student in rules.deadline.early_extensions()
        ]

    def portable_settings(self, assignment_id: str) -> str:
        """Return a course_config.py that gives an assignment the same scores in any folder."""
        course_id = self.id if re.match(NAME_PATTERN, self.id) else "course"
        text = f"course_id = {course_id!r}\nlimits = {msgspec.structs.asdict(self.limits)!r}\n"
        if own := self.rules(assignment_id).own_limits:
            text += f"assignments = { {assignment_id: {'limits': own}}!r}\n"
        return text + (f"settle = {self.settle!r}\n" if self.settle else "")

    def make_work_dir(self) -> None:
        """Create the folder for our own files, closed to other users and ignored by git."""
        self.private_dir.mkdir(parents=True, exist_ok=True)
        mode = 0o2770 if self.is_group_shared else 0o700
        if self.private_dir.stat().st_mode & 0o777 != mode & 0o777:  # only its owner may change it
            self.private_dir.chmod(mode)
        with (self.private_dir / ".gitignore").open("a") as ignores:  # "w" could leave it empty
            if not ignores.tell():
                ignores.write("*\n")


def find_course(start: Path | None = None) -> Course:
    """Load the course in `start`, or else the nearest one upward from the current folder."""
    candidates = [start] if start else [Path.cwd(), *Path.cwd().parents]
    for folder in candidates:
        if (folder / CONFIG_NAME).is_file() or is_nbgrader_course(folder):
            return load_course(folder)
    where = start or "this folder or any above it"
    raise UserError(
        f"There is no {CONFIG_NAME}, {NBGRADER_CONFIG} or source/ with notebooks in {where}. "
        "Name a course with --course, or start one with `autograder init DIR`."
    )


def is_nbgrader_course(folder: Path) -> bool:
    """Tell whether a folder has nbgrader's own settings or sources, and is not our work folder."""
    path = folder / NBGRADER_CONFIG
    if path.is_file():
        return b"autograder.integrations" not in path.read_bytes()
    has_sources = any(folder.glob("source/*/*.ipynb"))
    is_part_of_a_course = (folder.parent / CONFIG_NAME).is_file()
    return path.with_suffix(".json").is_file() or (has_sources and not is_part_of_a_course)


def load_course(root: Path) -> Course:
    """Read and validate the settings of the course in `root`."""
    root = root.resolve()
    file = SettingsFile(root / CONFIG_NAME)
    if file.path.is_file() or not is_nbgrader_course(root):
        variables = variables_in(file.path)
        if "course_id" not in variables and any(root.glob("source/*/*.ipynb")):
            variables.setdefault("from_nbgrader", True)
        written = file.convert(variables, _WrittenSettings)
    else:
        written = _WrittenSettings(from_nbgrader=True)
    find_places = _nbgraders_places if written.from_nbgrader else _our_places
    places = find_places(file, written)
    zone = _zone_of(file, written, places)
    course = Course(
        root=root,
        id=places.course_id,
        timezone=zone,
        syllabus=read_syllabus(file, written, zone),
        limits=written.limits,
        exchange=places.exchange,
        work_dir=places.work_dir,
        adopted=written.from_nbgrader,
        settle=written.settle,
        nbgrader_settings=places.nbgrader,
        layout=FolderLayout.of(places.nbgrader.config),
    )
    for name, rules in course.syllabus.assignments.items():
        if name not in course.all_ids():
            raise file.error(f"there is no folder assignments/{name}", "assignments", name)
        file.convert(rules.own_limits, Limits, "assignments", name, "limits")
        if rules.in_kernel and name in course.lesson_ids():
            raise file.error("`kernel` is for assignments of stock nbgrader", "assignments", name)
    for kind, choice in course.settle.items():
        if problem := problem_with(kind, choice):
            raise file.error(problem, "settle", kind)
    return course


@dataclass(frozen=True)
class _Places:
    """The settings that either file may give: the course's name, and where things are."""

    course_id: str
    exchange: Path
    work_dir: Path
    nbgrader: NbgraderSettings


def _zone_of(file: SettingsFile, written: _WrittenSettings, places: _Places) -> ZoneInfo:
    """Return the course's time zone. A course that began as nbgrader's may name it only there."""
    inherited = places.nbgrader.config.get("Exchange", {}).get("timezone")
    if written.timezone is None and written.from_nbgrader and inherited not in (None, "UTC"):
        if any(isinstance(each, dict) and "due" in each for each in written.assignments.values()):
            raise file.error(f"say if your due dates are in 'UTC' or in {inherited!r}", "timezone")
        return find_zone(inherited) or _UTC
    zone = find_zone("UTC" if written.timezone is None else written.timezone)
    if zone is None:
        raise file.error(f'{written.timezone!r} is no zone like "Europe/Paris"', "timezone")
    return zone


def _our_places(file: SettingsFile, written: _WrittenSettings) -> _Places:
    """Take the places from course_config.py, as in a course that `init` started."""
    if written.course_id is None:
        raise file.error(
            "please set `course_id`, or `from_nbgrader = True` in a course of nbgrader"
        )
    root = file.path.parent
    work_dir = _resolved(root, written.work_dir or "grading")
    own_files = [config_in(work_dir, root), config_in(root, root)]
    own = NbgraderSettings.of(own_files).config
    exchange = _resolved(root, written.exchange or setting(own, "Exchange", "root", "exchange"))
    if any(path.is_relative_to(work_dir) for path in (root, exchange)):
        raise file.error("it is private, so it may hold neither course nor exchange", "work_dir")
    for ours, value, section, name in (
        ("course_id", written.course_id, "CourseDirectory", "course_id"),
        ("work_dir", work_dir, "CourseDirectory", "root"),
        ("exchange", exchange, "Exchange", "root"),
    ):
        theirs = setting(own, section, name, value)
        if value != (_resolved(root, theirs) if isinstance(value, Path) else theirs):
            raise file.error(f"{section}.{name} in {NBGRADER_CONFIG} differs. Keep only one", ours)
    settings = NbgraderSettings.of([*machine_wide_files(root), *own_files])
    return _Places(written.course_id, exchange, work_dir, settings)


def _nbgraders_places(file: SettingsFile, written: _WrittenSettings) -> _Places:
    """Take the places from nbgrader's settings, as in a course that existed before."""
    for name in ("course_id", "exchange", "work_dir"):
        if getattr(written, name) is not None:
            raise file.error(f"with from_nbgrader = True, set this in {NBGRADER_CONFIG}", name)
    root = file.path.parent
    files = [*machine_wide_files(root), config_in(root, root)]
    settings = NbgraderSettings.of(files)
    work_dir = _resolved(root, setting(settings.config, "CourseDirectory", "root", "."))
    if work_dir != root:  # nbgrader reads that folder's settings last
        settings = NbgraderSettings.of([*files, config_in(work_dir, root)])
    return _Places(
        course_id=setting(settings.config, "CourseDirectory", "course_id", "").strip(),
        exchange=_resolved(root, setting(settings.config, "Exchange", "root", DEFAULT_EXCHANGE)),
        work_dir=work_dir,
        nbgrader=settings,
    )


def _resolved(root: Path, path: str) -> Path:
    return (root / Path(path).expanduser()).resolve()
