"""Starts nbgrader's formgrader for a course."""

import os
import sys
from typing import NoReturn

from autograder.course.settings import Course
from autograder.store.workspace import UNCONFINED
from autograder.workflow.status import course_status


def start_formgrader(course: Course, port: int, browser: bool, unconfined: bool) -> NoReturn:
    """Becomes a Jupyter server on loopback, with its token, that sees the work folder alone."""
    course_status(course)  # writes nbgrader's settings, and brings the penalties up to date
    os.chdir(course.work_dir)
    settings = {
        "ip": "127.0.0.1",
        "port": port,
        "root_dir": course.work_dir,
        "default_url": "/formgrader",
        "open_browser": browser,
        "allow_root": True,
    }
    options = [f"--ServerApp.{name}={value}" for name, value in settings.items()]
    # Or a link into the formgrader would log in for that one page alone.
    options.append('--IdentityProvider.cookie_options={"path": "/"}')
    environment = os.environ | {UNCONFINED: "1" if unconfined else "0"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "jupyter_server", *options], environment)
