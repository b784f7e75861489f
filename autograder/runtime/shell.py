"""The IPython shell in which cells run, where there is no kernel and nobody at the keyboard.

`QuietShell` serves a lesson. Its outputs are not graded, so it ignores shell commands and the
magics that would install, wait, open a window or forget the answers. Test cells are scored by
their outputs, so their shell extends it: it captures what a Jupyter kernel would send, and tries
the shell commands and magics that a notebook may depend on.
"""

import re
import subprocess
import sys
import traceback
from contextlib import AbstractContextManager, nullcontext
from types import TracebackType
from typing import Any, Self

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

from autograder.runtime.faults import text_of
from autograder.runtime.outputs import Capture, OutputKind
from autograder.source.places import filename_of, place_of

MAX_TRACEBACK_FRAMES = 30
_INSTALLS = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get)\b.*\binstall\b")


class QuietShell(InteractiveShell):
    """IPython with no shell escapes: `!pip install` must change nothing."""

    _IGNORED_MAGICS = "matplotlib timeit pip conda uv debug pdb autoreload reset bash sh script"

    @classmethod
    def fresh(cls) -> Self:
        """This process's one shell, with an empty namespace."""
        was_used = cls.initialized()
        shell = cls.instance(config=Config(HistoryManager={"enabled": False}))
        if was_used:
            shell.reset()
        for magic in cls._IGNORED_MAGICS.split():
            shell.register_magic_function(do_nothing, "line_cell", magic)
        return shell

    def init_extension_manager(self) -> None:
        super().init_extension_manager()
        # Loading it reads the source of every imported module, and there is nothing to reload.
        assert self.extension_manager is not None
        self.extension_manager.loaded.add("autoreload")

    def system(self, cmd: str) -> None:
        pass

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> SList:
        return SList()

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def ask_exit(self) -> None:
        raise SystemExit


def do_nothing(*args: Any, **kwargs: Any) -> None:
    """Stands in for a magic or a function that has no place in grading."""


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

    _IGNORED_MAGICS = "pip conda mamba uv debug pdb autoreload"

    def __init__(self, config: Config) -> None:
        self.capture = Capture()
        self.skipped_commands: list[str] = []  # those that the sandbox refused to start
        config.IPKernelApp = Config()  # tqdm looks for it
        super().__init__(
            config=config,
            display_pub_class=_Publisher,
            displayhook_class=_ResultHook,
            compiler_class=_Compiler,
        )
        self.set_hook("show_in_pager", do_nothing)  # `name?` adds no output to a notebook
        self._adapt_magics()

    def _adapt_magics(self) -> None:
        real_timeit = self.find_line_magic("timeit")
        real_matplotlib = self.find_line_magic("matplotlib")

        def timeit(line: str = "", cell: str | None = None) -> Any:
            """Run the code once, unless the notebook says how often."""
            has_counts = re.match(r"(\s*-\w+(\s+\d+)?)*\s*-[nr]", line)
            return real_timeit(line if has_counts else f"-n1 -r1 {line}", cell)

        def script(line: str, cell: str) -> None:
            sys.stdout.write(self.run_command(["/bin/bash", "-c", cell]))

        self.register_magic_function(timeit, "line_cell", "timeit")
        self.register_magic_function(lambda line: real_matplotlib("inline"), "line", "matplotlib")
        for name in ("bash", "sh"):
            self.register_magic_function(script, "cell", name)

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


def _traceback(error: BaseException, trace: TracebackType | None) -> str:
    """Python's plain traceback, from the first line that lies in a cell."""
    while trace and not trace.tb_frame.f_code.co_filename.startswith(filename_of("")[:-1]):
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace, -MAX_TRACEBACK_FRAMES))
    return re.sub(r'File "(<[^">]+>)"', lambda found: place_of(found[1]).capitalize(), text).strip()
