"""Write your answer here, and save it. It is part of what you hand in."""

import numpy as np  # noqa: F401


def squared_distances(X, centres):
    """Return the squared distance from each row of X to each row of centres.

    X has shape (n, d), and centres has shape (k, d). The result has shape (n, k), even where n
    or k is 1. Use no loop, and nothing from SciPy or scikit-learn.
    """
    raise NotImplementedError()
