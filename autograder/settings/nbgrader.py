"""Reads nbgrader's files of settings, in its order and with its loaders, for every command anew."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any

from jupyter_core.paths import jupyter_config_path
from traitlets.config import Config
from traitlets.config.loader import JSONFileConfigLoader, LazyConfigValue, PyFileConfigLoader

from autograder.errors import UserError
from autograder.settings.files import explained_errors
from autograder.settings.nbgrader_names import Reading, flattened, readings_of
from autograder.settings.nbgrader_traits import HONOURED, REFUSED, is_supported, listed_name

_ONE_AT_A_TIME = RLock()  # the threads of `serve` share one working folder
NBGRADER_CONFIG = "nbgrader_config.py"
DEFAULT_EXCHANGE = "/usr/local/share/nbgrader/exchange"  # nbgrader's own default

_STEPS = ("source", "release", "submitted", "autograded", "feedback")
_DEFAULT_STRUCTURE = "{nbgrader_step}/{student_id}/{assignment_id}"
_ANY = "\x01"  # stands for a student or an assignment while a path is turned into a pattern
_TYPES: dict[str, tuple[Any, str]] = {
    "Unicode": (str | os.PathLike, "a string"),
    "Bool": (int, "True or False"),
    "Int": (int | float, "a number"),
    "List": (list | tuple | set, "a list"),
    "Dict": (dict, "a dict"),
}
_being_read = ContextVar("being_read", default=False)


def is_being_read() -> bool:
    """Tell whether we, and not nbgrader, are running an nbgrader_config.py just now.

    Such a file may call our `configure`, which must then not load the course a second time.
    """
    return _being_read.get()


@dataclass(frozen=True)
class NbgraderSettings:
    """What nbgrader's files of settings say."""

    config: Config  # as written, and with each honoured setting also under its listed name
    refused: dict[str, str | None]  # the listed name of each that we cannot follow, by its written
    unknown: list[str]  # written names that nbgrader itself warns of, and ignores

    @classmethod
    def of(cls, files: list[Config]) -> "NbgraderSettings":
        """Combine the settings of several files, the weakest first, as nbgrader does."""
        config = Config()
        for each in files:
            config.merge(deepcopy(each))
        values = flattened(config)
        readings = readings_of([list(flattened(each)) for each in files])
        honoured: dict[str, str] = {}
        refused = {}
        for reading in readings:
            if not reading.kind:
                continue
            name, written = listed_name(reading.classes, reading.trait), reading.written
            if not is_supported(name, _applied(values[written], REFUSED.get(name or "", []))):
                refused[written] = name
            elif name in HONOURED:
                _require_its_type(reading, values[written])
                if values[honoured.setdefault(name, written)] != values[written]:
                    raise UserError(
                        f"nbgrader's settings give {honoured[name]} and {written} different "
                        f"values. Every step must agree on this, so set {name} alone."
                    )
        for name, written in honoured.items():
            section, trait = name.split(".")
            config[section][trait] = values[written]
        used = {each.written for each in readings if each.kind}
        # A plugin may give the exchange, or the export, settings of its own.
        unknown = {
            each.written
            for each in readings
            if each.written not in used
            and not {"Exchange", "BasePlugin"}.intersection(each.classes)
        }
        return cls(config, refused, sorted(unknown))


def _require_its_type(reading: Reading, value: Any) -> None:
    types, description = _TYPES.get(reading.kind, (object, ""))
    if reading.trait == "code_stub" or (value is None and reading.trait == "timeout"):
        return  # nbgrader takes a string for the one, and None for the other
    if not isinstance(value, types | LazyConfigValue):
        raise UserError(f"nbgrader's setting {reading.written} is {value!r}, not {description}.")


def setting(config: Config, section: str, name: str, default: Any) -> Any:
    """Return one of nbgrader's honoured settings, by its listed name."""
    return _applied(config.get(section, {}).get(name, default), default)


def _applied(value: Any, default: Any) -> Any:
    """`c.A.b.append(x)` leaves a change, which is yet to be applied to the default."""
    return deepcopy(value).get_value(default) if isinstance(value, LazyConfigValue) else value


def machine_wide_files(root: Path) -> list[Config]:
    """Read the settings that nbgrader finds for all courses, the weakest first."""
    folders = [Path(folder) for folder in reversed(jupyter_config_path())]
    return [_read(folders, name, root) for name in ("jupyter_config", "nbgrader_config")]


def config_in(folder: Path, root: Path) -> Config:
    """Read the settings that one folder of a course has."""
    return _read([folder], "nbgrader_config", root)


def _read(folders: list[Path], name: str, root: Path) -> Config:
    """Load each folder's .py and then its .json, from the course's `root`. The last one wins."""
    config = Config()
    for folder in folders:
        for suffix, loader in ((".py", PyFileConfigLoader), (".json", JSONFileConfigLoader)):
            path = folder / f"{name}{suffix}"
            if not os.path.isfile(path):
                continue
            token = _being_read.set(True)
            try:
                with as_nbgrader_runs(root), explained_errors(path, str(path)):
                    config.merge(loader(str(path)).load_config())
            finally:
                _being_read.reset(token)
    return config


@contextmanager
def as_nbgrader_runs(root: Path) -> Iterator[None]:
    """Work in the course's folder, and find its modules, as nbgrader's commands do."""
    sys.path.append(str(root))
    try:
        with _ONE_AT_A_TIME, chdir(root):
            yield
    finally:
        sys.path.remove(str(root))


@dataclass(frozen=True)
class FolderLayout:
    """Where nbgrader keeps the files of each step, below the work folder."""

    structure: str = _DEFAULT_STRUCTURE
    step_names: dict[str, str] = field(default_factory=dict)  # those that the course has renamed

    @classmethod
    def of(cls, config: Config) -> "FolderLayout":
        """Take the layout from nbgrader's CourseDirectory settings."""
        settings = config.get("CourseDirectory", {})
        renamed = {
            step: str(name) for step in _STEPS if (name := settings.get(f"{step}_directory"))
        }
        return cls(settings.get("directory_structure", _DEFAULT_STRUCTURE), renamed)

    def path(self, work_dir: Path, step: str, student: str, assignment_id: str) -> Path:
        """Return one folder. Sources and releases belong to the student "."."""
        step_name = self.step_names.get(step, step)
        return work_dir / self.structure.format(
            nbgrader_step=step_name, student_id=student, assignment_id=assignment_id
        )

    def by_student(self, work_dir: Path, step: str, assignment_id: str) -> dict[str, Path]:
        """Find each student's folder of one step and assignment."""
        return _folders_like(self.path(work_dir, step, _ANY, assignment_id))

    def sources(self, work_dir: Path) -> dict[str, Path]:
        """Find each assignment's source folder."""
        return _folders_like(self.path(work_dir, "source", ".", _ANY))


def _folders_like(template: Path) -> dict[str, Path]:
    """Find the folders that fit a path with a gap in it, by the name that fills the gap."""
    pattern = glob.escape(str(template)).replace(_ANY, "*") + os.sep
    gap = re.compile("([^/]+)".join(map(re.escape, template.as_posix().split(_ANY))))
    folders = (Path(found) for found in sorted(glob.glob(pattern)))
    return {found[1]: each for each in folders if (found := gap.fullmatch(each.as_posix()))}
