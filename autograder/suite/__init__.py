"""An author's checks, made ready to run: collected, given examples and rehearsed."""
