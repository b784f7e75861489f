"""One line of a student's traceback, as results store it."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_TEXT = 500
Text = Annotated[str, Meta(max_length=MAX_TEXT)]


class Frame(Struct, frozen=True, array_like=True):
    """One line of the student's own code, in a traceback."""

    place: Text
    line: int
    function: Text
    code: Text
