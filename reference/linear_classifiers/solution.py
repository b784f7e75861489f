import numpy as np
from scipy.special import expit, logit


def classify(w, b, X):
    return np.sign(X @ w + b)


def signed_margins(w, b, X, y):
    return y * (X @ w + b)


def svm_descent(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for _ in range(n_passes):
        for row, label in zip(X, y, strict=True):
            if label * (row @ w + b) < 1:
                w = w + lr * label * row
                b = b + lr * label
    return w, b


def perceptron(w_start, b_start, X, y, lr, n_passes):
    w, b, n_updates = w_start, b_start, 0
    for _ in range(n_passes):
        for row, label in zip(X, y, strict=True):
            if label * (row @ w + b) <= 0:
                w = w + lr * label * row
                b = b + lr * label
                n_updates += 1
    return w, b, n_updates


def fit_logistic(w_start, X, y, lr, n_steps):
    rows = np.column_stack([np.ones(len(X)), X])
    w = w_start
    for _ in range(n_steps):
        w = w - lr * rows.T @ (expit(rows @ w) - y) / len(X)
    return w


def boundary_line(w, x1, p):
    return (logit(p) - w[0] - w[1] * x1) / w[2]


def one_against_rest(X, labels, n_classes, lr, n_steps):
    start = np.zeros(X.shape[1] + 1)
    targets = [np.equal(labels, k).astype(float) for k in range(n_classes)]
    return np.array([fit_logistic(start, X, y, lr, n_steps) for y in targets])


def nonconvex_pair(x, y):
    # From the best constant model to one that always says 1, where the loss has levelled off
    # by halfway. The gap is (1 - mean(y))^2 / 2.
    return (logit(np.mean(y)), 0), (40, 0)
