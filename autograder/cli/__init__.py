"""The `autograder` command. Each subcommand parses, makes one call down, and shows the outcome.

To add one, write a function with `@course_command` in a module here. It imports what it needs
inside its body, so that --help stays quick.
"""

import atexit
import gc
import sys

from autograder.cli import (  # noqa: F401 (their commands)
    doubts,
    handling,
    instructor,
    roster,
    serve,
    similar,
    student,
    ta,
)
from autograder.cli.base import commands

YOUNG_OBJECTS = 20_000  # between collections; Python's few hundred slow down a batch


def main() -> None:
    """Run the command line."""
    # jsonschema, which nbformat imports, would spend a second on a grammar that no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # or Python would search all objects for garbage as it ends
    commands(prog_name="autograder")
