"""The command that lists who may have copied."""

from pathlib import Path

import click

from autograder.cli.base import EXISTING, OUTPUT, assignment_argument, course_command
from autograder.cli.ta import json_option
from autograder.settings.course import Course


@course_command
@assignment_argument
@click.option(
    "--with",
    "others",
    type=EXISTING,
    multiple=True,
    help="Add an earlier term's course, or a folder of known solutions.",
)
@json_option
@click.option("--page", type=OUTPUT, help="Write the work side by side, as one HTML file.")
@click.option("--all", "with_dismissed", is_flag=True, help="List the dismissed pairs too.")
@click.option("--pair", nargs=2, metavar="A B", help="Show only this pair.")
@click.option("--dismiss/--restore", default=None, help="Take --pair off the list, or put it back.")
@click.option("--note", metavar="TEXT", default="", help="Keep a note on --pair.")
def similar(
    course: Course,
    assignment_id: str,
    others: tuple[Path, ...],
    json_file: Path | None,
    page: Path | None,
    with_dismissed: bool,
    pair: tuple[str, str] | None,
    dismiss: bool | None,
    note: str,
) -> None:
    """List who may have copied, with the evidence. Changes no grade."""
    from autograder.gradebook.workspace import write_output
    from autograder.reports.similar import pairs_json, pairs_page, show_pairs
    from autograder.workflow import similar as comparing

    is_deciding = dismiss is not None or bool(note)
    if is_deciding and not pair:
        raise click.UsageError("--dismiss, --restore and --note need --pair A B.")
    found = comparing.similar(course, assignment_id, others)
    if pair and is_deciding:
        found = comparing.decide(course, found, pair, dismissed=dismiss, note=note)
    shown = [found.find(pair)] if pair else found.pairs if with_dismissed else found.open
    if json_file:
        write_output(json_file, pairs_json(found, shown))
    if page:
        write_output(page, pairs_page(found, shown).encode())
    show_pairs(found, shown)
