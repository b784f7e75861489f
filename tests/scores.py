"""Guards `SCORING_VERSION`: under one version, the same work always gets the same scores.

Tests that grade a simulated class anyway compare its scores with a record in data/scores/. Running
them with RECORD_SCORES=1 adds new cases to a record, and replaces that of another version. It never
changes a score under the same version.
"""

import json
import os

from autograder.engines.provenance import SCORING_VERSION
from tests.support import ROOT

RECORDS = ROOT / "tests/data/scores"


def assert_as_recorded(name, scores):
    """`scores` has a list for each case."""
    path = RECORDS / f"{name}.json"
    recorded = json.loads(path.read_text()).get(SCORING_VERSION, {}) if path.exists() else {}
    changed = {
        case: f"{recorded[case]} became {now}"
        for case, now in scores.items()
        if recorded.get(case, now) != now
    }
    assert not changed, (
        f"Scores changed: {changed}. If the grader did that on purpose, raise SCORING_VERSION. "
        f"If you edited these cases or their assignment, remove their lines from {path}."
    )
    if os.environ.get("RECORD_SCORES"):
        lines = (f"{json.dumps(case)}: {json.dumps(scores[case])}" for case in sorted(scores))
        path.write_text(f'{{"{SCORING_VERSION}": {{\n' + ",\n".join(lines) + "\n}}\n")
    else:
        assert scores.keys() <= recorded.keys(), "Run this test once with RECORD_SCORES=1."
