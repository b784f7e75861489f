class UserError(Exception):
    """A fault that the person at the keyboard can mend. It is shown without a traceback."""
