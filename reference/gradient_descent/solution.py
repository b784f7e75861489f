import numpy as np


def sigmoid(z):
    return 0.5 * (1 + np.tanh(z / 2))


def bce_loss(w, X, y):
    logits = X @ w
    return np.mean(np.logaddexp(0, logits) - logits * y)


def bce_gradient(w, X, y):
    errors = sigmoid(X @ w) - y
    return X.T @ errors / len(X)


def hinge_loss(w, b, X, y):
    margins = y * (X @ w + b)
    return np.mean(np.maximum(0, 1 - margins))


def hinge_subgradient(w, b, X, y):
    active = y * (X @ w + b) < 1
    return -X[active].T @ y[active] / len(X), -np.sum(y[active]) / len(X)


def gd_step(w, grad, lr):
    return w - lr * grad


def gradient_descent(grad_fn, w0, lr, n_steps):
    weights = w0
    for _ in range(n_steps):
        weights = gd_step(weights, grad_fn(weights), lr)
    return weights
