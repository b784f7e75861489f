"""The `autograder` command. Each subcommand parses, makes one call down, and shows the outcome.

To add one, write a function with `@course_command` in a module here. It imports what it needs
inside its body, so that --help stays quick.
"""

import sys

from autograder.cli import attempts, handling, instructor, roster, student, ta  # noqa: F401 (they add their commands)
from autograder.cli.base import commands


def main() -> None:
    """Run the command line."""
    # jsonschema, which nbformat imports, would spend a second on a grammar that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    commands(prog_name="autograder")
