"""Runs a notebook and calls into it, on any operating system."""
