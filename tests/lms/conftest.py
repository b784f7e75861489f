from pathlib import Path

import pytest

from autograder.settings.course import Course, load_course


@pytest.fixture
def course(tmp_path: Path) -> Course:
    root = tmp_path / "course"
    root.mkdir()
    (root / "course_config.py").write_text('course_id = "ml"\ntimezone = "America/New_York"\n')
    return load_course(root)
