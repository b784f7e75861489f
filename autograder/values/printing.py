"""Values of any kind as text: for a student to read, or to paste into a cell."""

from typing import Any

from autograder.values.table import TABLE

MAX_SHOWN_CHARACTERS = 600


def shown(value: Any) -> str:
    """Print a value for reading: rounded, and cut short if it is long."""
    text = TABLE.show(value)
    return text if len(text) <= MAX_SHOWN_CHARACTERS else text[:MAX_SHOWN_CHARACTERS] + " ..."


def literal(value: Any, indent: int = 0) -> str:
    """Write Python for exactly this value. With `indent`, a matrix gets a line for each row."""
    return TABLE.literal(value, indent)


def imports_for(value: Any) -> list[str]:
    """Return the import statements that a value's literal needs, beside `import numpy as np`."""
    return sorted({line for kind, each in TABLE.walk(value) for line in kind.imports_for(each)})
