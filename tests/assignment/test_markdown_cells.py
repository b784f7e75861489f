"""The kept cells of a lesson serve only for the very text that they came from."""

from autograder.assignment import lesson_cells as markdown_cells
from autograder.assignment.lesson_cells import cells_of, keep_cells
from autograder.settings.course import load_course

TEXT = 'Words.\n\n```python tags=["setup"]\nx = 1\n```\n'


def test_kept_cells_are_used_until_the_text_changes_or_the_file_is_damaged(tmp_path, monkeypatch):
    (tmp_path / "course_config.py").write_text('course_id = "simulated"')
    course = load_course(tmp_path)
    fresh = cells_of(course, "hw", TEXT)
    assert [(each.source, each.metadata) for each in fresh][1] == ("x = 1", {"tags": ["setup"]})
    keep_cells(course, "hw", TEXT)
    with monkeypatch.context() as patch:
        patch.delattr(markdown_cells, "_split")
        assert cells_of(course, "hw", TEXT) == fresh
    assert cells_of(course, "hw", TEXT.replace("1", "2"))[1].source == "x = 2"
    (course.private_dir / "lessons/hw.cells").write_text("{")
    assert cells_of(course, "hw", TEXT) == fresh
