"""The time limits on a student's code. Grading and the student's own checks both apply these.

Whoever watches the code reads its clocks, and `TimeBudget` decides.
"""

from typing import NamedTuple

from autograder.runtime.clocks import Clocks
from autograder.runtime.outcomes import Aborted, FaultKind

# How many times each limit may be used.
ONE_ITEM = Clocks(1, 1)  # a statement, or a call
WHOLE_BATCH = Clocks(4, 1)  # or many short calls would pass on a fast machine, and not a slow one
WHOLE_NOTEBOOK = Clocks(10, 10)


class Position(NamedTuple):
    """What the student's code is working on."""

    cell: int
    item: int  # the statement in that cell, or the call in a request
    importing: bool


class Overrun(Aborted):
    """The student's code went past a limit."""

    def __init__(self, kind: FaultKind, limit: str = "", culprit: Position | None = None) -> None:
        self.kind = kind
        self.limit = limit  # as `Fault.text` gives it
        self.culprit = culprit  # the statement or call, where one alone is to blame


class TimeBudget:
    """The time that one request may use, in all and for each of its items."""

    def __init__(self, limits: Clocks, allowance: Clocks) -> None:
        self.limits = limits
        self.allowance = allowance
        self.now = Clocks(0, 0)  # the latest reading, which the watcher sets
        self._request_began = self._item_began = self.now
        self._imports_before_item = 0.0
        self._position: Position | None = None

    def spent(self) -> Clocks:
        """Return what the request has used, from the first `enforce` to the latest reading."""
        began = self._request_began
        return Clocks(self.now.cpu - began.cpu, self.now.asleep - began.asleep)

    def enforce(self, position: Position, import_seconds: float) -> None:
        """Raise `Overrun` if the current item, or the whole request, is past its limit.

        A large library takes long to import, through no fault of the code that needs it. So an
        import counts only towards the request, wherever it stands.
        """
        if self._position is None:
            self._request_began = self.now
        if position != self._position:
            self._position, self._item_began = position, self.now
            self._imports_before_item = import_seconds
        if not position.importing:
            began, importing = self._item_began, import_seconds - self._imports_before_item
            self._enforce(Clocks(began.cpu + importing, began.asleep), ONE_ITEM)
        self._enforce(self._request_began, self.allowance)

    def _enforce(self, since: Clocks, allowance: Clocks) -> None:
        for clock, kind in enumerate((FaultKind.CPU, FaultKind.ASLEEP)):
            used = self.now[clock] - since[clock]
            limit = allowance[clock] * self.limits[clock]
            if used <= limit:
                continue
            used_by_this_item = self.now[clock] - self._item_began[clock]
            if used_by_this_item > used / 2:
                raise Overrun(kind, f"{limit:g}", self._position)
            raise Overrun(FaultKind.SLOW if kind == FaultKind.CPU else kind, f"{limit:g}")
