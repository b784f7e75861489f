"""What learners get wrong. A hint must be true of any code that gives these outputs."""

import numpy as np
from solution import sigmoid

from autograder.checks import mistake

PAIRED_WITH_EVERY_LABEL = (
    "Every prediction is paired with every label. A column of shape (n, 1) and a row of shape (n,) "
    "broadcast to (n, n): keep both flat."
)


def cross_entropy(z, y):
    return np.logaddexp(0, z) - z * y


def hinge_slopes(pull, X, count):
    return -(pull @ X) / count, -np.sum(pull) / count


@mistake("sigmoid", "Your curve falls where it should rise. The exponent is -z: check its sign.")
def exponent_sign(z):
    return 1 / (1 + np.exp(z))


@mistake(
    "sigmoid", "You compute 1 + e^-z itself. Is all of it in brackets, under the fraction bar?"
)
def missing_brackets(z):
    return 1 / 1 + np.exp(-z)


@mistake("sigmoid", "The denominator is 1 plus e^-z. Yours subtracts.")
def minus_in_denominator(z):
    return 1 / (1 - np.exp(-z))


@mistake("sigmoid", "You compute e^z. The denominator is 1 + e^-z: the 1 is missing or misplaced.")
def one_left_out(z):
    return np.exp(z)


@mistake("sigmoid", "The exponent is just -z. In yours, the 1 has slipped inside the exponential.")
def one_inside_exponent(z):
    return 1 / np.exp(1 - z)


@mistake("sigmoid", "Your power has the base 2. The sigmoid uses e: np.exp.")
def base_two(z):
    return 1 / (1 + 2.0**-z)


@mistake("sigmoid", "This is the derivative of the sigmoid, s (1 - s), and not the sigmoid s.")
def sigmoid_derivative(z):
    return sigmoid(z) * (1 - sigmoid(z))


@mistake(
    "sigmoid",
    "You get sigmoid(|z|), which is right only for z >= 0. Negative z needs 1 minus that.",
)
def absolute_logit(z):
    return sigmoid(np.abs(z))


@mistake(
    "sigmoid",
    "For large z you get nan: e^z overflows, and inf / inf is nan. 1 / (1 + e^-z) avoids that.",
)
def overflow(z):
    return np.exp(z) / (1 + np.exp(z))


@mistake("sigmoid", "The minus belongs inside the exponential: 1 + e^-z, and not 1 - e^z.")
def minus_outside_exponent(z):
    return 1 / (1 - np.exp(z))


@mistake("sigmoid", "You compute 1 + e^z. The exponent is -z, and all of it goes under a 1.")
def brackets_and_sign(z):
    return 1 + np.exp(z)


@mistake("sigmoid", "You compute 2 e^z, as e^z / 1 + e^z would. Put the denominator in brackets.")
def open_denominator(z):
    return 2 * np.exp(z)


@mistake("sigmoid", "np.max gives one number for the whole array. np.maximum works entry by entry.")
def one_maximum_for_all(z):
    return np.exp(-np.max(-z, 0)) / (1 + np.exp(-np.abs(z)))


@mistake("bce_loss", "You add up the rows' losses. The loss is their mean: divide by their number.")
def loss_summed(w, X, y):
    return np.sum(cross_entropy(X @ w, y))


@mistake("bce_loss", "Your loss is negative. Logarithms of probabilities need the minus in front.")
def leading_minus(w, X, y):
    return -np.mean(cross_entropy(X @ w, y))


@mistake(
    "bce_loss",
    "np.max(z, 0) is the largest logit of all rows, since its 0 is an axis. "
    "np.maximum(z, 0) compares each logit with 0.",
)
def max_for_maximum(w, X, y):
    z = X @ w
    return np.mean(np.max(z, 0) - z * y + np.log1p(np.exp(-np.abs(z))))


@mistake("bce_loss", PAIRED_WITH_EVERY_LABEL)
def loss_broadcast(w, X, y):
    return np.mean(cross_entropy((X @ w)[:, None], y))


@mistake("bce_loss", "Your logarithm has the base 10. Use the natural one, np.log.")
def log_base_ten(w, X, y):
    return np.mean(cross_entropy(X @ w, y)) / np.log(10)


@mistake("bce_loss", "Your logarithm has the base 2. Use the natural one, np.log.")
def log_base_two(w, X, y):
    return np.mean(cross_entropy(X @ w, y)) / np.log(2)


@mistake("bce_loss", "The term for y = 0 has the wrong sign. The minus in front covers both terms.")
def minus_on_first_term(w, X, y):
    p = sigmoid(X @ w)
    return np.mean(-y * np.log(p) + (1 - y) * np.log(1 - p))


@mistake("bce_loss", "The term for y = 1 has the wrong sign. The minus in front covers both terms.")
def minus_on_second_term(w, X, y):
    p = sigmoid(X @ w)
    return np.mean(y * np.log(p) - (1 - y) * np.log(1 - p))


@mistake("bce_loss", "Rows with y = 0 cost nothing in yours. Add the term (1 - y) ln(1 - p).")
def negative_class_left_out(w, X, y):
    return -np.mean(y * np.log(sigmoid(X @ w)))


@mistake("bce_loss", "The classes have changed places: y goes with ln p, and 1 - y with ln(1 - p).")
def classes_swapped(w, X, y):
    return np.mean(cross_entropy(X @ w, 1 - y))


@mistake("bce_loss", "Yours has 1 - ln p where ln(1 - p) is meant. Check the brackets.")
def log_outside_difference(w, X, y):
    p = sigmoid(X @ w)
    return -np.mean(y * np.log(p) + (1 - y) * (1 - np.log(p)))


@mistake("bce_loss", "The 1 - y needs brackets: yours reads as 1 - (y ln(1 - p)).")
def label_brackets(w, X, y):
    p = sigmoid(X @ w)
    return -np.mean(y * np.log(p) + 1 - y * np.log(1 - p))


@mistake("bce_loss", "The stable form takes the logit X @ w. You give it the sigmoid of that.")
def probability_as_logit(w, X, y):
    return np.mean(cross_entropy(sigmoid(X @ w), y))


@mistake("bce_loss", "The last term is ln(1 + e^-|z|). In yours the absolute value is missing.")
def absolute_left_out(w, X, y):
    z = X @ w
    return np.mean(np.maximum(z, 0) - z * y + np.log1p(np.exp(-z)))


@mistake("bce_loss", "The last term is ln(1 + e^-|z|). In yours the minus before |z| is missing.")
def absolute_not_negated(w, X, y):
    z = X @ w
    return np.mean(np.maximum(z, 0) - z * y + np.log1p(np.exp(np.abs(z))))


@mistake("bce_loss", "The term z y is subtracted in the stable form. Yours adds it.")
def label_term_sign(w, X, y):
    return np.mean(cross_entropy(X @ w, -y))


@mistake(
    "bce_loss", "This is the mean squared error of the probabilities, not their cross-entropy."
)
def squared_error(w, X, y):
    return np.mean((sigmoid(X @ w) - y) ** 2)


@mistake(
    "bce_loss",
    "For large logits p rounds to exactly 0 or 1, and its logarithm gives inf or nan. "
    "Use the lesson's form, which works on the logits and never forms p.",
)
def log_of_probability(w, X, y):
    p = 1 / (1 + np.exp(-X @ w))
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


@mistake(
    "bce_loss",
    "The logits go into the logarithms as if they were probabilities. The sigmoid is left out.",
)
def logit_as_probability(w, X, y):
    p = np.clip(X @ w, 1e-15, 1 - 1e-15)
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


@mistake("bce_loss", PAIRED_WITH_EVERY_LABEL)
def loss_broadcast_and_added_up(w, X, y):
    return np.sum(cross_entropy((X @ w)[:, None], y)) / len(y)


@mistake(
    "bce_gradient", "You add up the rows' gradients. The loss is a mean: divide by their number."
)
def gradient_summed(w, X, y):
    return X.T @ (sigmoid(X @ w) - y)


@mistake("bce_gradient", "Your gradient has the wrong sign. The error is p - y, and not y - p.")
def error_reversed(w, X, y):
    return X.T @ (y - sigmoid(X @ w)) / len(y)


@mistake("bce_gradient", "The sigmoid is left out: the error is sigmoid(X @ w) - y, not X @ w - y.")
def sigmoid_left_out(w, X, y):
    return X.T @ (X @ w - y) / len(y)


@mistake(
    "bce_gradient", "The label is inside your sigmoid. Subtract y after it: sigmoid(X @ w) - y."
)
def label_inside_sigmoid(w, X, y):
    return X.T @ sigmoid(X @ w - y) / len(y)


@mistake("bce_gradient", "Yours has an extra factor p (1 - p). Under BCE, that factor cancels.")
def extra_sigmoid_slope(w, X, y):
    p = sigmoid(X @ w)
    return X.T @ ((p - y) * p * (1 - p)) / len(y)


@mistake("bce_gradient", "You round the probabilities to 0 or 1. The gradient needs p itself.")
def hard_predictions(w, X, y):
    return X.T @ ((X @ w > 0) - y) / len(y)


@mistake("bce_gradient", "Your probabilities are sigmoid(-X @ w). Check the sign of the exponent.")
def logit_negated(w, X, y):
    return X.T @ (sigmoid(-X @ w) - y) / len(y)


@mistake(
    "bce_gradient", "You average the errors alone. Weight each by its row first: X.T @ (p - y)."
)
def features_left_out(w, X, y):
    return np.mean(sigmoid(X @ w) - y)


@mistake("bce_gradient", "Only y is divided by n in yours. Put brackets around p - y.")
def only_labels_divided(w, X, y):
    return X.T @ (sigmoid(X @ w) - y / len(y))


@mistake(
    "bce_gradient", "Only the last row counts in yours. In a loop, add to the gradient with +=."
)
def last_row_only(w, X, y):
    return X[-1] * (sigmoid(X[-1] @ w) - y[-1]) / len(y)


@mistake(
    "bce_gradient",
    "Every prediction is paired with every label, so your result has an axis too many. A column of "
    "shape (n, 1) and a row of shape (n,) broadcast to (n, n): keep both flat.",
)
def gradient_broadcast(w, X, y):
    return X.T @ (sigmoid(X @ w)[:, None] - y) / len(y)


@mistake("bce_gradient", "Only p is multiplied by X.T in yours. Put brackets around p - y.")
def error_unbracketed(w, X, y):
    return (X.T @ sigmoid(X @ w) - np.sum(y)) / len(y)


@mistake(
    "bce_gradient",
    "Each feature has a sigmoid of its own in yours. X * w multiplies entry by entry; a row's "
    "logit is the sum of those products, X @ w.",
)
def sigmoid_of_each_feature(w, X, y):
    return np.mean((sigmoid(X * w) - y[:, None]) * X, axis=0)


@mistake(
    "bce_gradient",
    "Each prediction is compared with all the labels, not with its own. A column of shape (n, 1) "
    "and a row of shape (n,) broadcast to (n, n): keep both flat.",
)
def labels_averaged(w, X, y):
    return X.T @ (sigmoid(X @ w) - np.mean(y)) / len(y)


@mistake(
    "bce_gradient",
    "Each label is compared with all the predictions, not with its own. A column of shape (n, 1) "
    "and a row of shape (n,) broadcast to (n, n): keep both flat.",
)
def predictions_averaged(w, X, y):
    return X.T @ (np.mean(sigmoid(X @ w)) - y) / len(y)


@mistake("bce_gradient", PAIRED_WITH_EVERY_LABEL)
def gradient_broadcast_and_added_up(w, X, y):
    return X.T @ (sigmoid(X @ w) - np.mean(y))


@mistake("bce_gradient", "You average over the features. Average over the rows, for each feature.")
def partials_summed_then_averaged(w, X, y):
    return np.mean(X.T @ (sigmoid(X @ w) - y))


@mistake(
    "hinge_loss", "You add up the rows' losses. The loss is their mean: divide by their number."
)
def hinge_summed(w, b, X, y):
    return np.sum(np.maximum(0, 1 - y * (X @ w + b)))


@mistake("hinge_loss", "Rows past the margin lower your loss. Cut each row's term off at 0.")
def never_clipped(w, b, X, y):
    return np.mean(1 - y * (X @ w + b))


@mistake("hinge_loss", "You cut off at 0 after averaging. Cut off each row's term, then average.")
def clipped_after_mean(w, b, X, y):
    return max(0, np.mean(1 - y * (X @ w + b)))


@mistake(
    "hinge_loss", "You return the worst row's term. np.max reduces; np.maximum compares with 0."
)
def worst_row_only(w, b, X, y):
    return np.max(1 - y * (X @ w + b))


@mistake("hinge_loss", "The bias must be multiplied by the label too: y * (X @ w + b).")
def bias_outside_label(w, b, X, y):
    return np.mean(np.maximum(0, 1 - y * (X @ w) + b))


@mistake("hinge_loss", "Your margin is y * (X @ w) + b. The bias belongs inside: y * (X @ w + b).")
def bias_outside_margin(w, b, X, y):
    return np.mean(np.maximum(0, 1 - (y * (X @ w) + b)))


@mistake("hinge_loss", "You subtract the bias. In this lesson the score is X @ w + b.")
def bias_subtracted(w, b, X, y):
    return np.mean(np.maximum(0, 1 - y * (X @ w - b)))


@mistake(
    "hinge_loss", "You treat the labels as 0 and 1. Here they are -1 and +1, and need no change."
)
def labels_zero_one(w, b, X, y):
    return np.mean(np.maximum(0, 1 - (y > 0) * (X @ w + b)))


@mistake("hinge_loss", "The labels are -1 and +1 already. 2 y - 1 turns the -1 into -3.")
def labels_converted_twice(w, b, X, y):
    return np.mean(np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)))


@mistake("hinge_loss", "Yours is the perceptron's loss, max(0, -margin). The hinge has 1 - margin.")
def margin_of_zero(w, b, X, y):
    return np.mean(np.maximum(0, -y * (X @ w + b)))


@mistake("hinge_loss", "Yours has 1 + margin, which punishes right answers. It is 1 - margin.")
def margin_added(w, b, X, y):
    return np.mean(np.maximum(0, 1 + y * (X @ w + b)))


@mistake("hinge_loss", "You keep the negative terms. Take the maximum with 0, not the minimum.")
def minimum_for_maximum(w, b, X, y):
    return np.mean(np.minimum(0, 1 - y * (X @ w + b)))


@mistake(
    "hinge_loss", "You average over the rows with a loss only. Divide by the number of all rows."
)
def hinge_mean_of_active(w, b, X, y):
    terms = 1 - y * (X @ w + b)
    return np.mean(terms[terms > 0])


@mistake("hinge_loss", "Yours is the squared hinge. Leave each row's term unsquared.")
def hinge_squared(w, b, X, y):
    return np.mean(np.maximum(0, 1 - y * (X @ w + b)) ** 2)


@mistake("hinge_loss", PAIRED_WITH_EVERY_LABEL)
def hinge_broadcast(w, b, X, y):
    return np.mean(np.maximum(0, 1 - y[:, None] * (X @ w + b)))


@mistake("hinge_loss", PAIRED_WITH_EVERY_LABEL)
def hinge_broadcast_and_added_up(w, b, X, y):
    return np.sum(np.maximum(0, 1 - y[:, None] * (X @ w + b))) / len(y)


@mistake("hinge_subgradient", "You add up the rows' terms. The loss is a mean: divide by n.")
def subgradient_summed(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w + b) < 1), X, 1)


@mistake(
    "hinge_subgradient", "You count rows with a margin below 0, as the perceptron does. Use 1."
)
def threshold_zero(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w + b) < 0), X, len(y))


@mistake("hinge_subgradient", "You count the rows with a margin above 1. It is those below 1.")
def threshold_reversed(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w + b) > 1), X, len(y))


@mistake("hinge_subgradient", "You count every row. Those with a margin above 1 add nothing.")
def every_row_active(w, b, X, y):
    return hinge_slopes(y, X, len(y))


@mistake(
    "hinge_subgradient", "You divide by the number of active rows. Divide by that of all rows."
)
def mean_of_active(w, b, X, y):
    active = y * (X @ w + b) < 1
    return hinge_slopes(y * active, X, max(1, active.sum()))


@mistake("hinge_subgradient", "dw is right, but db has the wrong sign: an active row adds -y / n.")
def bias_slope_sign(w, b, X, y):
    dw, db = hinge_slopes(y * (y * (X @ w + b) < 1), X, len(y))
    return dw, -db


@mistake(
    "hinge_subgradient", "Your margins subtract the bias. In this lesson they are y (X @ w + b)."
)
def margin_bias_subtracted(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w - b) < 1), X, len(y))


@mistake("hinge_subgradient", "Your margins leave out the bias. They are y * (X @ w + b).")
def margin_without_bias(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w) < 1), X, len(y))


@mistake(
    "hinge_subgradient", "Your margin is y * (X @ w) + b. The bias belongs inside the brackets."
)
def margin_brackets(w, b, X, y):
    return hinge_slopes(y * (y * (X @ w) + b < 1), X, len(y))


@mistake("hinge_subgradient", "You compare the score X @ w + b with 1. The margin is y times that.")
def margin_without_label(w, b, X, y):
    return hinge_slopes(y * (X @ w + b < 1), X, len(y))


@mistake("hinge_subgradient", "Rows with y = -1 add nothing in yours. The labels are not 0 and 1.")
def negative_rows_dropped(w, b, X, y):
    return hinge_slopes((y > 0) * (y * (X @ w + b) < 1) * 1.0, X, len(y))


@mistake("hinge_subgradient", "The labels are -1 and +1 already. 2 y - 1 turns the -1 into -3.")
def slope_labels_converted(w, b, X, y):
    y = 2 * y - 1
    return hinge_slopes(y * (y * (X @ w + b) < 1), X, len(y))


@mistake(
    "hinge_subgradient", "Your dw includes w, the slope of a penalty. This loss has no penalty."
)
def penalty_added(w, b, X, y):
    dw, db = hinge_slopes(y * (y * (X @ w + b) < 1), X, len(y))
    return dw + w, db


@mistake(
    "hinge_subgradient",
    "A row with a margin of exactly 1 counts in your db but not in your dw. Either choice is "
    "right, but it must be the same in both.",
)
def kink_counted_once(w, b, X, y):
    margins = y * (X @ w + b)
    return hinge_slopes(y * (margins < 1), X, len(y))[0], -np.mean(y * (margins <= 1))


@mistake(
    "hinge_subgradient",
    "You work with X @ w - b, in the margins and in db. In this lesson the score is X @ w + b.",
)
def other_bias_convention(w, b, X, y):
    dw, db = hinge_slopes(y * (y * (X @ w - b) < 1), X, len(y))
    return dw, -db


@mistake("gd_step", "You step along the gradient, which is uphill. Subtract the step.")
def ascent(w, grad, lr):
    return w + lr * grad


@mistake("gd_step", "You return the step. Return where it leads: the new weights.")
def step_returned(w, grad, lr):
    return -lr * grad


@mistake("gd_step", "You return lr * grad. Subtract that from w, and return the new weights.")
def scaled_gradient_returned(w, grad, lr):
    return lr * grad


@mistake(
    "gd_step", "The rate scales the gradient alone. Yours scales w as well: check the brackets."
)
def rate_on_both(w, grad, lr):
    return lr * (w - grad)


@mistake("gd_step", "You divide the gradient by the rate. Multiply by it.")
def rate_divides(w, grad, lr):
    return w - grad / lr


@mistake("gd_step", "w and grad have changed places: it is w that moves, against grad.")
def roles_swapped(w, grad, lr):
    return grad - lr * w


@mistake("gradient_descent", "Every step uses the gradient at w0. Take it afresh at the current w.")
def stale_gradient(grad_fn, w0, lr, n_steps):
    return w0 - n_steps * lr * grad_fn(w0)


@mistake("gradient_descent", "You take one step too few. range(n_steps) runs n_steps times.")
def one_step_short(grad_fn, w0, lr, n_steps):
    for _ in range(1, n_steps):
        w0 = w0 - lr * grad_fn(w0)
    return w0


@mistake("gradient_descent", "You take one step too many. range(n_steps) runs n_steps times.")
def one_step_over(grad_fn, w0, lr, n_steps):
    for _ in range(n_steps + 1):
        w0 = w0 - lr * grad_fn(w0)
    return w0


@mistake(
    "gradient_descent",
    "You end one step from w0, whatever n_steps is. Is `return` inside the loop, or does each step "
    "start from w0 again?",
)
def single_step(grad_fn, w0, lr, n_steps):
    return w0 - lr * grad_fn(w0)


@mistake("gradient_descent", "You step along the gradient, which is uphill. Subtract each step.")
def repeated_ascent(grad_fn, w0, lr, n_steps):
    for _ in range(n_steps):
        w0 = w0 + lr * grad_fn(w0)
    return w0


@mistake(
    "gradient_descent",
    "You move one coordinate at a time, with a new gradient for each. Move them all together.",
)
def coordinates_in_turn(grad_fn, w0, lr, n_steps):
    w = w0.copy()
    for _ in range(n_steps):
        for j in range(len(w)):
            w[j] -= lr * grad_fn(w)[j]
    return w


@mistake("gradient_descent", "gd_step returns the new weights. Yours subtracts them as if a step.")
def weights_as_step(grad_fn, w0, lr, n_steps):
    for _ in range(n_steps):
        w0 = w0 - (w0 - lr * grad_fn(w0))
    return w0


@mistake("gradient_descent", "You return the whole path. Return only the weights at its end.")
def history_returned(grad_fn, w0, lr, n_steps):
    path = [w0]
    for _ in range(n_steps):
        path.append(path[-1] - lr * grad_fn(path[-1]))
    return path


@mistake(
    "gradient_descent",
    "With n_steps = 0 you still take a step. Is the first one taken before the loop?",
)
def step_before_loop(grad_fn, w0, lr, n_steps):
    for _ in range(max(1, n_steps)):
        w0 = w0 - lr * grad_fn(w0)
    return w0


@mistake("gradient_descent", "You return the last step. Return the weights that it leads to.")
def last_step_returned(grad_fn, w0, lr, n_steps):
    step = 0 * w0
    for _ in range(n_steps):
        step = lr * grad_fn(w0)
        w0 = w0 - step
    return step


@mistake("gradient_descent", "You return the last gradient. Return the weights.")
def last_gradient_returned(grad_fn, w0, lr, n_steps):
    grad = 0 * w0
    for _ in range(n_steps):
        grad = grad_fn(w0)
        w0 = w0 - lr * grad
    return grad


@mistake(
    "gradient_descent",
    "Each step is stored as if it were the new weights. Subtract it from them.",
)
def step_as_weights(grad_fn, w0, lr, n_steps):
    for _ in range(n_steps):
        w0 = -lr * grad_fn(w0)
    return w0


@mistake(
    "gradient_descent", "You stop early when the gradient is small. Take exactly n_steps steps."
)
def stops_when_flat(grad_fn, w0, lr, n_steps):
    w = w0
    for _ in range(n_steps):
        if np.linalg.norm(slope := grad_fn(w)) < 1e-6:
            break
        w = w - lr * slope
    return w


@mistake("gradient_descent", "You stop early when a step is small. Take exactly n_steps steps.")
def stops_when_slow(grad_fn, w0, lr, n_steps):
    w = w0
    for _ in range(n_steps):
        step = lr * grad_fn(w)
        w = w - step
        if np.linalg.norm(step) < 1e-4:
            break
    return w
