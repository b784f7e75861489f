"""Grades many submissions at once, on this machine's cores or on Dask."""
