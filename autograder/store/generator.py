"""nbgrader's converter from source to release, as it treats the notebooks that we write."""

from typing import Any

from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearSolutions


class _ClearSolutionRegions(ClearSolutions):  # type: ignore[misc]
    """Leaves an answer cell that is marked `as_written`, which nbgrader would blank whole."""

    def preprocess_cell(self, cell: Any, resources: Any, cell_index: int) -> Any:
        if cell.metadata.get("autograder", {}).get("as_written"):
            return cell, resources
        return super().preprocess_cell(cell, resources, cell_index)


def lesson_generator(**options: Any) -> Any:
    """Make a converter that overwrites the release."""
    converter = GenerateAssignment(force=True, **options)
    converter.preprocessors = [
        _ClearSolutionRegions if each is ClearSolutions else each
        for each in converter.preprocessors
    ]
    return converter
