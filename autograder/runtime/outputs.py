"""What a cell prints and displays, collected within limits as a notebook would keep it.

`Capture` receives the streams, values and errors of the running cell. It turns them into `Output`s,
which are plain data and can leave the student's process.
"""

import base64
import io
import json
from enum import StrEnum
from typing import Any

from msgspec import Struct

MAX_OUTPUTS = 2_000  # of one cell
MAX_PRINTED = 500_000  # characters to each stream, in one cell
MAX_DISPLAYED = 8 * 2**20  # bytes of figures and other values, in one cell
MAX_PLAIN_FORM = 100_000  # characters of one value or traceback
_SPARE_OUTPUTS = 20  # kept free for those that decide a score
_LEFT_OUT = "\n... Output truncated ...\n"


class OutputKind(StrEnum):
    """The kinds of output in a notebook, with the two streams told apart."""

    STDOUT = "stdout"
    STDERR = "stderr"
    DISPLAY = "display_data"
    RESULT = "execute_result"
    ERROR = "error"


class Output(Struct, array_like=True):
    """One output of a cell."""

    kind: OutputKind
    text: str = ""  # what was printed, the plain form of a value, or a traceback
    rich: bytes = b""  # of a value: its other forms and their metadata, as JSON
    error_name: str = ""
    error_text: str = ""


class Capture:
    """The outputs of the cell that is running.

    Past a limit, outputs are dropped, but never the first warning, the cell's value or its error:
    nbgrader's score depends on those.
    """

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._outputs: list[Output] = []
        self._pieces: list[str] = []  # printed to `_stream`, and not yet an output
        self._stream = OutputKind.STDOUT
        self._room = {OutputKind.STDOUT: MAX_PRINTED, OutputKind.STDERR: MAX_PRINTED}
        self._display_room = MAX_DISPLAYED
        self._by_display_id: dict[str, Output] = {}
        self._clear_before_next = False

    def take(self) -> list[Output]:
        """The outputs so far. What follows belongs to the next cell."""
        self.end_printing()
        outputs = self._outputs[:MAX_OUTPUTS]
        self._clear()
        return outputs

    def clear(self, wait: bool) -> None:
        """Serve `clear_output`. With `wait`, the outputs stay until there is a new one."""
        if wait:
            self._clear_before_next = True
        else:
            self._clear()

    def print(self, stream: OutputKind, text: str) -> None:
        if self._clear_before_next:
            self._clear()
        room = self._room[stream]
        if room <= 0:
            return
        if stream is not self._stream:
            self.end_printing()
            self._stream = stream
        is_first = room == MAX_PRINTED
        if self._is_full and not is_first:
            room = 0
        self._room[stream] = room - len(text)
        self._pieces.append(text if len(text) < room else text[:room] + _LEFT_OUT)

    def end_printing(self) -> None:
        """Close the current piece of printed text, as a kernel does when a stream is flushed."""
        if self._pieces:
            self._outputs.append(Output(self._stream, _valid("".join(self._pieces))))
            self._pieces = []

    def show(
        self, kind: OutputKind, data: dict[str, Any], metadata: Any, display_id: str | None = None
    ) -> None:
        """Add a value, given in each of its forms by MIME type."""
        if self._clear_before_next:
            self._clear()
        if kind is OutputKind.DISPLAY and self._is_full:
            return
        self.end_printing()
        self._outputs.append(output := self._value(kind, data, metadata))
        if display_id:
            self._by_display_id[display_id] = output

    def update(self, display_id: str | None, data: dict[str, Any], metadata: Any) -> None:
        """Replace a value that this cell has shown."""
        if shown := self._by_display_id.get(display_id or ""):
            self._display_room += len(shown.text) + len(shown.rich)
            new = self._value(shown.kind, data, metadata)
            shown.text, shown.rich = new.text, new.rich

    def fail(self, name: str, text: str, traceback: str) -> None:
        """Add an exception."""
        if self._clear_before_next:
            self._clear()
        self.end_printing()
        traceback, name, text = (_valid(each[:MAX_PLAIN_FORM]) for each in (traceback, name, text))
        self._outputs.append(Output(OutputKind.ERROR, traceback, b"", name, text))

    @property
    def _is_full(self) -> bool:
        return len(self._outputs) >= MAX_OUTPUTS - _SPARE_OUTPUTS

    def _value(self, kind: OutputKind, data: dict[str, Any], metadata: Any) -> Output:
        plain = _valid(str(data.get("text/plain", ""))[:MAX_PLAIN_FORM])
        others = {mime: form for mime, form in data.items() if mime != "text/plain"}
        rich = b""
        if others:
            rich = json.dumps([others, metadata or {}], default=_as_text, skipkeys=True).encode()
        if len(plain.encode()) + len(rich) > self._display_room:
            rich = b""
            plain = plain[:200] + ("" if kind is OutputKind.RESULT else _LEFT_OUT)
        self._display_room -= len(plain.encode()) + len(rich)
        return Output(kind, plain, rich)


class Stream(io.TextIOBase):
    """Standard output or standard error, written into a Capture."""

    encoding = "UTF-8"

    def __init__(self, capture: Capture, kind: OutputKind) -> None:
        self._capture = capture
        self._kind = kind

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            self._capture.print(self._kind, text)
        return len(text)

    def flush(self) -> None:
        # nbgrader's IgnorePattern drops whole pieces of stderr, so their bounds matter.
        if self._kind is OutputKind.STDERR:
            self._capture.end_printing()

    def fileno(self) -> int:
        """The process's own descriptor. What is written straight to it is not kept."""
        return 1 if self._kind is OutputKind.STDOUT else 2

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        pass


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _valid(text: str) -> str:
    """Replace lone surrogates, which no message can carry."""
    return text.encode(errors="replace").decode()
