"""Turns the failing cases of a check into the one thing worth saying about them.

A wrong diagnosis is worse than none: a cause is named only when it explains every failing input.

`finding.py` is the way in. To add a diagnosis, find the module for its kind of evidence:

| Module | Evidence |
|---|---|
| `faults` | no value: an exception and its text, a timeout, a missing name |
| `forms` | the type, parts and shape of a value |
| `items` | the items of a list, the keys of a dict, a text, the rows and columns of a table |
| `numbers` | a pattern in the numbers, such as a factor or an offset |
| `named` | the outputs of a mistake that the author listed |
| `probes` | further calls, on varied inputs |

For a wrong value, `mismatches` sets the order in which these are tried. `evidence` has what the
rules look at, `asserts` finds the expected value in a plain `assert`, and `pasting` writes the
failing call for the student to try.

Those rules see only outputs, so their finding serves everyone with the same outputs. Where it
leaves open what to mend, `lines` goes on to the student's own code, once the score is taken. It
puts into words what the `search` finds: edits that mend the code, the `conditions` that the failing
inputs share, both tested on `variations`, and the `origins` of wrong items.
"""

from autograder.diagnosis.evidence import Context
from autograder.diagnosis.finding import diagnose

__all__ = ["Context", "diagnose"]
