"""Refuses writes to files while edited code runs outside the sandbox, as it does under check().

This guards against accidents, through Python's audit events. It is no defence against intent.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Every event of these modules is refused, but for those that are known to be harmless.
_GUARDED = ("os.", "shutil.", "subprocess.", "_winapi.", "sqlite3.", "tempfile.")
_HARMLESS = ("os.listdir", "os.scandir", "os.walk")
_refused: ContextVar[list[str] | None] = ContextVar("refused", default=None)


@contextmanager
def files_protected() -> Iterator[list[str]]:
    """During the block, a write raises PermissionError. The list gets the name of each event."""
    _install()
    refused: list[str] = []
    token = _refused.set(refused)
    try:
        yield refused
    finally:
        _refused.reset(token)


@cache  # a hook cannot be removed, so there is one for the whole process
def _install() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if (refused := _refused.get()) is None or event in _HARMLESS:
        return
    if arguments[2] & _WRITING if event == "open" else event.startswith(_GUARDED):
        refused.append(event)
        raise PermissionError("No file may be changed while a hint is looked for.")
