"""An IPython shell that behaves as a Jupyter kernel's does, and keeps its outputs in memory."""

import base64
import io
import json
import re
import subprocess
import sys
import traceback
from contextlib import AbstractContextManager, nullcontext
from types import TracebackType
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.utils.text import SList
from traitlets.config import Config

from autograder.runtime.faults import text_of
from autograder.runtime.outputs import MAX_OUTPUTS, Output, OutputKind
from autograder.runtime.shell import QuietShell, do_nothing
from autograder.source.places import filename_of, place_of

# Collects what a cell prints and displays, within limits, as a notebook would keep it.


MAX_PRINTED = 500_000  # characters to each stream, in one cell
MAX_DISPLAYED = 8 * 2**20  # bytes of figures and other values, in one cell
MAX_PLAIN_FORM = 100_000  # characters of one value or traceback
_SPARE_OUTPUTS = 20  # kept free for those that decide a score
_LEFT_OUT = "\n... Output truncated ...\n"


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


# An IPython shell that behaves as a Jupyter kernel's does, and keeps its outputs in memory.


MAX_TRACEBACK_FRAMES = 30
_IDLE_MAGICS = ("pip", "conda", "mamba", "uv", "debug", "pdb", "autoreload")
_INSTALLS = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get)\b.*\binstall\b")


class _Publisher(DisplayPublisher):
    """Receives what `display` shows."""

    shell: Any

    def publish(self, data: Any, metadata: Any = None, source: Any = None, **more: Any) -> None:
        display_id = (more.get("transient") or {}).get("display_id")
        if more.get("update"):
            self.shell.capture.update(display_id, data, metadata)
        else:
            self.shell.capture.show(OutputKind.DISPLAY, data, metadata, display_id)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.capture.clear(wait)


class _ResultHook(DisplayHook):
    """Receives the value of a cell's last expression."""

    shell: Any

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        self.shell.capture.show(OutputKind.RESULT, format_dict, md_dict)

    def finish_displayhook(self) -> None:
        self._is_active = False


class _Compiler(CachingCompiler):
    """Names each cell's code after its place in the student's notebook."""

    place = ""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return filename_of(self.place)


class ZMQInteractiveShell(QuietShell):
    """The shell for stock notebooks.

    It has the name of ipykernel's class, since that is how pandas and many notebooks find out that
    they run in Jupyter.
    """

    def __init__(self, **options: Any) -> None:
        self.capture = Capture()
        self.skipped_commands: list[str] = []  # those that the sandbox refused to start
        super().__init__(**options)

    def name_next_cell(self, place: str) -> None:
        vars(self.compile)["place"] = place

    def system(self, cmd: str) -> None:
        sys.stdout.write(self.run_command(["/bin/sh", "-c", self.var_expand(cmd, depth=1)]))

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        text = self.run_command(["/bin/sh", "-c", self.var_expand(cmd, depth=depth + 1)])
        return SList(text.splitlines()) if split else text

    def run_command(self, command: list[str]) -> str:
        """What a shell command prints. Under confinement none can start, and that is only noted."""
        if _INSTALLS.search(command[-1]):
            return ""
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        except OSError:
            self.skipped_commands.append(command[-1])
            return "[Shell commands are not run during grading.]\n"
        return done.stdout.decode(errors="replace")

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **options: Any) -> None:
        """Record an exception. IPython's own coloured traceback takes longer than most cells."""
        _, error, trace = exc_tuple or sys.exc_info()
        if isinstance(error, UsageError):
            self.show_usage_error(error)
        elif error is not None:
            self.capture.fail(type(error).__name__, text_of(error), _traceback(error, trace))

    def showsyntaxerror(self, *args: Any, **options: Any) -> None:
        kind, error, _ = sys.exc_info()
        self.showtraceback((kind, error, None))

    def _format_exception_for_storage(self, *args: Any, **options: Any) -> dict[str, Any]:
        """IPython 9 formats each traceback again, for a history that is switched off here."""
        return {}

    def _tee(self, channel: str) -> AbstractContextManager[None]:  # type: ignore[override]
        """IPython 9 keeps a second, unlimited copy of all that is printed. This leaves it out."""
        return nullcontext()


def kernel_shell() -> ZMQInteractiveShell:
    """Make this process's shell."""
    config = Config(HistoryManager={"enabled": False}, IPKernelApp={})  # tqdm looks for the second
    shell = ZMQInteractiveShell.instance(
        config=config,
        display_pub_class=_Publisher,
        displayhook_class=_ResultHook,
        compiler_class=_Compiler,
    )
    shell.set_hook("show_in_pager", do_nothing)  # `name?` adds no output to a notebook
    _adapt_magics(shell)
    return shell


def _adapt_magics(shell: ZMQInteractiveShell) -> None:
    real_timeit = shell.find_line_magic("timeit")
    real_matplotlib = shell.find_line_magic("matplotlib")

    def timeit(line: str = "", cell: str | None = None) -> Any:
        """Run the code once, unless the notebook says how often."""
        has_counts = re.match(r"(\s*-\w+(\s+\d+)?)*\s*-[nr]", line)
        return real_timeit(line if has_counts else f"-n1 -r1 {line}", cell)

    def script(line: str, cell: str) -> None:
        sys.stdout.write(shell.run_command(["/bin/bash", "-c", cell]))

    shell.register_magic_function(timeit, "line_cell", "timeit")
    shell.register_magic_function(lambda line: real_matplotlib("inline"), "line", "matplotlib")
    for name in ("bash", "sh"):
        shell.register_magic_function(script, "cell", name)
    for name in _IDLE_MAGICS:
        shell.register_magic_function(do_nothing, "line_cell", name)


def _traceback(error: BaseException, trace: TracebackType | None) -> str:
    """Python's plain traceback, from the first line that lies in a cell."""
    while trace and not trace.tb_frame.f_code.co_filename.startswith(filename_of("")[:-1]):
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace, -MAX_TRACEBACK_FRAMES))
    return re.sub(r'File "(<[^">]+>)"', lambda found: place_of(found[1]).capitalize(), text).strip()
