"""The command group, and the options that commands share."""

import functools
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from autograder.distribution import DISTRIBUTION
from autograder.errors import DISK_FULL, UserError, is_disk_full
from autograder.settings.course import Course, find_course, load_course
from autograder.submission.model import is_work

# How --help lists the commands: in the order of a term's work. Any others follow.
TERM_ORDER = """
    demo init new audit build release solutions gradescope check
    status roster groups collect grade score doubts settle serve formgrader feedback watch
    report similar export history attempts use-attempt set-time adjust drop enrol merge
""".split()  # noqa: SIM905

FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


class OutputFile(click.Path):
    """A file to write, which may be neither a submission nor the gradebook.

    A mistake such as `--json *.py` would otherwise write over the first submission.
    """

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_work(str(value)) or Path(value).name == "gradebook.db":
            self.fail(f"{value} is no file to write to. Choose another name.", param, ctx)
        return super().convert(value, param, ctx)


OUTPUT = OutputFile(dir_okay=False, writable=True, path_type=Path)


def _start_logging(ctx: click.Context, param: click.Parameter, verbose: bool) -> None:
    """Send this package's log to standard error. Other libraries' logs stay as they are."""
    log = logging.getLogger("autograder")
    if verbose and not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s", "%H:%M:%S"))
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)


verbose_option = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_start_logging,
    help="Log each step to standard error.",
)


def _is_no_full_disk(record: logging.LogRecord) -> bool:
    """nbgrader's gradebook logs a traceback before it raises an error. One sentence will do."""
    return not (record.exc_info and is_disk_full(record.exc_info[1]))


class Commands(click.Group):
    """The `autograder` program. It shows a fault that the user can mend without a traceback."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(verbose_option(cmd), name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        listed = [name for name in TERM_ORDER if name in self.commands]
        return listed + [name for name in self.commands if name not in listed]

    def invoke(self, ctx: click.Context) -> Any:
        logging.getLogger("tornado.application").addFilter(_is_no_full_disk)
        try:
            return super().invoke(ctx)
        except Exception as error:
            from autograder.reports.terminal import printable

            if is_disk_full(error):
                raise click.ClickException(DISK_FULL) from None
            if isinstance(error, UserError):
                raise click.ClickException(printable(str(error))) from None
            if isinstance(error, OSError) and error.filename is not None:
                raise click.ClickException(f"{error.filename}: {error.strerror}.") from None
            raise


course_option = click.option(
    "--course", type=FOLDER, help="The course's folder. Default: the nearest one upward."
)
assignment_argument = click.argument("assignment_id", metavar="ID")
any_assignment_argument = click.argument("assignment_id", metavar="[ID]", required=False)
student_argument = click.argument("student")
jobs_option = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 1024),
    help="Submissions at once. Default: one a core, within a container's quotas.",
)
unconfined_option = click.option(
    "--unconfined", is_flag=True, help="Run code without confinement, where the system has none."
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name=DISTRIBUTION)
@verbose_option
def commands() -> None:
    """Auto-graded numerical exercises, on top of nbgrader."""


def course_command(function: Callable[..., None]) -> click.Command:
    """Make a command of a function whose first parameter is the course.

    Every command ends by bringing the feedback pages up to date. Even one that only reads may be
    the first to meet an edit of the settings, or one made through nbgrader.
    """

    @functools.wraps(function)
    def in_course(course: Path | None, **arguments: Any) -> None:
        found = find_course(course)
        for warning in found.warnings():
            click.echo(f"Warning: {warning}", err=True)
        try:
            function(found, **arguments)
        finally:
            _refresh_pages(found, arguments.get("assignment_id"))

    return commands.command()(course_option(in_course))


def _refresh_pages(course: Course, assignment_id: str | None) -> None:
    if any(course.folders("feedback", id) for id in course.all_ids()):
        from autograder.workflow.pages import refresh_after_step

        with suppress(UserError):  # the settings are read again, as a command may run for days
            refresh_after_step(load_course(course.root), assignment_id)
