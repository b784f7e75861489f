"""Starting weights and plots for the lesson. There is nothing to fill in here."""

import matplotlib.pyplot as plt
import numpy as np


def random_network(n_inputs, n_hidden, seed):
    """Return the params of an untrained network. The same seed gives the same network."""
    rng = np.random.default_rng(seed)
    return {
        "W1": rng.normal(0, np.sqrt(2 / n_inputs), (n_inputs, n_hidden)),
        "b1": rng.normal(0, 0.1, n_hidden),
        "w2": rng.normal(0, np.sqrt(1 / n_hidden), n_hidden),
        "b2": 0.0,
    }


def plot_regions(score, X, y, title, ax=None):
    """Draw the rows of X by their labels, and shade the plane by the sign of score.

    score takes points as an array of shape (n, 2), and returns one number for each.
    """
    ax = ax or plt.gca()
    ticks = np.linspace(-0.5, 1.5, 150)
    x1, x2 = np.meshgrid(ticks, ticks)
    heights = np.reshape(score(np.column_stack([x1.ravel(), x2.ravel()])), x1.shape)
    ax.contourf(x1, x2, heights, [-np.inf, 0, np.inf], colors=["C0", "C1"], alpha=0.2)
    for label, marker in enumerate("o^"):
        ax.scatter(*X[y == label].T, color=f"C{label}", marker=marker, label=f"y = {label}")
    ax.set(xlabel="$x_1$", ylabel="$x_2$", xticks=[0, 1], yticks=[0, 1], title=title)
    ax.set_aspect("equal")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
