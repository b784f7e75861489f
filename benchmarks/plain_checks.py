"""Lies beside a peer's notebook, and runs our hidden checks there as plain Hypothesis tests."""

import importlib
import inspect
from types import SimpleNamespace
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, settings

# As many examples as we use, and no time spent on shrinking a failure.
settings.register_profile(
    "peer",
    max_examples=16,
    phases=[Phase.explicit, Phase.generate],
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("peer")


def run_check(name: str, exercise: str, namespace: dict[str, Any]) -> None:
    test = getattr(importlib.import_module("hidden"), name)
    for function in filter(inspect.isfunction, list(namespace.values())):
        vars(function)["raw"] = function
    given = {
        "student": SimpleNamespace(**namespace),
        "reference": importlib.import_module("solution"),
        "exercise": exercise,
    }
    with np.errstate(all="ignore"):  # to nbgrader, a warning is a failure
        test(**{key: given[key] for key in inspect.signature(test).parameters})
