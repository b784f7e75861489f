"""The settings of nbgrader_config.py that bear on how a stock assignment is run and scored.

The defaults are nbgrader's. They are repeated here because nbgrader takes seconds to import.
"""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_path
from traitlets.config import Config

from autograder.settings.nbgrader import setting
from autograder.settings.nbgrader_traits import by_name

LONGEST_TIMEOUT = 3600.0  # stands in for nbgrader's "no limit"
_CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
DEFAULT_MAX_LINES = 1000
_IGNORED = (".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback")

Delimiters = tuple[str, str]  # the text that begins a region, and the text that ends it


@dataclass(frozen=True)
class StockSettings:
    """What a course's nbgrader settings say about one assignment."""

    timeout: float  # seconds for one cell
    solution_marks: Delimiters
    hidden_test_marks: Delimiters
    mark_scheme_marks: Delimiters
    code_stubs: dict[str, str]  # by language
    text_stub: str
    autotest_mark: str
    ignored_stderr: str  # a pattern for the warnings that cost no points; empty for none
    max_output_lines: int  # of one cell; -1 for no limit
    ignored_files: tuple[str, ...]  # patterns
    students_files: tuple[str, ...]  # those of which a student's copy is kept, not the source's
    feedback_hides_tests: bool  # the course's own feedback leaves out hidden tests
    feedback_hides_code: bool
    feedback_hides_outputs: bool
    feedback_hides_text: bool
    kernel_name: str  # empty for the one that each source notebook names
    kernel_arguments: tuple[str, ...]

    @classmethod
    def of(cls, config: Config, assignment_id: str) -> "StockSettings":
        def get(section: str, name: str, default: Any) -> Any:
            return setting(config, section, name, default)

        def marks(section: str, kind: str, text: str) -> Delimiters:
            begin = get(section, f"begin_{kind}_delimeter", f"BEGIN {text}")  # nbgrader's spelling
            return begin, get(section, f"end_{kind}_delimeter", f"END {text}")

        timeout = get("Execute", "timeout", 30)
        stubs = get("ClearSolutions", "code_stub", {"python": _CODE_STUB})
        ignores_stderr = get("IgnorePattern", "enabled", False)
        feedback_steps = by_name(get("GenerateFeedback", "preprocessors", []))
        hides_cells = get("HTMLExporter", "exclude_code_cell", False)
        hides_code = hides_cells or get("HTMLExporter", "exclude_input", False)
        hides_outputs = hides_cells or get("HTMLExporter", "exclude_output", False)
        students_files = get("Autograde", "exclude_overwriting", {}).get(assignment_id, ())
        return cls(
            timeout=min(timeout, LONGEST_TIMEOUT) if timeout and timeout > 0 else LONGEST_TIMEOUT,
            solution_marks=marks("ClearSolutions", "solution", "SOLUTION"),
            hidden_test_marks=marks("ClearHiddenTests", "test", "HIDDEN TESTS"),
            mark_scheme_marks=marks("ClearMarkScheme", "mark_scheme", "MARK SCHEME"),
            code_stubs=dict(stubs) if isinstance(stubs, dict) else {"python": stubs},
            text_stub=get("ClearSolutions", "text_stub", "YOUR ANSWER HERE"),
            autotest_mark=get("InstantiateTests", "autotest_delimiter", "AUTOTEST"),
            ignored_stderr=get("IgnorePattern", "pattern", "") if ignores_stderr else "",
            max_output_lines=get("LimitOutput", "max_lines", DEFAULT_MAX_LINES),
            ignored_files=tuple(get("CourseDirectory", "ignore", list(_IGNORED))),
            students_files=tuple(students_files),
            feedback_hides_tests=bool(hides_code) or "ClearHiddenTests" in feedback_steps,
            feedback_hides_code=bool(hides_code),
            feedback_hides_outputs=bool(hides_outputs) or "ClearOutput" in feedback_steps,
            feedback_hides_text=bool(get("HTMLExporter", "exclude_markdown", False)),
            kernel_name=get("Execute", "kernel_name", ""),
            kernel_arguments=tuple(get("Execute", "extra_arguments", [])),
        )

    def code_stub(self, language: str) -> str:
        """What the release has in place of a solution in this language."""
        return self.code_stubs.get(language, _CODE_STUB)

    def why_a_kernel_is_needed(self, metadata: dict[str, Any]) -> str:
        """Say how nbgrader's kernel for a source notebook would differ from our runner, or ""."""
        if any(not each.startswith("--HistoryManager.") for each in self.kernel_arguments):
            return "Execute.extra_arguments changes how the kernel starts"
        name = self.kernel_name or metadata.get("kernelspec", {}).get("name") or "python3"
        if _is_another_environment(name):
            origin = "Execute.kernel_name" if self.kernel_name else "its kernelspec"
            return f"{origin} names the kernel {name}, which is not autograder's own Python"
        return ""


def _is_another_environment(kernel_name: str) -> bool:
    """Tell whether a kernel is installed, and has other libraries or variables than we have."""
    specs = (Path(folder, kernel_name.lower(), "kernel.json") for folder in jupyter_path("kernels"))
    path = next(filter(os.path.isfile, specs), None)
    if path is None:
        return False  # nbgrader could not grade at all
    try:
        spec = json.loads(path.read_bytes())
        program = Path(spec["argv"][0])
    except (OSError, ValueError, LookupError):
        return True
    # Jupyter takes a bare "python" to mean the one that runs it.
    our_folder = Path(sys.executable).parent.resolve()
    is_ours = str(program) == program.name or program.parent.resolve() == our_folder
    return bool(spec.get("env")) or not (is_ours and program.name.startswith("python"))
