"""Other right answers. Each must earn everything."""

import itertools
import math

import numpy as np
from scipy.special import expit
from solution import classify, fit_logistic, signed_margins

from autograder.checks import alternative


def rise_above_chord(P, Q, x, y):
    first, middle, last = (
        np.mean((expit(a + b * x) - y) ** 2) for a, b in (P, np.add(P, Q) / 2, Q)
    )
    return middle - (first + last) / 2


@alternative("classify")
def two_comparisons(w, b, X):
    scores = np.dot(X, w) + b
    return (scores > 0).astype(int) - (scores < 0)


@alternative("classify")
def list_of_labels(w, b, X):
    scores = [sum(row * w) + b for row in X]
    return [1 if score > 0 else -1 if score < 0 else 0 for score in scores]


@alternative("classify")
def bias_as_a_weight(w, b, X):
    return np.sign(np.c_[np.ones(len(X)), X] @ np.r_[b, w]).astype(np.int8)


@alternative("signed_margins")
def margins_one_by_one(w, b, X, y):
    return [y[i] * (np.dot(w, X[i]) + b) for i in range(len(y))]


@alternative("signed_margins")
def label_multiplied_in(w, b, X, y):
    return (y[:, None] * X) @ w + y * b


@alternative("svm_descent")
def kink_counts(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start.copy(), b_start
    for _ in range(n_passes):
        for i in range(len(X)):
            if y[i] * (np.dot(X[i], w) + b) <= 1:
                w += lr * y[i] * X[i]
                b += lr * y[i]
    return w, b


@alternative("svm_descent")
def packed_weights(w, b, X, y, rate, epochs):
    theta, signed_rows = np.append(b, w), y[:, None] * np.insert(X, 0, 1, axis=1)
    for row in np.tile(signed_rows, (epochs, 1)):
        theta -= rate * np.where(row @ theta < 1, -row, 0)
    return [theta[1:].tolist(), float(theta[0])]


@alternative("svm_descent")
def stops_when_the_band_is_empty(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for _ in range(n_passes):
        if min(signed_margins(w, b, X, y)) >= 1:
            break
        for i in range(len(y)):
            if signed_margins(w, b, X, y)[i] < 1:
                w, b = w + lr * (y[i] * X[i]), b + lr * y[i]
    return w, b


@alternative("perceptron")
def compares_its_guess(w_start, b_start, X, y, lr, n_passes):
    w, b, mistakes = np.array(w_start), b_start, []
    for _, i in itertools.product(range(n_passes), range(len(y))):
        if classify(w, b, X[i : i + 1])[0] != y[i]:
            w += lr * y[i] * X[i]
            b += lr * y[i]
            mistakes.append(i)
    return w, b, len(mistakes)


@alternative("perceptron")
def stops_after_a_clean_pass(w_start, b_start, X, y, lr, n_passes):
    w, b, total = w_start, b_start, 0.0
    for _ in range(n_passes):
        before = total
        for row, label in zip(X, y, strict=True):
            wrong = not label * (w @ row + b) > 0
            w, b, total = w + wrong * lr * label * row, b + wrong * lr * label, total + wrong
        if total == before:
            break
    return [w, b, total]


@alternative("fit_logistic")
def bias_kept_apart(w_start, X, y, lr, n_steps):
    b, w = w_start[0], w_start[1:]
    for _ in range(n_steps):
        errors = 1 / (1 + np.exp(-(X @ w + b))) - y
        b, w = b - lr * errors.mean(), w - lr * (errors[:, None] * X).mean(axis=0)
    return [b, *w]


@alternative("fit_logistic")
def likelihood_ascent(w_start, X, y, lr, n_steps):
    X, w = np.hstack([np.ones((len(X), 1)), X]), w_start.copy()
    for _ in range(n_steps):
        w += lr / len(y) * (y - np.clip(expit(X.dot(w)), 1e-7, 1 - 1e-7)).dot(X)
    return w


@alternative("fit_logistic")
def columns_throughout(w_start, X, y, lr, n_steps):
    X, w = np.insert(X, 0, 1, axis=1), w_start.reshape(-1, 1)
    for _ in range(n_steps):
        w = w - lr * X.T @ (expit(X @ w) - y.reshape(-1, 1)) / X.shape[0]
    return w.ravel()


@alternative("boundary_line")
def slope_and_intercept(w, x1, p):
    bias, across, up = w
    return -across / up * x1 + (math.log(p) - math.log1p(-p) - bias) / up


@alternative("boundary_line")
def point_by_point(w, x1, p):
    return np.vectorize(lambda x: -(w[0] + w[1] * x + np.log(1 / p - 1)) / w[2])(x1)


@alternative("one_against_rest")
def fills_a_table(X, labels, n_classes, lr, n_steps):
    table = np.zeros((n_classes, X.shape[1] + 1))
    for k in range(n_classes):
        table[k] = fit_logistic(table[k], X, labels == k, lr, n_steps)
    return table


@alternative("one_against_rest")
def list_of_rows(X, labels, n_classes, lr, n_steps):
    return [
        fit_logistic(np.zeros(len(X[0]) + 1), X, np.where(labels == k, 1, 0), lr, n_steps)
        for k in range(n_classes)
    ]


@alternative("one_against_rest")
def all_classes_at_once(X, labels, n_classes, lr, n_steps):
    X, Y = np.c_[np.ones(len(X)), X], np.eye(n_classes)[labels]
    W = np.zeros((X.shape[1], n_classes))
    for _ in range(n_steps):
        W -= lr * X.T @ (expit(X @ W) - Y) / len(X)
    return W.T


@alternative("nonconvex_pair")
def random_search(x, y):
    rng = np.random.default_rng()
    while True:
        pair = rng.normal(0, 5, (2, 2))
        if rise_above_chord(*pair, x, y) > 1e-9:
            return pair


@alternative("nonconvex_pair")
def grid_search(x, y):
    grid = itertools.product(range(-6, 7, 3), repeat=2)
    pairs = itertools.combinations(grid, 2)
    return next([list(P), list(Q)] for P, Q in pairs if rise_above_chord(P, Q, x, y) > 1e-9)


@alternative("nonconvex_pair")
def towards_the_rarer_label(x, y):
    return np.zeros(2), np.array([1e6 if y.mean() < 0.5 else -1e6, 0])


@alternative("nonconvex_pair")
def far_out_on_the_shoulder(x, y):
    # One pair for all data: this far out, any row with y = 0 outweighs all the others.
    return (12, 0), (16, 0)
