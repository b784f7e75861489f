import pytest

from tests.gradebook.term import unpack_term


@pytest.fixture
def term(tmp_path):
    return unpack_term(tmp_path / "course")
