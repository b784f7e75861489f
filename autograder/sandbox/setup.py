"""What the worker and its warm parent tell each other."""

from enum import Enum

from msgspec import Struct

from autograder.runtime.outcomes import Fault
from autograder.settings.course import Limits


class Setup(Struct):
    """All that the warm parent is told when it starts. Every student's process inherits it."""

    cells: list[str]  # the lesson's set-up cells, run once for all students
    public: str  # the folder of the files that students were given
    limits: Limits
    readable: list[str] | None  # what a confined process may read besides; None: unconfined
    imports: list[str] = []  # modules to import once for all students; a failure is ignored
    shipped: list[str] | None = None  # if `public` holds secrets too: the files that are not
    test_cells: bool = False  # children run a stock notebook, and not a lesson
    # The launcher decides these two.
    as_user: bool = False  # confine with an unprivileged user, in place of Landlock
    cells_in_child: bool = False  # each child runs the set-up cells for itself

    @property
    def given_paths(self) -> list[str]:
        """The assignment's files and folders that student code may read."""
        if self.shipped is None:
            return [self.public]
        return [f"{self.public}/{name}" for name in self.shipped]


class WarmupReport(Struct):
    """The warm parent's answer. With anything in it, the parent must not be used."""

    faults: list[Fault] = []  # of the set-up cells
    error: str = ""  # why the sandbox cannot be trusted
    started_libraries: list[str] = []  # which would hang in a child


class Started(Struct):
    """The warm parent's answer when it is asked for a student's process."""

    pid: int = 0
    scratch: str = ""
    given: int = 0  # how many links and folders it put there
    error: str = ""  # why there is no process


class Request(bytes, Enum):
    """What the worker asks of a warm parent."""

    START = b"s"  # fork a student's process, with the two pipes and trace file that come along
    COPY = b"c"  # fork another warm parent, with the two sockets that come along
    IMPORT = b"i"  # import the modules that follow on `control`
    AFFINITY = b"a"  # run only on the cores that follow on `control`
