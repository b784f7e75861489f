import numpy as np


def predict(a, b, x):
    return a + b * x


def mse_loss(a, b, x, y):
    residuals = predict(a, b, x) - y
    return np.mean(residuals**2)


def mse_gradient(a, b, x, y):
    residuals = predict(a, b, x) - y
    return 2 * np.mean(residuals), 2 * np.mean(residuals * x)


def update_line(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return a - lr * da, b - lr * db


def best_line(x, y):
    centred = x - np.mean(x)
    b = centred @ y / (centred @ centred)
    return np.mean(y) - b * np.mean(x), b


def descent_path(a, b, x, y, rates):
    path = [(a, b)]
    for lr in rates:
        path.append(update_line(*path[-1], x, y, lr))
    return np.array(path)


def decaying_rates(lr0, decay, n_steps):
    return lr0 / (1 + decay * np.arange(n_steps))
