"""Prints results, lists and tables in the terminal. All that commands say goes through here.

A student's text is printed as it is, less any control characters, and never read as markup.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from autograder.submission.result import Finding, Result

T = TypeVar("T")
MAX_ROWS = 100  # a larger class gets no table of scores
MAX_LOSSES_LISTED = 3
WIDTH = 96


def printable(text: str) -> str:
    """Replace control characters by "?", so that a student's text cannot steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def say(text: str = "", style: str = "") -> None:
    """Print text as it is: brackets in it are not read as markup."""
    Console(soft_wrap=True).print(Text(printable(text), style))


def say_list(heading: str, lines: Iterable[str]) -> None:
    """Print a bulleted list under a heading, or nothing if the list is empty."""
    if items := list(lines):
        say(heading, "bold")
        for item in items:
            say(textwrap.indent(item, "    ").replace("    ", "  - ", 1))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. None shows as "-"."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        grid.add_column(header, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(_cell(each))) for each in row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(grid)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:g}" if isinstance(value, float) else str(value)


def progress(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    """Yield the items, with a progress bar if a person is watching."""
    console = Console(stderr=True)
    return track(
        items, label, total, console=console, transient=True, disable=not console.is_terminal
    )


def show_results(results: list[Result], max_score: float) -> None:
    """Print each student's score, unless the class is large, the mean, and who needs a human."""
    if 0 < len(results) <= MAX_ROWS:
        rows = ((each.student, each.score, losses(each)) for each in results)
        table(["Student", f"Of {max_score:g}", "Points lost"], rows)
    if scores := [each.score for each in results if each.score is not None]:
        mean = sum(scores) / len(scores)
        say(
            f"{len(scores)} of {len(results)} have a score, on average {mean:.4g} of {max_score:g}."
        )
    say_grouped("Note:", ((each.student, text) for each in results for text in each.ta_notes))
    concerns = ((each.student, text) for each in results for text in each.concerns)
    say_grouped("These need a human look:", concerns)


def say_grouped(heading: str, remarks: Iterable[tuple[str, str]]) -> None:
    """Print each remark once, after the names of all whom it is about."""
    groups: dict[str, list[str]] = {}
    for name, text in remarks:
        groups.setdefault(text, []).append(name)
    say_list(heading, (f"{', '.join(names)}: {text}" for text, names in groups.items()))


def losses(result: Result) -> str:
    """Where a student lost points and why, in a few words. Without a score, the result's status."""
    lost = [
        f"{name}: {(each.mistake or 'no known cause').replace('_', ' ')}"
        for name, each in result.exercises.items()
        if not each.passed
    ]
    if len(lost) > MAX_LOSSES_LISTED:
        named = MAX_LOSSES_LISTED - 1
        lost[named:] = [f"and {len(lost) - named} more"]
    return ", ".join(lost) if result.status == "graded" else result.status


def finding_text(finding: Finding) -> str:
    """A finding as plain text: its message, the call to try, both results and the traceback."""
    return "\n".join(_finding_lines(finding))


def _finding_lines(finding: Finding) -> Iterator[str]:
    yield textwrap.fill(finding.message, WIDTH, break_on_hyphens=False)
    if finding.lines:
        yield "Try it:\n" + textwrap.indent(finding.lines, "    ")
    if finding.got:
        yield f"Yours: {finding.got}"
    if finding.expected:
        yield f"{finding.expected_heading}: {finding.expected}"
    if len(finding.frames) > 1:
        yield "It failed here:"
        for frame in finding.frames:
            yield f"    {frame.place}, line {frame.line}, in {frame.function}: {frame.code}"


def show_proof(claim: str, problems: list[str]) -> None:
    """Print one line of an audit, and under it whatever speaks against the claim."""
    say(f"  {'FAIL' if problems else 'ok  '}  {claim}", "bold red" if problems else "")
    for problem in problems:
        say(textwrap.indent(problem, " " * 10))
