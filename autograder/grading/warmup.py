"""Describes the warm parent that a job needs."""

import tempfile
from pathlib import Path

from autograder.grading.job import Job
from autograder.sandbox.confine import readable_paths
from autograder.sandbox.setup import Setup


def setup_for(job: Job) -> Setup:
    """Describe the warm parent of this job. Every student's process inherits all of it."""
    secrets = [*job.secrets, Path(tempfile.gettempdir()).resolve()]
    return Setup(
        cells=[cell.source for cell in job.assignment.having("setup")],
        public=str(job.assignment.public),
        limits=job.limits,
        readable=readable_paths(secrets) if job.confined else None,
    )
