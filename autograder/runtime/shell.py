"""The IPython shell in which cells run, where there is no kernel and nobody at the keyboard."""

from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

# These would install, wait, open a window, or forget the answers.
_IDLE_MAGICS = "matplotlib timeit pip conda uv debug pdb autoreload reset bash sh script"


class QuietShell(InteractiveShell):
    """IPython with no shell escapes: `!pip install` must change nothing."""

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


def quiet_shell() -> InteractiveShell:
    """This process's shell, with an empty namespace."""
    was_used = QuietShell.initialized()
    shell = QuietShell.instance(config=Config(HistoryManager={"enabled": False}))
    if was_used:
        shell.reset()
    for magic in _IDLE_MAGICS.split():
        shell.register_magic_function(do_nothing, "line_cell", magic)
    return shell


def do_nothing(*args: Any, **kwargs: Any) -> None:
    """Stands in for a magic or a function that has no place in grading."""
