"""Names that the first release's linear_classifiers assignment imports from here."""

from autograder.values.compare import Misshapen, conform, describe

__all__ = ["Misshapen", "conform", "describe"]
