"""The steps of a term, one function each, behind our commands, nbgrader's and its buttons."""
