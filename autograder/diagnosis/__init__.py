"""From failing cases to the one thing worth saying about them.

A wrong diagnosis is worse than none: a cause is named only when it explains every failing input.
"""

from autograder.diagnosis.evidence import Context
from autograder.diagnosis.finding import diagnose

__all__ = ["Context", "diagnose"]
