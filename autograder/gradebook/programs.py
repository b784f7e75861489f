"""Runs nbgrader's own converter and exchange classes, with the course's settings.

nbgrader takes seconds to import, so each function here imports it only when it is called.
"""

import glob
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from traitlets.config import Config

from autograder.errors import UserError
from autograder.gradebook.workspace import gradebook_url, put_scripts_on_path
from autograder.settings.course import Course
from autograder.settings.nbgrader import as_nbgrader_runs, setting

log = logging.getLogger(__name__)

_HOOKS = ("pre_convert_hook", "post_convert_hook")
_MODULES_THAT_GLOB = (
    "nbgrader.apps.api",
    "nbgrader.converters.base",
    "nbgrader.exchange.default.collect",
    "nbgrader.exchange.default.list",
    "nbgrader.exchange.default.release_feedback",
)


class ExchangeStep(StrEnum):
    """A step of nbgrader's exchange, by the name of its setting in ExchangeFactory."""

    RELEASE_ASSIGNMENT = "release_assignment"
    COLLECT = "collect"
    RELEASE_FEEDBACK = "release_feedback"
    LIST = "list"
    FETCH_ASSIGNMENT = "fetch_assignment"
    SUBMIT = "submit"
    FETCH_FEEDBACK = "fetch_feedback"


def point_at_course(config: Config, course: Course) -> None:
    """Write into nbgrader's settings where the course's files, gradebook and exchange are."""
    config.CourseDirectory.root = str(course.work_dir)
    config.CourseDirectory.course_id = course.id
    config.CourseDirectory.db_url = gradebook_url(course)
    if not course.has_custom_exchange(ExchangeStep.LIST):  # a custom exchange may have no folder
        config.Exchange.root = str(course.exchange)


def generate_release(course: Course, assignment_id: str) -> None:
    """Turn a source folder that we wrote into the release, and record its cells.

    The course's settings for conversion, such as other delimiters, are about its own notebooks,
    and so are left out. Its hooks and permissions hold.
    """

    config = Config(CourseDirectory=deepcopy(course.nbgrader.get("CourseDirectory", Config())))
    for name in (*_HOOKS, "permissions"):
        if value := setting(course.nbgrader, "GenerateAssignment", name, None):
            config.GenerateAssignment[name] = value
    point_at_course(config, course)
    with as_nbgrader_runs(course.root):
        generator = _lesson_generator(**_options(config, assignment_id, "*"))
        _start(generator, f"nbgrader cannot generate {assignment_id}")


def _lesson_generator(**options: Any) -> Any:
    """Make nbgrader's converter from source to release, for the notebooks that we write."""
    from nbgrader.converters import GenerateAssignment
    from nbgrader.preprocessors import ClearSolutions

    class ClearSolutionRegions(ClearSolutions):  # type: ignore[misc]
        """Leaves an answer cell that is marked `as_written`, which nbgrader would blank whole."""

        def preprocess_cell(self, cell: Any, resources: Any, cell_index: int) -> Any:
            if cell.metadata.get("autograder", {}).get("as_written"):
                return cell, resources
            return super().preprocess_cell(cell, resources, cell_index)

    converter = GenerateAssignment(force=True, **options)
    converter.preprocessors = [
        ClearSolutionRegions if each is ClearSolutions else each for each in converter.preprocessors
    ]
    return converter


def record_stock_cells(course: Course, assignment_id: str) -> None:
    """Have nbgrader record a stock assignment's cells in the gradebook, and release nothing."""
    from nbgrader.converters import GenerateAssignment

    config = deepcopy(course.nbgrader)
    point_at_course(config, course)
    with tempfile.TemporaryDirectory() as scratch:

        class IntoScratch(GenerateAssignment):  # type: ignore[misc]
            def _format_dest(self, *ids: str, escape: bool = False) -> str:
                return f"{scratch}/{assignment_id}"

            def run_post_convert_hook(self) -> None:
                """There is no release for it to work on."""

        with as_nbgrader_runs(course.root):
            converter = IntoScratch(force=True, **_options(config, assignment_id, "*"))
            _start(converter, f"nbgrader cannot generate {assignment_id}")


def run_exchange(course: Course, step: ExchangeStep, assignment_id: str, **options: Any) -> Any:
    """Run one step of the course's exchange, and return what it returns."""
    return _start(exchange_program(course, step, assignment_id, **options), _failure_of(step))


def list_exchange(course: Course, assignment_id: str, *, inbound: bool) -> list[Any]:
    """List what is released, or what is handed in. No setting can make this remove anything."""
    options = {"inbound": inbound, "cached": False, "remove": False}
    return list(run_exchange(course, ExchangeStep.LIST, assignment_id, **options) or [])


def exchange_program(
    course: Course,
    step: ExchangeStep,
    assignment_id: str,
    *,
    login: str = "*",
    staging: Path | None = None,
    **settings: Any,
) -> Any:
    """Make the object that carries out one step of the course's exchange.

    With `staging`, the step reads and writes that folder in place of the course's own, laid out
    as STEP/LOGIN/ASSIGNMENT.
    """
    from nbgrader.auth import Authenticator
    from nbgrader.exchange import ExchangeFactory

    config = deepcopy(course.nbgrader)
    point_at_course(config, course)
    if staging:
        config.CourseDirectory.root = str(staging)
        for name in ("directory_structure", "submitted_directory", "feedback_directory"):
            config.CourseDirectory.pop(name, None)
    options = _options(config, assignment_id, login)
    try:
        with as_nbgrader_runs(course.root):
            step_class = getattr(ExchangeFactory(config=config), step)
            return step_class(authenticator=Authenticator(config=config), **options, **settings)
    except Exception as error:  # a plugin is other people's code
        raise UserError(f"{_failure_of(step)}: {error}") from error


def _failure_of(step: ExchangeStep) -> str:
    return f"The exchange failed to {step.replace('_', ' ')}"


def _options(config: Config, assignment_id: str, login: str) -> dict[str, Any]:
    """Return the arguments that each of nbgrader's converters and exchange classes takes."""
    from nbgrader.coursedir import CourseDirectory

    directory = CourseDirectory(config=config, assignment_id=assignment_id, student_id=login)
    return {"coursedir": directory, "config": config, "log": logging.Logger("nbgrader")}


class _Errors(logging.Handler):
    """Keeps the errors that a program logs, and passes all of its log on to --verbose."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("nbgrader: %s", record.getMessage())
        if record.levelno >= logging.ERROR:
            self.messages.append(record.getMessage())


def _start(program: Any, failure: str) -> Any:
    put_scripts_on_path()
    allow_any_folder_name()
    with logged_errors(program, failure):
        return program.start()


@contextmanager
def logged_errors(program: Any, failure: str) -> Iterator[None]:
    """Raise UserError if a program fails, or only logs an error: it then skipped something."""
    errors = _Errors()
    program.log.addHandler(errors)
    try:
        yield
    except Exception as error:
        cause = errors.messages[:2] or [str(error) or type(error).__name__]
        last_lines = dict.fromkeys(each.strip().splitlines()[-1] for each in cause if each.strip())
        raise UserError(f"{failure}: {'. '.join(last_lines)}") from error
    finally:
        program.log.removeHandler(errors)
    if errors.messages:
        raise UserError(f"{failure}: {'. '.join(each.rstrip('.') for each in errors.messages[:2])}")


def allow_any_folder_name() -> None:
    """Make nbgrader find its files in a folder with a name such as `ML [2027]`.

    It passes whole paths to `glob` unescaped, and has no setting for that. So the modules of it
    that are loaded get a `glob` that takes the existing part of a path literally.
    """
    for name in _MODULES_THAT_GLOB:
        if module := sys.modules.get(name):
            module.glob = SimpleNamespace(glob=_glob_below_existing_folder)  # type: ignore[attr-defined]


def _glob_below_existing_folder(pattern: str) -> list[str]:
    for folder in (Path(pattern), *Path(pattern).parents):
        literal = str(folder)
        if pattern.startswith(literal) and "*" not in folder.name and folder.is_dir():
            return glob.glob(glob.escape(literal) + pattern.removeprefix(literal))
    return glob.glob(pattern)
