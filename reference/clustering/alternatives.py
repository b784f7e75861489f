"""Other right answers, model-written. The audit proves that each earns everything."""

import matplotlib.pyplot as plt
import numpy as np
from solution import apples, inertia, k_means, spread, squared_distances
from starts import far_apart

from autograder.checks import alternative


@alternative("spread")
def from_the_formula():
    return ((apples - apples.mean()) ** 2).mean() ** 0.5


@alternative("scaled")
def by_methods():
    return apples.sub(apples.mean()).div(spread)


@alternative("squared_distances")
def square_expanded(X, centres):
    return (X**2).sum(axis=1, keepdims=True) - 2 * X @ centres.T + (centres**2).sum(axis=1)


@alternative("inertia")
def point_by_point(X, centres):
    return sum(min(np.sum((point - centre) ** 2) for centre in centres) for point in X)


@alternative("k_means")
def centres_in_reverse(X, k):
    centres = far_apart(X, k)[::-1]
    for _ in range(100):
        labels = np.argmin(squared_distances(X, centres), axis=1)
        for label in range(k):
            centres[label] = X[labels == label].mean(axis=0)
    return centres, list(labels)


@alternative("draw_elbow")
def through_pyplot(X, largest_k):
    counts = np.arange(largest_k) + 1
    figure = plt.figure()
    plt.plot(counts, [inertia(X, k_means(X, k)[0]) for k in counts])
    plt.xlabel("k")
    plt.ylabel("J")
    return figure
