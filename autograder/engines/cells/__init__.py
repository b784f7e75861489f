"""Grades a stock assignment: one whose tests are nbgrader's cells of asserts.

Start at `grader.py`. It puts the author's cells back (`restore.py`), runs the notebook (`run.py`)
and applies nbgrader's rule to the outputs (`scoring.py`). Hints come afterwards (`hints.py`), and
change no score.
"""
