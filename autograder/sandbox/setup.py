"""What a warm parent is told when it starts."""

from msgspec import Struct

from autograder.course.settings import Limits


class Setup(Struct):
    """All that the warm parent is told. Every student's process inherits it."""

    cells: list[str]
    public: str
    limits: Limits
    readable: list[str] | None  # None: unconfined
