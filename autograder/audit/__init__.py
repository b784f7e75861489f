"""Proves that an assignment's checks are fair, strong and secret."""
