"""Ends a batch: prints its table, writes its JSON, and sets the exit code.

This is apart from `terminal`, which a standalone notebook carries without the gradebook.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from autograder.gradebook.workspace import write_output
from autograder.reports.terminal import finding_text, say, show_results
from autograder.submission.result import FORMAT_VERSION, Result


def summarise(
    assignment_id: str,
    results: list[Result],
    max_score: float,
    file: Path | None,
    notes: Sequence[str] = (),
) -> None:
    """Show the results, and write them to `file` if one is named.

    Exits with 1 if the grader itself failed on any submission.
    """
    results = sorted(results, key=lambda each: each.student)
    if file:
        _write_json(file, assignment_id, results, max_score)
    if len(results) == 1:
        _show_in_full(results[0])
    show_results(results, max_score)
    for note in notes:
        say(note)
    if any(each.status == "error" for each in results):
        sys.exit(1)


def _write_json(file: Path, assignment_id: str, results: list[Result], max_score: float) -> None:
    document = {
        "format_version": FORMAT_VERSION,
        "assignment": assignment_id,
        "submissions": [each.public(max_score) for each in results],
    }
    write_output(file, f"{json.dumps(document, indent=1)}\n".encode())


def _show_in_full(result: Result) -> None:
    """Print all that one student's feedback page would say."""
    for name, exercise in result.exercises.items():
        say(f"{name}  {exercise.score:g}/{exercise.max_score:g}  {exercise.help_note}", "bold")
        for finding in exercise.findings:
            say(finding_text(finding) + "\n")
    for note in result.notes:
        say(note)
