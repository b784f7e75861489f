"""One line of a student's traceback, and the file names under which cells are compiled."""

from typing import Annotated

from msgspec import Meta, Struct

SETUP_PLACE = "set-up cell"
MAX_TEXT = 500
Text = Annotated[str, Meta(max_length=MAX_TEXT)]

# Libraries that need a function's source file, as Numba's cache does, know this prefix of IPython's
# and make an exception for it.
_CELL_PREFIX = "ipython-input-"


class Frame(Struct, frozen=True, array_like=True):
    """One line of the student's own code, in a traceback."""

    place: Text  # as the student would say it: "cell 7", "your file" or "helpers.py"
    line: int
    function: Text
    code: Text

    @property
    def mention(self) -> str:
        """The line as a message names and quotes it."""
        return f"line {self.line} of {self.place}" + (f" (`{self.code}`)" if self.code else "")


def filename_of(place: str) -> str:
    """The file name that tracebacks give to the cell at this place."""
    return f"<{_CELL_PREFIX}{place}>"


def place_of(filename: str) -> str:
    """The place that a file name in angle brackets stands for."""
    return filename.strip("<>").removeprefix(_CELL_PREFIX)
