"""Arguments in, one call down. Commands import what they need, so that --help is quick."""

import sys

from autograder.cli import attempts, handling, instructor, student, ta  # noqa: F401 (they add their commands)
from autograder.cli.base import commands


def main() -> None:
    # jsonschema, which nbformat imports, would spend a second on a grammar that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    commands(prog_name="autograder")
