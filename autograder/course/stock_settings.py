"""The settings of nbgrader_config.py that bear on how a stock assignment is run and scored.

The defaults are nbgrader's. They are repeated here because nbgrader takes seconds to import.
"""

from dataclasses import dataclass
from typing import Any

from traitlets.config import Config

LONGEST_TIMEOUT = 3600.0  # stands in for nbgrader's "no limit"
_CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
_IGNORED = (".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback")
_CUSTOM_STEPS = ("sanitize_preprocessors", "autograde_preprocessors")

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
    custom_steps: tuple[str, ...]  # the settings by which the course changes nbgrader's grading

    @classmethod
    def of(cls, config: Config, assignment_id: str) -> "StockSettings":
        def get(section: str, name: str, default: Any) -> Any:
            return setting(config, section, name, default)

        def marks(section: str, kind: str, text: str) -> Delimiters:
            begin = get(section, f"begin_{kind}_delimeter", f"BEGIN {text}")  # nbgrader's spelling
            return begin, get(section, f"end_{kind}_delimeter", f"END {text}")

        timeout = get("Execute", "timeout", get("ExecutePreprocessor", "timeout", 30))
        stubs = get("ClearSolutions", "code_stub", {"python": _CODE_STUB})
        ignores_stderr = get("IgnorePattern", "enabled", False)
        feedback_steps = get(
            "GenerateFeedback", "preprocessors", get("Feedback", "preprocessors", [])
        )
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
            max_output_lines=get("LimitOutput", "max_lines", 1000),
            ignored_files=tuple(get("CourseDirectory", "ignore", list(_IGNORED))),
            students_files=tuple(students_files),
            feedback_hides_tests=any("ClearHiddenTests" in str(step) for step in feedback_steps),
            custom_steps=tuple(
                f"Autograde.{name}" for name in _CUSTOM_STEPS if get("Autograde", name, [])
            ),
        )

    def code_stub(self, language: str) -> str:
        """What the release has in place of a solution in this language."""
        return self.code_stubs.get(language, _CODE_STUB)


def setting(config: Config, section: str, name: str, default: Any) -> Any:
    """One of nbgrader's settings. `c.A.b.append(x)` leaves a change to apply to the default."""
    value = config.get(section, {}).get(name, default)
    return value.get_value(default) if hasattr(value, "get_value") else value
