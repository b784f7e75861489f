"""nbgrader's rule for scoring a test cell from its outputs, and the cases where it misleads."""

import math
import re
from dataclasses import dataclass
from enum import Enum, auto

from autograder.runtime.outputs import Output, OutputKind
from autograder.settings.stock import StockSettings

_MAX_QUOTED = 200
_STREAMS = (OutputKind.STDOUT, OutputKind.STDERR)
_WRAPPED_NUMBER = re.compile(r"(?:np\.\w+|array|tensor)\(\[?([^,\]()]+)\]?(?:,.*)?\)")

# Libraries print these because of how we run them: with an empty home folder, and in one process.
_OUR_OWN_WARNINGS = re.compile(
    r"^(Matplotlib is building the font cache|Could not save font_manager cache).*\n"
    r"|^.{0,300}: UserWarning: joblib backend '\w+' is not available on your system.*\n(  .*\n)?",
    re.MULTILINE,
)


class Basis(Enum):
    """What a test cell's score rests on."""

    PASSED = auto()
    ERROR = auto()
    WARNING = auto()  # it passed, but wrote to stderr, which costs all its points
    PARTIAL = auto()  # it ended in a number, which is its score
    ODD_VALUE = auto()  # it ended in something like False, which earns all its points
    TOO_HIGH = auto()  # it ended in a number above its points, where stock gives up
    MISPLACED = auto()  # it fell short, but was put back where its answer may not have run yet
    NOT_RUN = auto()


@dataclass(frozen=True)
class CellScore:
    """The score of one test cell."""

    points: float | None  # None: a person must decide
    basis: Basis
    text: str = ""  # the warning, or the last value


def as_kept(outputs: list[Output], settings: StockSettings) -> list[Output]:
    """The outputs that nbgrader keeps and scores: no ignored warnings, and only so many lines."""
    kept: list[Output] = []
    room = settings.max_output_lines if settings.max_output_lines >= 0 else 2**62
    for output in _joined(_without_ignored(_without_our_own(outputs), settings.ignored_stderr)):
        if output.kind not in _STREAMS:
            kept.append(output)
        elif room > 0:
            lines = output.text.split("\n")
            if len(lines) > room:
                lines = [*lines[: room - 1], "... Output truncated ..."]
            room -= len(lines)
            kept.append(Output(output.kind, "\n".join(lines)))
    return kept


def _without_our_own(outputs: list[Output]) -> list[Output]:
    """Cut out the warnings that our set-up causes. Any other in the same output stays."""
    kept = []
    for output in outputs:
        if output.kind is not OutputKind.STDERR:
            kept.append(output)
        elif rest := _OUR_OWN_WARNINGS.sub("", output.text):
            kept.append(Output(output.kind, rest))
    return kept


def _without_ignored(outputs: list[Output], pattern: str) -> list[Output]:
    def is_ignored(output: Output) -> bool:
        return output.kind is OutputKind.STDERR and bool(re.search(pattern, output.text))

    return [output for output in outputs if not (pattern and is_ignored(output))]


def _joined(outputs: list[Output]) -> list[Output]:
    joined: list[Output] = []
    for output in outputs:
        if joined and output.kind in _STREAMS and output.kind is joined[-1].kind:
            output = Output(output.kind, joined.pop().text + output.text)
        joined.append(output)
    return joined


def score_of(outputs: list[Output], points: float) -> CellScore:
    """Score a test cell as nbgrader does: its first error, warning or value decides."""
    for output in outputs:
        if output.kind is OutputKind.RESULT:
            return _score_of_value(output.text[:_MAX_QUOTED], points)
        if output.kind in (OutputKind.ERROR, OutputKind.STDERR):
            if any(each.kind is OutputKind.ERROR for each in outputs):
                return CellScore(0.0, Basis.ERROR)
            return CellScore(0.0, Basis.WARNING, quote(output.text))
    return CellScore(points, Basis.PASSED)


def _score_of_value(text: str, points: float) -> CellScore:
    number = _number(text)
    if number is not None and number > points:
        return CellScore(None, Basis.TOO_HIGH, text)
    if number is not None and number >= 0:
        return CellScore(number, Basis.PARTIAL if number < points else Basis.PASSED, text)
    if wrapped := _WRAPPED_NUMBER.fullmatch(text):
        number = _number(wrapped[1])
    is_low = number is not None and (math.isnan(number) or number < points)
    is_false = text in ("False", "np.False_", "tensor(False)")
    return CellScore(points, Basis.ODD_VALUE if is_low or is_false else Basis.PASSED, text)


def quote(text: str) -> str:
    """The start of a text that came from the student's process, on one line."""
    return " ".join(text[:_MAX_QUOTED].split())


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
