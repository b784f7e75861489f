"""Other right answers. Each must earn everything."""

import copy
import math
from collections import defaultdict

import numpy as np
from scipy.special import expit
from solution import forward, relu, relu_derivative

from autograder.checks import alternative


@alternative("relu")
def masked(z):
    return z * (z > 0)


@alternative("relu")
def by_absolute_value(z):
    return (z + np.abs(z)) / 2


@alternative("relu")
def assigned_on_a_copy(x):
    x = x.copy()
    x[x < 0] = 0
    return x


@alternative("relu")
def entry_by_entry(z):
    return np.array([max(0, value) for value in z.flat]).reshape(z.shape)


@alternative("relu_derivative")
def booleans(z):
    return z > 0


@alternative("relu_derivative")
def integers_with_one_at_the_kink(z):
    return (z >= 0).astype(int)


@alternative("relu_derivative")
def half_at_the_kink(z):
    return (np.sign(z) + 1) / 2


@alternative("relu_derivative")
def a_third_at_the_kink(z):
    return np.heaviside(z, 1 / 3)


@alternative("relu_derivative")
def sign_of_relu(z):
    return np.sign(relu(z))


@alternative("sigmoid_derivative")
def own_sigmoid(z):
    s = 1 / (1 + np.exp(-z))
    return s - s**2


@alternative("sigmoid_derivative")
def clipped_far_out(z):
    small = np.exp(-np.clip(z, -30, 30))
    return small / (1 + small) ** 2


@alternative("sigmoid_derivative")
def mirrored(z):
    return expit(z) * expit(-z)


@alternative("tanh_derivative")
def squared_secant(z):
    return 1 / np.cosh(z) ** 2


@alternative("tanh_derivative")
def through_the_sigmoid(z):
    return 4 * expit(2 * z) * expit(-2 * z)


@alternative("tanh_derivative")
def vectorised(z):
    return np.vectorize(lambda value: 1 - math.tanh(value) ** 2)(z)


@alternative("forward")
def examples_as_columns(params, X):
    hidden = np.maximum(params["W1"].T @ X.T + params["b1"][:, None], 0)
    return params["w2"].dot(hidden) + params["b2"]


@alternative("forward")
def list_of_logits(net, rows):
    return [sum(relu(x @ net["W1"] + net["b1"]) * net["w2"]) + net["b2"] for x in rows]


@alternative("forward")
def unpacked_in_order(params, X):
    W1, b1, w2, b2 = params.values()
    return np.dot(relu(np.dot(X, W1) + b1), w2) + b2


@alternative("network_loss")
def stable_form(params, X, y):
    z = forward(params, X)
    return np.mean(relu(z) - z * y + np.log(1 + np.exp(-np.abs(z))))


@alternative("network_loss")
def row_by_row(params, X, y):
    signed = [z if label else -z for z, label in zip(forward(params, X), y, strict=True)]
    return sum(max(-z, 0) + math.log1p(math.exp(-abs(z))) for z in signed) / len(y)


@alternative("backward")
def loop_over_rows(params, X, y):
    grads = {key: np.zeros_like(value) for key, value in params.items()}
    for x, label in zip(X, y, strict=True):
        a = x @ params["W1"] + params["b1"]
        delta = expit(relu(a) @ params["w2"] + params["b2"]) - label
        e = delta * params["w2"] * relu_derivative(a)
        grads["b2"] += delta
        grads["w2"] += delta * relu(a)
        grads["b1"] += e
        grads["W1"] += np.outer(x, e)
    return {key: total / len(y) for key, total in grads.items()}


@alternative("backward")
def last_layer_first_and_kink_counts(params, X, y):
    a = X @ params["W1"] + params["b1"]
    delta = 1 / (1 + np.exp(-forward(params, X))) - y
    e = delta[:, None] * params["w2"]
    e[a < 0] = 0
    return {
        "b2": float(delta.mean()),
        "w2": (delta[:, None] * relu(a)).mean(axis=0).tolist(),
        "b1": e.mean(axis=0).tolist(),
        "W1": (np.einsum("ni,nj->ij", X, e) / len(y)).tolist(),
    }


@alternative("backward")
def kink_counts_a_third(params, X, y):
    a = X @ params["W1"] + params["b1"]
    delta = (expit(np.clip(forward(params, X), -20, 20)) - y) / len(y)
    e = np.heaviside(a, 1 / 3) * params["w2"] * delta.reshape(-1, 1)
    return dict(W1=X.T.dot(e), b1=e.sum(0), w2=delta.dot(relu(a)), b2=delta.sum())


@alternative("backward")
def mask_from_the_output(params, X, y):
    h = relu(X @ params["W1"] + params["b1"])
    delta = expit(h @ params["w2"] + params["b2"]) - y
    e = (h > 0) * np.outer(delta, params["w2"])
    return {"W1": X.T @ e / len(y), "b1": e.mean(0), "w2": delta @ h / len(y), "b2": delta.mean()}


@alternative("sgd_epoch")
def in_place_on_a_deep_copy(grad_fn, params, X, y, order, batch_size, lr):
    params, X, y = copy.deepcopy(params), X[order], y[order]
    for batch in range(math.ceil(len(y) / batch_size)):
        rows = slice(batch * batch_size, (batch + 1) * batch_size)
        for key, slope in grad_fn(params, X[rows], y[rows]).items():
            params[key] -= lr * slope
    return params


@alternative("sgd_epoch")
def batches_as_lists(gradient, theta, X, y, order, size, rate):
    waiting, theta = list(order), dict(theta)
    while waiting:
        rows, waiting = sorted(waiting[:size]), waiting[size:]
        slopes = gradient(theta, [X[row] for row in rows], [y[row] for row in rows])
        for key in sorted(theta):
            theta[key] = theta[key] - rate * slopes[key]
    return theta


@alternative("sgd_epoch")
def split_and_called_by_keyword(grad_fn, params, X, y, order, batch_size, lr):
    for rows in np.split(order, range(batch_size, len(order), batch_size)):
        grads = grad_fn(params=params, X_batch=X[rows], y_batch=y[rows])
        params = {key: np.asarray(params[key] - lr * grads[key]) for key in grads}
    return params


@alternative("Adam")
class AveragesMadeAtTheFirstStep:
    def __init__(self, rate=1e-3, b1=0.9, b2=0.999, epsilon=1e-8):
        self.rate, self.b1, self.b2, self.epsilon = rate, b1, b2, epsilon
        self.first = self.second = None
        self.count = 1

    def step(self, weights, slopes):
        if self.first is None:
            self.first = {key: np.zeros_like(value) for key, value in weights.items()}
            self.second = copy.deepcopy(self.first)
        weights = copy.deepcopy(weights)
        for key, g in slopes.items():
            self.first[key] += (1 - self.b1) * (g - self.first[key])
            self.second[key] += (1 - self.b2) * (g * g - self.second[key])
            root = (self.second[key] / (1 - self.b2**self.count)) ** 0.5
            weights[key] -= (
                self.rate * self.first[key] / (1 - self.b1**self.count) / (root + self.epsilon)
            )
        self.count += 1
        return weights


@alternative("Adam")
class CorrectionFoldedIntoTheRate:
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        self.settings = lr, beta1, beta2, eps
        self.state = defaultdict(lambda: (0, 0, 0))

    def step(self, params, grads):
        print("stepping")
        return {key: self._move(key, params[key], grads[key]) for key in sorted(params)}

    def _move(self, key, value, g):
        lr, beta1, beta2, eps = self.settings
        m, v, t = self.state[key]
        m, v, t = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2, t + 1
        self.state[key] = m, v, t
        root = math.sqrt(1 - beta2**t)
        return value - lr * root / (1 - beta1**t) * m / (np.sqrt(v) + eps * root)


@alternative("Adam")
class KeepsEveryGradient:
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps, self.past = lr, beta1, beta2, eps, []

    def step(self, params, grads):
        self.past.append(copy.deepcopy(grads))
        ages, moved = np.arange(len(self.past))[::-1], {}
        for key, value in params.items():
            seen = np.array([each[key] for each in self.past])
            m_hat = np.average(seen, axis=0, weights=self.beta1**ages)
            v_hat = np.average(seen**2, axis=0, weights=self.beta2**ages)
            moved[key] = (value - self.lr * m_hat / (np.sqrt(v_hat) + self.eps)).tolist()
        return moved
