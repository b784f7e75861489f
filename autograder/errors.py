"""The one exception that commands show as a plain message."""


class UserError(Exception):
    """A fault that the person at the keyboard can mend. It is shown without a traceback."""
