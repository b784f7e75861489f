"""Writes a course with one small assignment, `hw`."""

from autograder.assignment.model import write_files


def write_course(root, cells, *, solution, visible, hidden, alternatives="", prose=""):
    """`cells` are the sources of the lesson's code cells."""
    lesson = "".join(f"```python\n{cell}\n```\n\n" for cell in cells)
    files = {
        "course_config.py": 'course_id = "simulated"',
        "assignments/hw/lesson.md": lesson + prose,
        "assignments/hw/test_visible.py": visible,
        "reference/hw/test_hidden.py": hidden,
        "reference/hw/solution.py": solution,
        "reference/hw/alternatives.py": alternatives,
        "reference/hw/seed.txt": "seed",
    }
    write_files(root, {name: text.encode() for name, text in files.items()})
    return root


def stubs_and_checks(names, parameters=""):
    stubs = [f"def {name}({parameters}):\n    raise NotImplementedError" for name in names]
    return [*stubs, *(f"check('{name}')" for name in names)]
