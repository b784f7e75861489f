"""From failing cases to the one thing worth saying about them.

A wrong diagnosis is worse than none: a cause is named only when it explains every failing input.
"""

from autograder.grading.diagnosis.evidence import Context
from autograder.grading.diagnosis.finding import diagnose

__all__ = ["Context", "diagnose"]
