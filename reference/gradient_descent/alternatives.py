"""Other right answers. Each must earn everything."""

import math

import numpy as np
from solution import gd_step, sigmoid

from autograder.checks import alternative


@alternative("sigmoid")
def textbook(z):
    return 1 / (1 + np.exp(-z))


@alternative("sigmoid")
def clipped_far_out(z):
    return 1 / (1 + np.exp(-np.clip(z, -30, 30)))


@alternative("sigmoid")
def by_sign(z):
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, small) / (1 + small)


@alternative("bce_loss")
def stable_form(w, X, y):
    z = X @ w
    return np.mean(np.maximum(z, 0) - z * y + np.log(1 + np.exp(-np.abs(z))))


@alternative("bce_loss")
def row_by_row(w, X, y):
    total = 0.0
    for z, label in zip(X @ w, y, strict=True):
        total += max(z, 0) - z * label + math.log1p(math.exp(-abs(z)))
    return total / len(y)


@alternative("bce_loss")
def signed_logits(w, X, y):
    return np.logaddexp(0, (1 - 2 * y) * np.dot(X, w)).mean()


@alternative("bce_loss")
def two_logarithms(w, X, y):
    log_p, log_q = -np.logaddexp(0, -(X @ w)), -np.logaddexp(0, X @ w)
    return -np.mean(y * log_p + (1 - y) * log_q)


@alternative("bce_gradient")
def mean_of_rows(w, X, y):
    return np.mean((sigmoid(X @ w) - y)[:, None] * X, axis=0)


@alternative("bce_gradient")
def list_of_partials(w, X, y):
    errors = sigmoid(X.dot(w)) - y
    return [float(errors @ column) / len(y) for column in X.T]


@alternative("bce_gradient")
def feature_by_feature(w, X, y):
    grad = np.zeros(len(w))
    for j in range(len(w)):
        grad[j] = np.sum((sigmoid(X @ w) - y) * X[:, j]) / len(y)
    return grad


@alternative("hinge_loss")
def clipped_terms(w, b, X, y):
    return (1 - y * (X @ w + b)).clip(min=0).sum() / len(y)


@alternative("hinge_loss")
def built_in_max(w, b, X, y):
    return sum(max(0, 1 - y[i] * (X[i] @ w + b)) for i in range(len(y))) / len(y)


@alternative("hinge_subgradient")
def kink_counts(w, b, X, y):
    pull = np.where(y * (X @ w + b) <= 1, -y, 0) / len(y)
    return pull @ X, pull.sum()


@alternative("hinge_subgradient")
def kink_counts_a_third(w, b, X, y):
    pull = -y * np.heaviside(1 - y * (X @ w + b), 1 / 3)
    return [pull @ X / len(y), pull.mean()]


@alternative("hinge_subgradient")
def loop_over_rows(w, b, X, y):
    dw, db = np.zeros_like(w), 0.0
    for row, label in zip(X, y, strict=True):
        if label * (row @ w + b) < 1:
            dw -= label * row
            db -= label
    return dw / len(y), db / len(y)


@alternative("gd_step")
def copy_then_update(weights, gradient, rate):
    weights = weights.copy()
    weights -= rate * gradient
    return weights


@alternative("gradient_descent")
def keeps_a_history(grad_fn, w0, lr, n_steps):
    path = [w0.copy()]
    while len(path) <= n_steps:
        path.append(gd_step(path[-1], grad_fn(path[-1]), lr))
    return path[-1]


@alternative("gradient_descent")
def in_place_on_a_copy(grad_fn, w0, lr, n_steps):
    w = np.array(w0)
    for _ in range(n_steps):
        w -= lr * grad_fn(w)
    return w
