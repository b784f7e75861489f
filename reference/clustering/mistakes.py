"""Wrong answers and their hints, model-written. The likeliest of each exercise comes first."""

import matplotlib.pyplot as plt
import numpy as np
from solution import apples, inertia, k_means, spread, squared_distances
from starts import far_apart

from autograder.checks import mistake


@mistake("spread", "You divide by n - 1, as pandas does by default. Look up the argument ddof.")
def sample_deviation():
    return apples.std()


@mistake("spread", "That is the variance. The standard deviation is its square root.")
def variance():
    return apples.var(ddof=0)


@mistake("scaled", "Each column is divided by its spread, but its mean is not subtracted.")
def not_centred():
    return apples / spread


@mistake("scaled", "Only the mean is divided by the spread. Put the difference in brackets.")
def mean_divided_alone():
    return apples - apples.mean() / spread


@mistake("unscaled_winner", "Sugar differs by a few units between apples, and weight by dozens.")
def the_small_numbers():
    return "sugar_percent"


@mistake("unscaled_winner", "A distance adds the squared differences, so the larger ones win.")
def both_alike():
    return "neither"


@mistake("squared_distances", "These are the distances themselves. Leave out the square root.")
def not_squared(X, centres):
    return np.linalg.norm(X[:, None, :] - centres, axis=2)


@mistake("squared_distances", "You square the sum of the differences. Square each one first.")
def square_of_the_sum(X, centres):
    return np.sum(X[:, None, :] - centres, axis=2) ** 2


@mistake("inertia", "You take the mean over the points. The inertia is their sum.")
def mean_over_points(X, centres):
    return squared_distances(X, centres).min(axis=1).mean()


@mistake("inertia", "You find each centre's nearest point. Find each point's nearest centre.")
def nearest_point(X, centres):
    return squared_distances(X, centres).min(axis=0).sum()


@mistake("k_means", "You stop after one round. Repeat both steps until no label changes.")
def one_round(X, k):
    labels = squared_distances(X, far_apart(X, k)).argmin(axis=1)
    return np.array([X[labels == label].mean(axis=0) for label in range(k)]), labels


@mistake("k_means", "Your centres are still where they started. Move each to its points' mean.")
def centres_never_move(X, k):
    centres = far_apart(X, k)
    return centres, squared_distances(X, centres).argmin(axis=1)


@mistake("draw_elbow", "Your line starts at k = 0. Given only heights, plot counts from 0.")
def counts_left_out(X, largest_k):
    plt.figure()
    plt.plot([inertia(X, k_means(X, k)[0]) for k in range(1, largest_k + 1)])
    plt.xlabel("k")
    plt.ylabel("inertia")


@mistake("draw_elbow", "Your line ends one short. A range stops before its second argument.")
def last_count_missing(X, largest_k):
    plt.figure()
    plt.plot(range(1, largest_k), [inertia(X, k_means(X, k)[0]) for k in range(1, largest_k)])
    plt.xlabel("k")
    plt.ylabel("inertia")


@mistake("varieties", "The step from 2 to 3 still removes most of the inertia that is left.")
def stops_early():
    return 2


@mistake("varieties", "The lowest inertia is always far to the right. Look for the bend.")
def lowest_inertia():
    return 7
