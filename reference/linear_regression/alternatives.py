"""Other right answers. Each must earn everything."""

import math
import statistics
from itertools import accumulate

import numpy as np
from solution import mse_gradient, mse_loss, predict, update_line

from autograder.checks import alternative


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@alternative("predict")
def list_of_heights(intercept, slope, xs):
    return [slope * each + intercept for each in xs]


@alternative("predict")
def polynomial(a, b, x):
    return np.polyval([b, a], x)


@alternative("predict")
def matrix_product(a, b, x):
    return with_ones(x) @ [a, b]


@alternative("predict")
def in_place_on_a_copy(a, b, x):
    heights = x.astype(float)
    heights *= b
    heights += a
    return heights


@alternative("mse_loss")
def point_by_point(a, b, x, y):
    total = 0
    for i in reversed(range(len(x))):
        total += (y[i] - a - b * x[i]) ** 2 / len(x)
    return total


@alternative("mse_loss")
def exact_sum(a, b, x, y):
    return math.fsum((p - t) ** 2 for p, t in zip(predict(a, b, x), y, strict=True)) / len(y)


@alternative("mse_loss")
def squared_norm(a, b, x, y):
    return np.linalg.norm(y - predict(a, b, x)) ** 2 / y.size


@alternative("mse_loss")
def spread_and_offset(a, b, x, y):
    return np.var(y - b * x) + (a + b * x.mean() - y.mean()) ** 2


@alternative("mse_gradient")
def truth_minus_prediction(a, b, x, y):
    misses = y - predict(a, b, x)
    return -2 / len(x) * sum(misses), -2 / len(x) * np.dot(x, misses)


@alternative("mse_gradient")
def gradient_as_an_array(a, b, x, y):
    X = with_ones(x)
    return 2 * X.T @ (X @ [a, b] - y) / len(y)


@alternative("mse_gradient")
def running_totals(a, b, x, y):
    totals = [0.0, 0.0]
    for xi, yi in zip(x.tolist(), y.tolist(), strict=True):
        totals[0] += 2 * (a + b * xi - yi) / len(x)
        totals[1] += 2 * (a + b * xi - yi) * xi / len(x)
    return totals


@alternative("mse_gradient")
def central_differences(a, b, x, y):
    """Exact for a parabola, whatever the step."""
    da = mse_loss(a + 0.5, b, x, y) - mse_loss(a - 0.5, b, x, y)
    db = mse_loss(a, b + 0.5, x, y) - mse_loss(a, b - 0.5, x, y)
    return da, db


@alternative("update_line")
def as_one_vector(a, b, x, y, lr):
    return np.array([a, b]) - lr * np.array(mse_gradient(a, b, x, y))


@alternative("update_line")
def residuals_kept(a, b, x, y, lr):
    """It looks like updating in turn, but both lines use the old residuals."""
    r = a + b * x - y
    a -= lr * 2 / len(x) * r.sum()
    b -= lr * 2 / len(x) * (r * x).sum()
    return [a, b]


@alternative("best_line")
def as_in_the_lesson(x, y):
    b = np.sum((x - x.mean()) * (y - y.mean())) / np.sum((x - x.mean()) ** 2)
    return y.mean() - b * x.mean(), b


@alternative("best_line")
def raw_sums(x, y):
    n = len(x)
    b = (n * sum(x * y) - sum(x) * sum(y)) / (n * sum(x * x) - sum(x) ** 2)
    return [(sum(y) - b * sum(x)) / n, b]


@alternative("best_line")
def polyfit_reversed(x, y):
    return np.polyfit(x, y, 1)[::-1]


@alternative("best_line")
def least_squares(x, y):
    return np.linalg.lstsq(with_ones(x), y)[0]


@alternative("best_line")
def normal_equations(x, y):
    X = with_ones(x)
    return tuple(np.linalg.inv(X.T @ X) @ X.T @ y)


@alternative("best_line")
def from_the_correlation(x, y):
    b = np.corrcoef(x, y)[0, 1] * y.std() / x.std()
    return np.mean(y - b * x), b


@alternative("best_line")
def standard_library(x, y):
    fit = statistics.linear_regression(x.tolist(), y.tolist())
    return fit.intercept, fit.slope


@alternative("descent_path")
def list_of_pairs(a, b, x, y, rates):
    visited = [[a, b]]
    for t in range(len(rates)):
        a, b = update_line(a, b, x, y, rates[t])
        visited.append((a, b))
    return visited


@alternative("descent_path")
def filled_row_by_row(a, b, x, y, rates):
    rows = np.empty((len(rates) + 1, 2))
    rows[0] = a, b
    for t, lr in enumerate(rates):
        rows[t + 1] = rows[t] - lr * np.array(mse_gradient(*rows[t], x, y))
    return rows


@alternative("descent_path")
def copies_of_one_array(a, b, x, y, rates):
    X, line = with_ones(x), np.array([a, b])
    visited = [line.copy()]
    for lr in rates:
        line -= 2 * lr / len(y) * (X @ line - y) @ X
        visited.append(line.copy())
    return visited


@alternative("descent_path")
def accumulated(a, b, x, y, rates):
    return tuple(accumulate(rates, lambda line, lr: update_line(*line, x, y, lr), initial=(a, b)))


@alternative("decaying_rates")
def list_of_rates(lr0, decay, n_steps):
    return [lr0 / (1 + decay * t) for t in range(n_steps)]


@alternative("decaying_rates")
def growing_divisor(lr0, decay, n_steps):
    rates, divisor = np.zeros(n_steps), 1
    for t in range(n_steps):
        rates[t] = lr0 * divisor**-1
        divisor += decay
    return rates
