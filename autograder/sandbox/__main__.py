"""Starts a warm parent. The garbage collector is paused first, so the rest is imported late."""

import gc
import os
import resource
import sys
from contextlib import suppress

from autograder.sandbox.huge_pages import reserve_object_memory


def main(control: int, handover: int) -> None:
    most_memory = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (most_memory, most_memory))  # not the worker's limit
    gc.disable()  # while warming up: imports make many objects, and little garbage
    reserve_object_memory()
    from autograder.runtime.outcomes import Shortage
    from autograder.sandbox.parent import WarmParent

    try:
        with suppress(EOFError, ConnectionError):
            WarmParent(control, handover).serve()
    except (Shortage, OSError) as error:  # its worker then reports that it died
        os.write(2, f"The sandbox failed: {error}\n".encode())


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
    os._exit(0)
