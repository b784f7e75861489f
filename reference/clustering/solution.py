import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from starts import far_apart

apples = pd.read_csv("apples.csv", index_col="apple")

spread = apples.std(ddof=0)

scaled = (apples - apples.mean()) / spread

unscaled_winner = "grams"

varieties = 3


def squared_distances(X, centres):
    return np.sum((X[:, None, :] - centres) ** 2, axis=2)


def inertia(X, centres):
    return np.sum(squared_distances(X, centres).min(axis=1))


def k_means(X, k):
    centres, labels = far_apart(X, k), None
    while True:
        nearest = squared_distances(X, centres).argmin(axis=1)
        if np.array_equal(nearest, labels):
            return centres, labels
        labels = nearest
        centres = np.array([X[labels == label].mean(axis=0) for label in range(k)])


def draw_elbow(X, largest_k):
    counts = range(1, largest_k + 1)
    _, axes = plt.subplots()
    axes.plot(counts, [inertia(X, k_means(X, k)[0]) for k in counts], "o-")
    axes.set(xlabel="number of centres", ylabel="inertia")
