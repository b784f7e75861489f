"""A course's settings: ours in course_config.py, and nbgrader's own."""
