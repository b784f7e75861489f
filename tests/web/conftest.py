import shutil

import pytest

from tests.web.site import grade_class, serving


@pytest.fixture(scope="session")
def graded_class(released_course, tmp_path_factory):
    return grade_class(
        shutil.copytree(released_course, tmp_path_factory.mktemp("class") / "course")
    )


@pytest.fixture(scope="module")
def shared_server(graded_class, tmp_path_factory):
    root = shutil.copytree(graded_class, tmp_path_factory.mktemp("served") / "course")
    with serving(root) as server:
        yield server


@pytest.fixture
def server(shared_server, graded_class):
    """One server for a module's tests, each of which starts with no mark."""
    draft = shutil.copy(graded_class / "grading/gradebook.db", shared_server.root / "draft.db")
    draft.replace(shared_server.root / "grading/gradebook.db")
    return shared_server
