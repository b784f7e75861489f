"""Holds only the import that generated nbgrader_config.py files name."""
