"""Turns the failing cases of a check into the one thing worth saying about them.

A wrong diagnosis is worse than none: a cause is named only when it explains every failing input.

`finding.py` is the way in. To add a diagnosis, find the module for its kind of evidence:

    exceptions.py   the text of an exception          forms.py     type, parts and shape
    faults.py       a crash, an overrun, no function  numbers.py   a pattern in the numbers
    named.py        a mistake that the author listed  factors.py   a factor that follows the input
    mutants.py      a right answer, slightly changed  probes.py    further calls, on varied inputs

For a wrong value, `mismatches.py` sets the order in which these are tried. `lookalikes.py` compares
the value with those of the mutants.
"""

from autograder.diagnosis.evidence import Context
from autograder.diagnosis.finding import diagnose

__all__ = ["Context", "diagnose"]
