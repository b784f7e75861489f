"""Grades an assignment whose checks run outside the student's process. Start at `grader.py`."""
