"""Leads nbgrader's programs to our workflow, when nbgrader_config.py calls `configure`.

The exchange and the export have settings that name a class, and we use those. The converters have
none, and a configured preprocessor would come too late: by then nbgrader has skipped a renamed
notebook and stopped at a copied cell. So their `start` methods are wrapped.
"""

import logging
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from traitlets.config import Config

from autograder.errors import UserError
from autograder.gradebook.programs import allow_any_folder_name, point_at_course
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.integrations.nbgrader import plugins, steps
from autograder.settings.course import Course, load_course
from autograder.settings.nbgrader_traits import by_name

log = logging.getLogger(__name__)


class _OurExchangeSteps(Config):
    """ExchangeFactory's settings, in which a later line cannot replace one of our classes.

    A course that names its own exchange after calling `configure` still gets it: our classes call
    the workflow, which reads the course's settings for itself.
    """

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, plugins.EXCHANGE_STEPS.get(key, value))

    def merge(self, other: Any) -> None:
        """Take in a later file, such as nbgrader_config.json."""
        for key, value in other.items():
            self[key] = value


def take_over(config: Config, course_root: Path) -> None:
    """Point nbgrader's settings at a course, and have each step of it go through our workflow."""
    try:
        course = load_course(course_root)
    except UserError as error:
        # After an ordinary exception, nbgrader would go on with its defaults, unconfined.
        if not _is_in_a_server():
            raise SystemExit(f"Error: {error}") from None
        # A server reads its settings at each request, and must outlive a typing error in them.
        # Each button loads the course again, and shows the error.
        log.error("%s", error)
    else:
        if not course.adopted:  # nbgrader may be running in a folder whose file says nothing else
            config.merge(course.nbgrader)
        point_at_course(config, course)
    config.Autograder.course = str(course_root.resolve())
    if by_name(config.ExportApp.get("plugin_class")) in (None, "CsvExportPlugin"):
        config.ExportApp.plugin_class = plugins.EXPORT
    others = config.get("ExchangeFactory", {})
    config["ExchangeFactory"] = _OurExchangeSteps({**others, **plugins.EXCHANGE_STEPS})
    wrap_nbgrader()


def _is_in_a_server() -> bool:
    server = sys.modules.get("jupyter_server.serverapp")
    return bool(server and server.ServerApp.initialized())


def wrap_nbgrader() -> None:
    """Wrap what nbgrader has no setting for. Programs of other courses run on as they did."""
    put_scripts_on_path()
    allow_any_folder_name()
    wrapped: dict[Any, steps.Step] = {
        GenerateAssignment: steps.generate,
        Autograde: steps.autograde,
        GenerateFeedback: steps.write_feedback,
    }
    for converter, step in wrapped.items():
        if getattr(converter.start, "__module__", "") != __name__:
            converter.start = _with_our_step(converter.start, step)
    if "nbgrader.server_extensions.formgrader" in sys.modules:
        from autograder.integrations.nbgrader.lists import wrap_formgrader

        wrap_formgrader()


def _with_our_step(stock_start: Callable[[Any], None], step: steps.Step) -> Callable[[Any], None]:
    """Make a `start` method that runs `step`, and leaves to nbgrader what that does not do."""

    def start(converter: Any) -> None:
        if not steps.is_taken_over(converter):
            stock_start(converter)
            return
        directory = converter.coursedir
        pattern = directory.assignment_id
        try:
            with steps.course_of(converter, NbGraderException) as course:
                for assignment_id in _matching(course, pattern, step):
                    directory.assignment_id = assignment_id
                    if not step(converter, course, assignment_id):
                        stock_start(converter)
        finally:
            directory.assignment_id = pattern

    return start


def _matching(course: Course, pattern: str, step: steps.Step) -> list[str]:
    """List the assignments that a name or a wildcard stands for."""
    known = course.all_ids()
    if pattern in known:
        return [pattern]
    matching = [each for each in known if fnmatchcase(each, pattern)]
    if not matching:
        course.require(pattern)
    if step is steps.generate:
        return matching
    return [each for each in matching if course.folders("submitted", each)]
