"""Describes the warm parent that a job needs."""

import tempfile
from pathlib import Path

from autograder.course.imports import libraries_for_answers
from autograder.course.stock import StockAssignment
from autograder.grading.job import Job
from autograder.grading.stock.source import libraries_of
from autograder.sandbox.confine import readable_paths
from autograder.sandbox.setup import Setup


def setup_for(job: Job) -> Setup:
    """Describe the warm parent of this job. Every student's process inherits all of it."""
    secrets = [*job.secrets, Path(tempfile.gettempdir()).resolve()]
    assignment = job.assignment
    setup = Setup(
        cells=[cell.source for cell in assignment.having("setup")],
        public=str(assignment.public),
        limits=job.limits,
        readable=readable_paths(secrets) if job.confined else None,
    )
    if isinstance(assignment, StockAssignment):
        shipped = [path.relative_to(assignment.public) for path in assignment.shipped_files()]
        setup.shipped = [path.as_posix() for path in shipped]  # the notebooks hold the solutions
        setup.imports = libraries_of(assignment)
        setup.test_cells = True
    else:
        setup.imports = libraries_for_answers(assignment)
        if any(cell.figure for cell in assignment.cells):
            setup.imports += ["matplotlib.pyplot", "matplotlib.backends.backend_agg"]
    return setup
