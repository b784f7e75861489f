"""The pool keeps to a container's quotas. The files are simulated, in the kernel's two layouts."""

import os
import sys

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.job import Job
from autograder.settings.course import load_course
from autograder.workers import container
from autograder.workers.pool import Pool
from tests.support import HW

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")

HOST_CORES = 64
GB = 2**30
VERSION_1 = "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n1:name=systemd:/docker/1f\n0::/"


def simulate_groups(folder, monkeypatch, own, files):
    for name, content in (files | {"own": own}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")
    monkeypatch.setattr(container, "GROUPS", folder)
    monkeypatch.setattr(container, "OWN_GROUPS", folder / "own")


@pytest.mark.parametrize(
    ("own", "files", "workers"),
    [
        ("0::/", {}, HOST_CORES),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, HOST_CORES),
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "125000 50000"}, 3),
        ("0::/", {"cpu.max": "800000 100000", "memory.max": 6 * GB}, 4),
        ("0::/", {"memory.max": GB // 2}, 1),
        ("0::/pod/hub", {"pod/cpu.max": "300000 100000", "pod/hub/cpu.max": "max 100000"}, 3),
        ("0::/pod/hub", {"pod/memory.max": 64 * GB, "pod/hub/memory.max": 3 * GB}, 2),
        ("0::/pod/hub", {"pod/other/cpu.max": "100000 100000"}, HOST_CORES),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, HOST_CORES),
        (VERSION_1, {"memory/docker/1f/memory.limit_in_bytes": 3 * GB}, 2),
        (VERSION_1, {"memory/memory.limit_in_bytes": 9223372036854771712}, HOST_CORES),
    ],
)
def test_the_number_of_workers(released_course, tmp_path, monkeypatch, own, files, workers):
    simulate_groups(tmp_path, monkeypatch, own, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(HOST_CORES)))
    course = load_course(released_course)
    job = Job.of(course, load_lesson(course, HW))
    assert (Pool(job).size, Pool(job, 5).size) == (workers, 5)


def test_the_systems_own_files_can_be_read():
    assert 1 <= container.default_workers(1024) <= len(os.sched_getaffinity(0))
