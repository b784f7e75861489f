"""Handles: names for objects that stay in the process that made them.

An object of no known kind cannot cross to the grader. It crosses as a handle instead, which a
check can pass back, or use to reach the object's attributes. A handle can never be compared.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_TYPE_NAME = 80


@dataclass(frozen=True)
class Handle:
    """Names an object that stayed behind. One with no key cannot be passed back."""

    type_name: str
    callable: bool = False
    key: str = ""

    @classmethod
    def of(cls, value: Any, key: str = "") -> "Handle":
        """Make the handle for an object."""
        name = f"{value.dtype} array" if type(value) is np.ndarray else type(value).__name__
        return cls(name[:MAX_TYPE_NAME], callable(value), key)


class StandIn:
    """Base class of a proxy that crosses, prints and compares as its handle does.

    Its attributes are private, so that they hide none of the real object's.
    """

    _handle: Handle

    def _reading(self, name: str) -> Any:
        """Take a reading of the real object: see readings.py."""
        raise NotImplementedError


def handle_of(value: Any) -> Handle | None:
    """Return the handle that a value is or stands in for, or None for any other value."""
    if isinstance(value, StandIn):
        return value._handle
    return value if isinstance(value, Handle) else None
