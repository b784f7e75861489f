"""The two pipes to a student's process. A socket would take longer over each message."""

import os
from io import FileIO
from typing import NamedTuple


class Pipes(NamedTuple):
    """One side's ends of the two pipes."""

    incoming: FileIO
    outgoing: FileIO

    @classmethod
    def of(cls, incoming: int, outgoing: int) -> "Pipes":
        return cls(FileIO(incoming), FileIO(outgoing, "w"))

    def close(self) -> None:
        self.incoming.close()
        self.outgoing.close()


def connected_pipes() -> tuple[Pipes, Pipes]:
    """Make the ends for two sides, each of which reads what the other writes."""
    one, other = os.pipe(), os.pipe()
    return Pipes.of(one[0], other[1]), Pipes.of(other[0], one[1])
