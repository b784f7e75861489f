"""Reads a course's nbgrader_config.py files without importing nbgrader, which takes seconds."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import chdir
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from autograder.course.config_files import explained_errors

NBGRADER_CONFIG = "nbgrader_config.py"
DEFAULT_EXCHANGE = "/usr/local/share/nbgrader/exchange"  # nbgrader's own default

_STEPS = ("source", "release", "submitted", "autograded", "feedback")
_DEFAULT_STRUCTURE = "{nbgrader_step}/{student_id}/{assignment_id}"
_ANY = "\x01"  # stands for a student or an assignment while a path is turned into a pattern
_being_read = ContextVar("being_read", default=False)


def is_being_read() -> bool:
    """Tell whether we, and not nbgrader, are running an nbgrader_config.py just now.

    Such a file may call our `configure`, which must then not load the course a second time.
    """
    return _being_read.get()


def machine_wide_folders() -> list[Path]:
    """List the folders where nbgrader looks for settings of all courses, the weakest first."""
    from jupyter_core.paths import jupyter_config_path

    return [Path(folder) for folder in reversed(jupyter_config_path())]


def read_nbgrader_config(folders: Iterable[Path], root: Path) -> Config:
    """Run the nbgrader_config.py of each folder that has one, from the course's `root`.

    A later file overrides an earlier one.
    """
    config = Config()
    for path in (folder / NBGRADER_CONFIG for folder in folders):
        if not os.path.isfile(path):
            continue
        token = _being_read.set(True)
        try:
            with chdir(root), explained_errors(path, str(path)):
                config.merge(PyFileConfigLoader(str(path)).load_config())
        finally:
            _being_read.reset(token)
    return config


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
