"""Finds students whose work shares more than chance explains. It runs no code, and sets no grade.

`answers` turns one student's work into fingerprints, and `pairs` finds who shares rare ones.
"""
