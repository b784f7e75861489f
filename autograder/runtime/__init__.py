"""Runs a notebook and calls into it, in whichever process holds the student's code.

`autograder check FILE` and grading share this runner, so it works on every system.
"""
