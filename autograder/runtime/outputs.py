"""What running a cell shows below it, as plain data that can leave the student's process."""

from enum import StrEnum

from msgspec import Struct

MAX_OUTPUTS = 2_000  # of one cell


class OutputKind(StrEnum):
    """The kinds of output in a notebook, with the two streams told apart."""

    STDOUT = "stdout"
    STDERR = "stderr"
    DISPLAY = "display_data"
    RESULT = "execute_result"
    ERROR = "error"


class Output(Struct, array_like=True):
    """One output of a cell."""

    kind: OutputKind
    text: str = ""  # what was printed, the plain form of a value, or a traceback
    rich: bytes = b""  # of a value: its other forms and their metadata, as JSON
    error_name: str = ""
    error_text: str = ""
