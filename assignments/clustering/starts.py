"""Where k-means starts. This file is complete: there is nothing to write here."""

import numpy as np


def far_apart(X, k):
    """Return k rows of X: the first, and then each time the one farthest from all chosen so far."""
    chosen = [X[0]]
    while len(chosen) < k:
        gaps = np.min([np.linalg.norm(X - row, axis=1) for row in chosen], axis=0)
        chosen.append(X[np.argmax(gaps)])
    return np.array(chosen)
