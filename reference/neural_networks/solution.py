import numpy as np
from scipy.special import expit


def relu(z):
    return np.maximum(0, z)


def relu_derivative(z):
    return np.where(z > 0, 1.0, 0.0)


def sigmoid_derivative(z):
    return expit(z) * (1 - expit(z))


def tanh_derivative(z):
    return 1 - np.tanh(z) ** 2


def forward(params, X):
    hidden = relu(X @ params["W1"] + params["b1"])
    return hidden @ params["w2"] + params["b2"]


def network_loss(params, X, y):
    logits = forward(params, X)
    return np.mean(np.logaddexp(0, logits) - logits * y)


def backward(params, X, y):
    inputs = X @ params["W1"] + params["b1"]
    errors = (expit(forward(params, X)) - y) / len(X)
    hidden_errors = np.outer(errors, params["w2"]) * relu_derivative(inputs)
    return {
        "W1": X.T @ hidden_errors,
        "b1": np.sum(hidden_errors, axis=0),
        "w2": relu(inputs).T @ errors,
        "b2": np.sum(errors),
    }


def sgd_epoch(grad_fn, params, X, y, order, batch_size, lr):
    for first in range(0, len(order), batch_size):
        rows = order[first : first + batch_size]
        grads = grad_fn(params, X[rows], y[rows])
        params = {key: value - lr * grads[key] for key, value in params.items()}
    return params


class Adam:
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.m, self.v, self.t = {}, {}, 0

    def step(self, params, grads):
        self.t += 1
        moved = {}
        for key, value in params.items():
            self.m[key] = self.beta1 * self.m.get(key, 0) + (1 - self.beta1) * grads[key]
            self.v[key] = self.beta2 * self.v.get(key, 0) + (1 - self.beta2) * grads[key] ** 2
            m_hat = self.m[key] / (1 - self.beta1**self.t)
            v_hat = self.v[key] / (1 - self.beta2**self.t)
            moved[key] = value - self.lr * m_hat / (np.sqrt(v_hat) + self.eps)
        return moved
