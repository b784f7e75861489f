"""An author's checks, made ready to run without pytest.

`collect` has pytest find them, and `examples` draws their inputs. Each check then has a *dry run*
on the solution, which records the calls that it makes, and `trials` proves that it can fail. While
a check runs, `proxy` is what it sees of the student's code, and `replies` prepares each result.
"""
