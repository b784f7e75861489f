"""Our stand-in for a Jupyter kernel, in which the cells of a stock notebook run."""
