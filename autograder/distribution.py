"""The name under which pip knows this package."""

# Not "autograder", like the import and the command: on PyPI that name is another project's.
DISTRIBUTION = "notebook-autograder"
