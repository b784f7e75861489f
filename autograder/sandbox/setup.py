"""What the worker and its warm parent tell each other when the parent starts."""

from msgspec import Struct

from autograder.course.settings import Limits
from autograder.execution.outcomes import Fault


class Setup(Struct):
    """All that the warm parent is told. Every student's process inherits it."""

    cells: list[str]  # the lesson's set-up cells, run once for all students
    public: str  # the folder of files that students were given
    limits: Limits
    readable: list[str] | None  # what a confined process may read besides; None: unconfined
    imports: list[str] = []  # modules to import once for all students; a failure is ignored
    as_user: bool = False  # confine with an unprivileged user, in place of Landlock


class Warm(Struct):
    """The warm parent's answer. With anything in it, no student's code may run."""

    faults: list[Fault] = []  # of the set-up cells
    error: str = ""  # why the sandbox cannot be trusted
