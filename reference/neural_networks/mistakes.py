"""What learners get wrong. A hint must be true of any code that gives these outputs."""

import numpy as np
from scipy.special import expit
from solution import backward, forward, relu

from autograder.checks import mistake


@mistake("relu", "You return the largest entry. np.max reduces; np.maximum compares with 0.")
def largest_entry(z):
    return np.max(z, 0)


@mistake("relu", "You keep the negative entries and drop the positive ones. ReLU does the reverse.")
def negative_part(z):
    return np.minimum(0, z)


@mistake("relu", "You return |z|. Negative entries become 0, not positive.")
def absolute_value(z):
    return np.abs(z)


@mistake(
    "relu", "Positive entries become 1 in yours, which is ReLU's slope. They stay as they are."
)
def slope_for_value(z):
    return 1.0 * (z > 0)


@mistake("relu", "You cut off at 1 as well as at 0. ReLU has no upper limit.")
def capped_at_one(z):
    return np.clip(z, 0, 1)


@mistake("relu", "Yours is the leaky ReLU, which keeps 0.01 z on the left. This one is 0 there.")
def leaky(z):
    return np.maximum(0.01 * z, z)


@mistake("relu_derivative", "You return relu(z) itself. Its slope is 1 where z is positive, not z.")
def value_for_slope(z):
    return np.clip(z, 0, None)


@mistake("relu_derivative", "Your slope is -1 for negative z. ReLU is flat there: its slope is 0.")
def sign_for_slope(z):
    return np.sign(z)


@mistake("relu_derivative", "Your slope is 1 on the left and 0 on the right. It is the reverse.")
def sides_swapped(z):
    return 1.0 * (z < 0)


@mistake("relu_derivative", "Negative entries pass through unchanged. The slope there is 0.")
def negatives_kept(z):
    return np.where(z > 0, 1, z)


@mistake("relu_derivative", "Between 0 and 1 you return z. The slope is 1 for every positive z.")
def clipped_for_slope(z):
    return np.clip(z, 0, 1)


@mistake("relu_derivative", "At z = 0 yours is nan, as 0 / 0 is. Compare z with 0 instead.")
def divided_by_z(z):
    return relu(z) / z


@mistake("sigmoid_derivative", "You compute z (1 - z). z is the input: take its sigmoid first.")
def input_as_sigmoid(z):
    return z * (1 - z)


@mistake("sigmoid_derivative", "You return the sigmoid s itself. Its slope is s (1 - s).")
def sigmoid_itself(z):
    return expit(z)


@mistake("sigmoid_derivative", "You return 1 - s, where s is the sigmoid. Multiply that by s.")
def one_factor_only(z):
    return 1 - expit(z)


@mistake("sigmoid_derivative", "Your second factor is sigmoid(1 - z). It is 1 - sigmoid(z).")
def one_inside_sigmoid(z):
    return expit(z) * expit(1 - z)


@mistake("sigmoid_derivative", "Your second factor is 1 - z. It is 1 - sigmoid(z).")
def second_sigmoid_left_out(z):
    return expit(z) * (1 - z)


@mistake("sigmoid_derivative", "Yours is 0 everywhere, as s * 1 - s is. Are the brackets missing?")
def missing_brackets(z):
    return expit(z) * 1 - expit(z)


@mistake("sigmoid_derivative", "You apply the sigmoid twice. Apply it to z once.")
def sigmoid_twice(z):
    return expit(expit(z)) * (1 - expit(expit(z)))


@mistake(
    "sigmoid_derivative",
    "For very negative z yours is nan: e^-z overflows, and inf / inf is nan. "
    "The form s (1 - s), with s = expit(z), is safe.",
)
def quotient_overflows(z):
    return np.exp(-z) / (1 + np.exp(-z)) ** 2


@mistake("tanh_derivative", "You compute 1 - z². z is the input: take its tanh first.")
def input_as_tanh(z):
    return 1 - z**2


@mistake("tanh_derivative", "You compute 1 - tanh(z). The tanh must be squared.")
def square_left_out(z):
    return 1 - np.tanh(z)


@mistake("tanh_derivative", "You square z and then take tanh. Take tanh first, and square that.")
def square_inside(z):
    return 1 - np.tanh(z**2)


@mistake("tanh_derivative", "You square all of 1 - tanh(z). Square only the tanh.")
def square_outside(z):
    return (1 - np.tanh(z)) ** 2


@mistake("tanh_derivative", "You add tanh²(z) to 1. Subtract it.")
def square_added(z):
    return 1 + np.tanh(z) ** 2


@mistake("tanh_derivative", "t (1 - t) is the rule for the sigmoid. For t = tanh(z) it is 1 - t².")
def sigmoid_rule(z):
    return np.tanh(z) * (1 - np.tanh(z))


@mistake("tanh_derivative", "Yours uses tan, the tangent. You need np.tanh.")
def tan_for_tanh(z):
    return 1 - np.tan(z) ** 2


@mistake(
    "tanh_derivative",
    "For large |z| yours is nan: an exponential overflows, and inf / inf is nan. np.tanh is safe.",
)
def exponentials_overflow(z):
    return 1 - ((np.exp(z) - np.exp(-z)) / (np.exp(z) + np.exp(-z))) ** 2


def hidden_inputs(params, X):
    return X @ params["W1"] + params["b1"]


@mistake("forward", "You return probabilities. Return the logits, with no sigmoid at the end.")
def probabilities_returned(params, X):
    return expit(forward(params, X))


@mistake("forward", "Your hidden layer has no activation, so the network is linear. Apply relu.")
def no_activation(params, X):
    return hidden_inputs(params, X) @ params["w2"] + params["b2"]


@mistake("forward", "You apply ReLU to the output too. A logit must be free to be negative.")
def relu_on_output(params, X):
    return relu(forward(params, X))


@mistake("forward", "You add b1 after the ReLU. It belongs inside: relu(X @ W1 + b1).")
def bias_after_relu(params, X):
    return (relu(X @ params["W1"]) + params["b1"]) @ params["w2"] + params["b2"]


@mistake("forward", "The hidden layer's bias, b1, is left out.")
def hidden_bias_left_out(params, X):
    return relu(X @ params["W1"]) @ params["w2"] + params["b2"]


@mistake("forward", "The output's bias, b2, is left out.")
def output_bias_left_out(params, X):
    return relu(hidden_inputs(params, X)) @ params["w2"]


@mistake("forward", "Your hidden units use the sigmoid. This network's use relu.")
def sigmoid_units(params, X):
    return expit(hidden_inputs(params, X)) @ params["w2"] + params["b2"]


@mistake("forward", "Your hidden units use tanh. This network's use relu.")
def tanh_units(params, X):
    return np.tanh(hidden_inputs(params, X)) @ params["w2"] + params["b2"]


@mistake("forward", "You multiply by w2 entry by entry. The units must be added up too: use @.")
def units_not_summed(params, X):
    return relu(hidden_inputs(params, X)) * params["w2"] + params["b2"]


def cross_entropy(z, y):
    return np.logaddexp(0, z) - z * y


@mistake("network_loss", "You add up the rows' losses. The loss is their mean: divide by n.")
def loss_summed(params, X, y):
    return np.sum(cross_entropy(forward(params, X), y))


@mistake("network_loss", "You return the mean log-likelihood. The loss is its negative.")
def minus_dropped(params, X, y):
    return -np.mean(cross_entropy(forward(params, X), y))


@mistake(
    "network_loss", "You put the probability where the logit belongs. Use forward's own result."
)
def probability_as_logit(params, X, y):
    return np.mean(cross_entropy(expit(forward(params, X)), y))


@mistake("network_loss", "Your loss rewards the wrong class. A label of 1 should cost -ln p.")
def labels_swapped(params, X, y):
    return np.mean(cross_entropy(forward(params, X), 1 - y))


@mistake("network_loss", "Rows with y = 0 cost nothing in yours. Each should cost -ln(1 - p).")
def positive_rows_only(params, X, y):
    return np.mean(y * cross_entropy(forward(params, X), y))


@mistake(
    "network_loss",
    "Every row uses the largest logit in place of max(z, 0). np.max reduces along an axis; "
    "np.maximum compares with 0.",
)
def max_for_maximum(params, X, y):
    z = forward(params, X)
    return np.mean(np.max(z, 0) - z * y + np.log1p(np.exp(-np.abs(z))))


@mistake("network_loss", "This is the probabilities' mean squared error, not their cross-entropy.")
def squared_error(params, X, y):
    return np.mean((expit(forward(params, X)) - y) ** 2)


@mistake(
    "network_loss",
    "Every prediction is paired with every label. A column of shape (n, 1) and a row of shape (n,) "
    "broadcast to (n, n): keep both flat.",
)
def loss_broadcast(params, X, y):
    return np.mean(cross_entropy(forward(params, X)[:, None], y))


@mistake(
    "network_loss",
    "For large logits p rounds to exactly 0 or 1, and its logarithm gives inf or nan. "
    "Use the form that works on the logits, from the lesson on gradient descent.",
)
def log_of_probability(params, X, y):
    p = expit(forward(params, X))
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def gradient_with(params, X, y, *, error=None, slope=None, w2=None, hidden=None):
    """Backpropagation, with any of its ingredients replaced."""
    inputs = hidden_inputs(params, X)
    error = (expit(forward(params, X)) - y if error is None else error) / len(y)
    blame = np.outer(error, params["w2"] if w2 is None else w2)
    blame = blame * (inputs > 0 if slope is None else slope)
    hidden = relu(inputs) if hidden is None else hidden
    return {"W1": X.T @ blame, "b1": blame.sum(axis=0), "w2": error @ hidden, "b2": error.sum()}


def scaled(grads, factor, keys=("W1", "b1", "w2", "b2")):
    return {key: value * factor if key in keys else value for key, value in grads.items()}


@mistake("backward", "You add up the rows' gradients. The loss is a mean: divide by n.")
def gradient_summed(params, X, y):
    return scaled(backward(params, X, y), len(y))


@mistake("backward", "W1 and w2 are right, but b1 and b2 are sums over the rows. Divide them by n.")
def biases_summed(params, X, y):
    return scaled(backward(params, X, y), len(y), ("b1", "b2"))


@mistake("backward", "b1 and b2 are right, but W1 and w2 are sums over the rows. Divide them by n.")
def weights_summed(params, X, y):
    return scaled(backward(params, X, y), len(y), ("W1", "w2"))


@mistake("backward", "W1 and w2 are right, but b1 and b2 are divided by n twice.")
def biases_divided_twice(params, X, y):
    return scaled(backward(params, X, y), 1 / len(y), ("b1", "b2"))


@mistake("backward", "The output layer is right, but W1 and b1 are divided by n twice.")
def hidden_layer_divided_twice(params, X, y):
    return scaled(backward(params, X, y), 1 / len(y), ("W1", "b1"))


@mistake("backward", "Your gradient has the wrong sign. The error is p - y, and not y - p.")
def error_reversed(params, X, y):
    return scaled(backward(params, X, y), -1)


@mistake("backward", "Your error is z - y. forward returns logits: the error is expit(z) - y.")
def sigmoid_left_out(params, X, y):
    return gradient_with(params, X, y, error=forward(params, X) - y)


@mistake("backward", "Your error has an extra factor p (1 - p). Under BCE, that factor cancels.")
def extra_sigmoid_slope(params, X, y):
    p = expit(forward(params, X))
    return gradient_with(params, X, y, error=(p - y) * p * (1 - p))


@mistake(
    "backward",
    "Units that are off take blame in yours. Multiply the hidden errors by relu_derivative(a), "
    "where a is the units' input before the ReLU.",
)
def relu_slope_left_out(params, X, y):
    return gradient_with(params, X, y, slope=1)


@mistake("backward", "You multiply the hidden errors by ReLU's value. Multiply them by its slope.")
def relu_for_its_slope(params, X, y):
    return gradient_with(params, X, y, slope=relu(hidden_inputs(params, X)))


@mistake("backward", "You take ReLU's slope at X @ W1. The units' input includes b1.")
def slope_without_bias(params, X, y):
    return gradient_with(params, X, y, slope=X @ params["W1"] > 0)


@mistake("backward", "Your hidden errors leave out w2, through which each unit reaches the logit.")
def output_weights_left_out(params, X, y):
    return gradient_with(params, X, y, w2=np.ones_like(params["w2"]))


@mistake("backward", "Your gradient for w2 uses the units' inputs, a. It needs their outputs, h.")
def inputs_for_outputs(params, X, y):
    return gradient_with(params, X, y, hidden=hidden_inputs(params, X))


@mistake("backward", "Your b1 is one number, summed over the units too. Sum over the rows: axis=0.")
def bias_summed_over_units(params, X, y):
    grads = backward(params, X, y)
    return grads | {"b1": grads["b1"].sum()}


@mistake("backward", 'The values are right, but the keys must be those of params: "W1", not "dW1".')
def keys_renamed(params, X, y):
    return {f"d{key}": value for key, value in backward(params, X, y).items()}


@mistake("backward", "Only the last row counts in yours. In a loop, add to the gradients with +=.")
def last_row_only(params, X, y):
    return scaled(backward(params, X[-1:], y[-1:]), 1 / len(y))


@mistake(
    "backward",
    "A unit whose input is exactly 0 counts in your b1 but not in your W1. Either choice is "
    "right, but it must be the same in both.",
)
def kink_counted_once(params, X, y):
    counted = gradient_with(params, X, y, slope=hidden_inputs(params, X) >= 0)
    return backward(params, X, y) | {"b1": counted["b1"]}


def cut(order, size):
    return [order[first : first + size] for first in range(0, len(order), size)]


def stepped(params, grads, lr):
    return {key: params[key] - lr * grads[key] for key in params}


def descend(grad_fn, params, X, y, batches, lr):
    for rows in batches:
        params = stepped(params, grad_fn(params, X[rows], y[rows]), lr)
    return params


@mistake("sgd_epoch", "You take the rows as they stand in X. Take them as `order` lists them.")
def order_ignored(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(np.sort(order), batch_size), lr)


@mistake("sgd_epoch", "You reorder X but not y, so rows get other rows' labels. Reorder both.")
def labels_not_shuffled(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X[order], y, cut(np.sort(order), batch_size), lr)


@mistake("sgd_epoch", "You step along the gradient, which is uphill. Subtract each step.")
def ascent(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, batch_size), -lr)


@mistake("sgd_epoch", "You divide by the batch's size. grad_fn has taken the mean already.")
def divided_by_batch_size(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, batch_size), lr / batch_size)


@mistake("sgd_epoch", "Only the first batch counts in yours. Is `return` inside the loop?")
def first_batch_only(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, batch_size)[:1], lr)


@mistake(
    "sgd_epoch",
    "Only the last batch counts in yours. Is the update outside the loop, or does each step start "
    "from the original params again?",
)
def last_batch_only(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, batch_size)[-1:], lr)


@mistake("sgd_epoch", "You leave out the last batch, even when it is full. Check your loop's end.")
def one_batch_short(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, batch_size)[:-1], lr)


@mistake("sgd_epoch", "Every step uses all the rows. Give grad_fn only those of the batch.")
def all_rows_each_step(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, [order] * len(cut(order, batch_size)), lr)


@mistake("sgd_epoch", "You take a step for each row. Take one for each batch of batch_size rows.")
def batch_size_ignored(grad_fn, params, X, y, order, batch_size, lr):
    return descend(grad_fn, params, X, y, cut(order, 1), lr)


@mistake("sgd_epoch", "Every gradient is taken at the starting params. Use the current ones.")
def stale_gradient(grad_fn, params, X, y, order, batch_size, lr):
    return descend(
        lambda _, *rows: grad_fn(params, *rows), params, X, y, cut(order, batch_size), lr
    )


@mistake(
    "sgd_epoch",
    "You move one parameter at a time, with a new gradient for each. Call grad_fn once for each "
    "batch, and move them all together.",
)
def parameters_in_turn(grad_fn, params, X, y, order, batch_size, lr):
    params = dict(params)
    for rows in cut(order, batch_size):
        for key in params:
            params[key] = params[key] - lr * grad_fn(params, X[rows], y[rows])[key]
    return params


@mistake("sgd_epoch", "You use the network's own gradient, backward. Call grad_fn instead.")
def backward_for_grad_fn(grad_fn, params, X, y, order, batch_size, lr):
    return descend(backward, params, X, y, cut(order, batch_size), lr)


@mistake("sgd_epoch", "You drop the rows that do not fill a batch. They make a last, smaller one.")
def short_batch_dropped(grad_fn, params, X, y, order, batch_size, lr):
    full = [rows for rows in cut(order, batch_size) if len(rows) == batch_size]
    return descend(grad_fn, params, X, y, full, lr)


class Parts:
    """Adam in parts, so that each mistake replaces one. Those are named as the functions are."""

    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        self.lr, self.beta1, self.beta2, self.eps = lr, beta1, beta2, eps
        self.kept, self.t = {}, 0

    def step(self, params, grads):
        self.t += 1
        return {key: self.update(key, params[key], grads[key]) for key in params}

    def update(self, key, value, g):
        self.kept[key] = self.averaged(*self.kept.get(key, (0, 0)), g)
        return value - self.lr * self.direction(*self.corrected(*self.kept[key], self.t))

    def averaged(self, m, v, g):
        return self.beta1 * m + (1 - self.beta1) * g, self.beta2 * v + (1 - self.beta2) * g**2

    def corrected(self, m, v, t):
        return m / (1 - self.beta1**t), v / (1 - self.beta2**t)

    def direction(self, m, v):
        return m / (np.sqrt(v) + self.eps)


@mistake("Adam", "Your step uses m and v as they are. Divide each by its 1 - beta**t first.")
class no_correction(Parts):
    def corrected(self, m, v, t):
        return m, v


@mistake("Adam", "Your step uses the corrected m, but v as it is. Divide v by 1 - beta2**t.")
class v_not_corrected(Parts):
    def corrected(self, m, v, t):
        return super().corrected(m, v, t)[0], v


@mistake("Adam", "Your step uses the corrected v, but m as it is. Divide m by 1 - beta1**t.")
class m_not_corrected(Parts):
    def corrected(self, m, v, t):
        return m, super().corrected(m, v, t)[1]


@mistake(
    "Adam",
    "You divide by 1 - beta at every step. It is 1 - beta**t: is the power missing, or does t "
    "never grow?",
)
class count_stuck(Parts):
    def corrected(self, m, v, t):
        return super().corrected(m, v, 1)


@mistake("Adam", "Your t is one too high. The first step has t = 1.")
class count_ahead(Parts):
    def corrected(self, m, v, t):
        return super().corrected(m, v, t + 1)


@mistake("Adam", "Your t grows with every key of params. It grows once for each call of step.")
class count_per_key(Parts):
    def step(self, params, grads):
        moved = {}
        for key in params:
            moved |= super().step({key: params[key]}, grads)
        return moved


@mistake("Adam", "Your m and v start from 0 at every step. Store the new averages on self.")
class averages_forgotten(Parts):
    def averaged(self, m, v, g):
        return super().averaged(0, 0, g)


@mistake(
    "Adam",
    "Each of your steps is lr against the sign of the gradient, as only the first should be. "
    "Keep m, v and t on self, and do not reset them in step.",
)
class every_step_the_first(Parts):
    def step(self, params, grads):
        self.kept, self.t = {}, 0
        return super().step(params, grads)


@mistake("Adam", "You keep the corrected averages for the next step. Keep m and v uncorrected.")
class correction_stored(Parts):
    def update(self, key, value, g):
        moved = super().update(key, value, g)
        self.kept[key] = self.corrected(*self.kept[key], self.t)
        return moved


@mistake("Adam", "You divide by the corrected v. Divide by its square root.")
class root_left_out(Parts):
    def direction(self, m, v):
        return m / (v + self.eps)


@mistake("Adam", "In your averages beta weighs the new term. It weighs the old average.")
class weights_swapped(Parts):
    def averaged(self, m, v, g):
        return (1 - self.beta1) * m + self.beta1 * g, (1 - self.beta2) * v + self.beta2 * g**2


@mistake("Adam", "beta1 and beta2 have changed places. beta1 belongs to m, and beta2 to v.")
class betas_swapped(Parts):
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        super().__init__(lr, beta2, beta1, eps)


@mistake("Adam", "You use 0.9 and 0.999 whatever the settings. Use the beta1 and beta2 given.")
class betas_fixed(Parts):
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        super().__init__(lr, 0.9, 0.999, eps)


@mistake("Adam", "Your rate is 0.001 whatever the settings. Use the lr given.")
class rate_fixed(Parts):
    def __init__(self, lr=0.001, beta1=0.9, beta2=0.999, eps=1e-8):
        super().__init__(0.001, beta1, beta2, eps)


@mistake("Adam", "You add the step, which goes uphill. Subtract it.")
class step_added(Parts):
    def direction(self, m, v):
        return -super().direction(m, v)


@mistake("Adam", "You return the step. Return where it leads: the new parameters.")
class step_returned(Parts):
    def update(self, key, value, g):
        return super().update(key, 0, g)


@mistake("Adam", "Your eps is under the square root. Add it after taking the root.")
class eps_under_the_root(Parts):
    def direction(self, m, v):
        return m / np.sqrt(v + self.eps)


@mistake("Adam", "Your divisor has no eps, so a gradient of 0 gives 0 / 0. Add eps to the root.")
class eps_left_out(Parts):
    def direction(self, m, v):
        return m / np.sqrt(v)


@mistake("Adam", "You add eps to the root of the uncorrected v. Correct v first, then add eps.")
class eps_before_correction(Parts):
    def direction(self, m, v):
        return m / (np.sqrt(v) + self.eps / np.sqrt(1 - self.beta2**self.t))


@mistake("sgd_epoch", "You pair parameters and gradients by position. Look each up by its key.")
def paired_by_position(grad_fn, params, X, y, order, batch_size, lr):
    for first in range(0, len(order), batch_size):
        rows = order[first : first + batch_size]
        pairs = zip(params.items(), grad_fn(params, X[rows], y[rows]).values(), strict=True)
        params = {key: value - lr * grad for (key, value), grad in pairs}
    return params
