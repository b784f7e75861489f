"""The kinds of value: how each crosses between processes, compares and prints."""
