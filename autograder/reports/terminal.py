"""Results as text."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from autograder.course.result import ExerciseResult, Finding, Result

T = TypeVar("T")
HIDDEN_CHECKS_FOLLOW = "These are the visible checks. After you submit, hidden checks follow."
MAX_ROWS = 100
WIDTH = 96


def printable(text: str) -> str:
    """Students' text must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def say_list(heading: str, lines: Iterable[str]) -> None:
    if items := list(lines):
        say(heading, "bold")
        for item in items:
            say(textwrap.indent(item, "    ").replace("    ", "  - ", 1))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        grid.add_column(header, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(_cell(each))) for each in row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(grid)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def progress(items: Iterable[T], total: int, label: str) -> Iterable[T]:
    console = Console(stderr=True)
    return track(
        items, label, total, console=console, transient=True, disable=not console.is_terminal
    )


def show_results(results: list[Result], max_score: float) -> None:
    """A row for each student, or for a large class just the mean, and who needs a human."""
    if 0 < len(results) <= MAX_ROWS:
        rows = ((each.student, each.score, losses(each)) for each in results)
        table(["Student", f"Of {max_score:g}", "Points lost"], rows)
    if scores := [each.score for each in results if each.score is not None]:
        mean = sum(scores) / len(scores)
        say(
            f"{len(scores)} of {len(results)} have a score, on average {mean:.4g} of {max_score:g}."
        )
    concerns = ((each.student, text) for each in results for text in each.concerns)
    say_grouped("These need a human look:", concerns)


def say_grouped(heading: str, remarks: Iterable[tuple[str, str]]) -> None:
    """Each remark once, after the names of all whom it is about."""
    groups: dict[str, list[str]] = {}
    for name, text in remarks:
        groups.setdefault(text, []).append(name)
    say_list(heading, (f"{', '.join(names)}: {text}" for text, names in groups.items()))


def losses(result: Result) -> str:
    lost = [
        f"{name}: {(each.mistake or 'no known cause').replace('_', ' ')}"
        for name, each in result.exercises.items()
        if not each.passed
    ]
    if len(lost) > 3:
        lost[2:] = [f"and {len(lost) - 2} more"]
    return ", ".join(lost) if result.status == "graded" else result.status


def check_text(results: dict[str, ExerciseResult], notes: Sequence[str] = ()) -> str:
    lines = []
    for name, result in results.items():
        lines.append(f"{name}: {'passes' if result.passed else 'FAILS'}")
        if result.findings:
            lines.append(textwrap.indent(finding_text(result.findings[0]), "    ") + "\n")
    return printable("\n".join([*lines, *notes, HIDDEN_CHECKS_FOLLOW]))


def finding_text(finding: Finding) -> str:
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
    say(f"  {'FAIL' if problems else 'ok  '}  {claim}", "bold red" if problems else "")
    for problem in problems:
        say(textwrap.indent(problem, " " * 10))
