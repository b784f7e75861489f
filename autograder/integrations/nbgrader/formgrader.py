"""Starts nbgrader's formgrader for a course."""

import os
import sys

from jupyter_server.serverapp import ServerApp
from traitlets.config import Config

from autograder.gradebook.gradebook import open_gradebook
from autograder.gradebook.workspace import exclusively
from autograder.integrations.nbgrader.lists import wrap_formgrader
from autograder.integrations.nbgrader.steps import UNCONFINED
from autograder.integrations.nbgrader.takeover import take_over
from autograder.settings.course import Course


def start_formgrader(course: Course, port: int, browser: bool, unconfined: bool) -> None:
    """Run a Jupyter server on loopback, with its token, that sees the work folder alone.

    Its buttons use our workflow even where the course's own nbgrader_config.py does not say so.
    """
    with exclusively(course), open_gradebook(course):
        pass  # creates the work folder, nbgrader's settings and the gradebook
    os.environ[UNCONFINED] = "1" if unconfined else "0"
    os.chdir(course.root if course.adopted else course.work_dir)
    config = Config()
    take_over(config, course.root)
    wrap_formgrader()

    settings = {
        "ip": "127.0.0.1",
        "port": port,
        "root_dir": course.work_dir,
        "default_url": "/formgrader",
        "open_browser": browser,
        "allow_root": True,
    }
    # As options, these win over any of Jupyter's files of settings.
    options = [f"--ServerApp.{name}={value}" for name, value in settings.items()]
    # Without this, a link into the formgrader would log in for that one page alone.
    options.append('--IdentityProvider.cookie_options={"path": "/"}')
    sys.argv = sys.argv[:1]  # nbgrader's extension would read ours as its own
    ServerApp.launch_instance(options, config=config)
