"""What learners get wrong. A hint must be true of any code that gives these outputs."""

import numpy as np
from solution import best_line, descent_path, mse_gradient, mse_loss, update_line

from autograder.checks import mistake


def partials(r, x):
    return 2 * np.mean(r), 2 * np.mean(r * x)


def through_centre(b, x, y):
    return np.mean(y) - b * np.mean(x), b


@mistake("predict", "a and b have changed places. Here a is the intercept, and b multiplies x.")
def roles_swapped(a, b, x):
    return a * x + b


@mistake("predict", "Your line passes through the origin: the intercept a is missing.")
def intercept_left_out(a, b, x):
    return b * x


@mistake("predict", "You subtract the intercept. The line is a + b x.")
def intercept_subtracted(a, b, x):
    return b * x - a


@mistake("predict", "You compute (a + b) x. Only b multiplies x: check the brackets.")
def both_multiply(a, b, x):
    return (a + b) * x


@mistake(
    "predict",
    "For an x of integers, your predictions are cut to whole numbers. An array made like x holds "
    "only integers: ask for dtype=float.",
)
def integer_result(a, b, x):
    heights = np.zeros_like(x)
    heights[:] = a + b * x
    return heights


@mistake("mse_loss", "You add up the squares. The loss is their mean: divide by their number.")
def squares_summed(a, b, x, y):
    return np.sum((a + b * x - y) ** 2)


@mistake("mse_loss", "Yours is half the loss. Some books divide by 2n; this lesson divides by n.")
def loss_halved(a, b, x, y):
    return np.mean((a + b * x - y) ** 2) / 2


@mistake(
    "mse_loss", "Yours is the square root of the loss. Leave the mean of the squares as it is."
)
def root_taken(a, b, x, y):
    return np.sqrt(np.mean((a + b * x - y) ** 2))


@mistake("mse_loss", "Yours is the mean absolute residual. Square each residual instead.")
def absolute_residuals(a, b, x, y):
    return np.mean(np.abs(a + b * x - y))


@mistake("mse_loss", "You average the residuals themselves, so they cancel. Square each one first.")
def never_squared(a, b, x, y):
    return np.mean(a + b * x - y)


@mistake("mse_loss", "You square after averaging. Square each residual, then average.")
def squared_after_mean(a, b, x, y):
    return np.mean(a + b * x - y) ** 2


@mistake("mse_loss", "You square the sum of the residuals. Square each one before you add them.")
def squared_after_sum(a, b, x, y):
    return np.sum(a + b * x - y) ** 2 / len(x)


@mistake("mse_loss", "Only y is squared in yours. Put brackets around the whole residual.")
def only_y_squared(a, b, x, y):
    return np.mean(a + b * x - y**2)


@mistake(
    "mse_loss",
    "In your residuals, b x has the wrong sign. Did you write y - a + b x, without brackets?",
)
def prediction_unbracketed(a, b, x, y):
    return np.mean((y - a + b * x) ** 2)


@mistake("mse_loss", "Yours is the loss of the line a x + b. Here a is the intercept: a + b x.")
def loss_roles_swapped(a, b, x, y):
    return np.mean((a * x + b - y) ** 2)


@mistake("mse_loss", "Only the last point counts in yours. In a loop, add to the total with +=.")
def last_point_only(a, b, x, y):
    return (a + b * x[-1] - y[-1]) ** 2 / len(x)


@mistake(
    "mse_loss",
    "Every prediction is paired with every y. A column of shape (n, 1) and a row of shape (n,) "
    "broadcast to (n, n): keep both flat.",
)
def loss_broadcast(a, b, x, y):
    return np.mean(((a + b * x)[:, None] - y) ** 2)


@mistake("mse_gradient", "Both derivatives are half their size. The slope of r² is 2r: keep the 2.")
def two_left_out(a, b, x, y):
    return partials((a + b * x - y) / 2, x)


@mistake("mse_gradient", "You add up the points' terms. The loss is a mean: divide by n.")
def gradient_summed(a, b, x, y):
    return partials((a + b * x - y) * len(x), x)


@mistake("mse_gradient", "You return the bare sums. Each needs the factor 2 / n in front.")
def bare_sums(a, b, x, y):
    return partials((a + b * x - y) * len(x) / 2, x)


@mistake("mse_gradient", "You divide by n twice. A mean has that division in it already.")
def divided_twice(a, b, x, y):
    return partials((a + b * x - y) / len(x), x)


@mistake(
    "mse_gradient",
    "Both derivatives have the wrong sign. With the factor +2 / n, the residual is the prediction "
    "minus y.",
)
def residual_reversed(a, b, x, y):
    return partials(y - (a + b * x), x)


@mistake(
    "mse_gradient",
    "Both derivatives have the wrong sign and half the size. The residual is the prediction minus "
    "y, and the factor is 2 / n.",
)
def reversed_and_halved(a, b, x, y):
    return partials((y - (a + b * x)) / 2, x)


@mistake("mse_gradient", "da is right, but your db is the same. In db, weight each residual by x.")
def x_left_out(a, b, x, y):
    return partials(a + b * x - y, 1)


@mistake(
    "mse_gradient",
    "da is right, but your db is da times the mean of x. Multiply each residual by its own x, and "
    "only then average.",
)
def means_multiplied(a, b, x, y):
    return partials(a + b * x - y, np.mean(x))


@mistake("mse_gradient", "da is right, but your db weights each residual by y. It is x.")
def weighted_by_y(a, b, x, y):
    return partials(a + b * x - y, y)


@mistake(
    "mse_gradient", "da is right, but in your db only y is multiplied by x. Check the brackets."
)
def only_y_weighted(a, b, x, y):
    return 2 * np.mean(a + b * x - y), 2 * np.mean(a + b * x - y * x)


@mistake("mse_gradient", "Your residuals are those of the line a x + b. Here it is a + b x.")
def gradient_roles_swapped(a, b, x, y):
    return partials(a * x + b - y, x)


@mistake(
    "mse_gradient",
    "In your residuals, b x has the wrong sign. Did you write y - a + b x, without brackets?",
)
def residual_unbracketed(a, b, x, y):
    return partials(-(y - a + b * x), x)


@mistake(
    "update_line",
    "Your new a is right, but your derivative for b is taken at that new a. Work out both "
    "derivatives before you change either number.",
)
def a_then_b(a, b, x, y, lr):
    a = a - lr * mse_gradient(a, b, x, y)[0]
    return a, b - lr * mse_gradient(a, b, x, y)[1]


@mistake(
    "update_line",
    "Your new b is right, but your derivative for a is taken at that new b. Work out both "
    "derivatives before you change either number.",
)
def b_then_a(a, b, x, y, lr):
    b = b - lr * mse_gradient(a, b, x, y)[1]
    return a - lr * mse_gradient(a, b, x, y)[0], b


@mistake("update_line", "You step along the gradient, which is uphill. Go against it.")
def ascent(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return a + lr * da, b + lr * db


@mistake("update_line", "You return the step. Return where it leads: the new a and b.")
def step_returned(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return -lr * da, -lr * db


@mistake("update_line", "You return lr times each derivative. Subtract those from a and b.")
def scaled_gradient_returned(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return lr * da, lr * db


@mistake("update_line", "You move a by the derivative for b, and b by that for a. Swap them back.")
def derivatives_crossed(a, b, x, y, lr):
    db, da = mse_gradient(a, b, x, y)
    return a - lr * da, b - lr * db


@mistake("update_line", "Your new a is right, but b moves by the derivative for a. Use its own.")
def one_derivative_for_both(a, b, x, y, lr):
    da, _ = mse_gradient(a, b, x, y)
    return a - lr * da, b - lr * da


@mistake("update_line", "The rate scales the derivatives alone. Yours scales a and b as well.")
def rate_on_both(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return lr * (a - da), lr * (b - db)


@mistake("update_line", "Your step has the rate 0.01, whatever lr is. Use the argument.")
def rate_fixed(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return a - 0.01 * da, b - 0.01 * db


@mistake("update_line", "Your step is half as long as it should be. Is the 2 of 2 / n missing?")
def step_halved(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return a - lr * da / 2, b - lr * db / 2


@mistake("update_line", "Your step is n times too long. The derivatives are means, and not sums.")
def step_summed(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    return a - lr * da * len(x), b - lr * db * len(x)


@mistake("update_line", "You stay put when the step would raise the loss. Take it all the same.")
def step_refused(a, b, x, y, lr):
    da, db = mse_gradient(a, b, x, y)
    new = a - lr * da, b - lr * db
    return new if mse_loss(*new, x, y) <= mse_loss(a, b, x, y) else (a, b)


@mistake(
    "best_line",
    "You return the slope first, as np.polyfit does. Here the intercept comes first: (a, b).",
)
def slope_first(x, y):
    return tuple(np.polyfit(x, y, 1))


@mistake(
    "best_line",
    "Your slope is the sum of x y over the sum of x². Subtract the means from x and y first.",
)
def never_centred(x, y):
    return through_centre(x @ y / (x @ x), x, y)


@mistake(
    "best_line", "Your slope's denominator is the sum of x². Subtract the mean before squaring."
)
def denominator_not_centred(x, y):
    return through_centre((x - x.mean()) @ y / (x @ x), x, y)


@mistake("best_line", "Your slope is divided by the spread of y. The denominator is that of x.")
def divided_by_spread_of_y(x, y):
    return through_centre(np.cov(x, y)[0, 1] / np.var(y, ddof=1), x, y)


@mistake("best_line", "Your slope is 1 over the right one. Is the fraction upside down?")
def slope_inverted(x, y):
    return through_centre(1 / best_line(x, y)[1], x, y)


@mistake(
    "best_line",
    "Your slope is n / (n - 1) times too large. If you use np.cov and np.var: the first divides by "
    "n - 1, and the second by n.",
)
def mixed_divisors(x, y):
    return through_centre(np.cov(x, y)[0, 1] / np.var(x), x, y)


@mistake("best_line", "Your b is the correlation of x and y, which is not the slope of the line.")
def correlation_for_slope(x, y):
    return through_centre(np.corrcoef(x, y)[0, 1], x, y)


@mistake("best_line", "b is right, but your a adds b times the mean of x. Subtract it.")
def intercept_sign(x, y):
    b = best_line(x, y)[1]
    return y.mean() + b * x.mean(), b


@mistake(
    "best_line",
    "b is right, but your a is just the mean of y. Subtract b times the mean of x, taken before "
    "any centring.",
)
def intercept_is_mean(x, y):
    return y.mean(), best_line(x, y)[1]


@mistake("best_line", "b is right, but in your a the means of x and y have changed places.")
def means_swapped(x, y):
    return through_centre(best_line(x, y)[1], y, x)


@mistake("best_line", "You predict x from y. The two arrays have changed places.")
def axes_swapped(x, y):
    return best_line(y, x)


@mistake("descent_path", "The start is missing from your path. Row 0 is (a, b) before any step.")
def start_left_out(a, b, x, y, rates):
    return descent_path(a, b, x, y, rates)[1:]


@mistake("descent_path", "Your path ends one row early. It needs the line after the last step too.")
def end_left_out(a, b, x, y, rates):
    return descent_path(a, b, x, y, rates)[:-1]


@mistake("descent_path", "You return only the last line. Return every line on the way, as rows.")
def only_the_end(a, b, x, y, rates):
    return tuple(descent_path(a, b, x, y, rates)[-1])


@mistake(
    "descent_path",
    "Every row shows the last line. If you change one array in place, the list holds that same "
    "array many times: append a copy.",
)
def history_aliased(a, b, x, y, rates):
    line = np.array([a, b])
    path = [line]
    for lr in rates:
        line -= lr * np.array(mse_gradient(*line, x, y))
        path.append(line)
    return np.array(path)


@mistake(
    "descent_path",
    "Every row after the start shows the last line. If you change one array in place, the list "
    "holds that same array many times: append a copy.",
)
def aliased_after_the_start(a, b, x, y, rates):
    path = descent_path(a, b, x, y, rates)
    path[1:] = path[-1]
    return path


@mistake("descent_path", "Each of your steps leaves from the start. Go on from the row before.")
def always_from_the_start(a, b, x, y, rates):
    return np.array([(a, b)] + [update_line(a, b, x, y, lr) for lr in rates])


@mistake("descent_path", "Every step uses the gradient at the start. Take it afresh at each row.")
def stale_gradient(a, b, x, y, rates):
    return np.array([a, b]) - np.outer(np.cumsum([0, *rates]), mse_gradient(a, b, x, y))


@mistake("descent_path", "Every step uses the first rate. Each has its own entry of rates.")
def first_rate_only(a, b, x, y, rates):
    return descent_path(a, b, x, y, [rates[0] for _ in rates])


@mistake("descent_path", "Your path stops after one step. Is `return` inside the loop?")
def single_step(a, b, x, y, rates):
    return descent_path(a, b, x, y, rates[:1])


@mistake(
    "descent_path",
    "In each step, your derivative for b is taken at the new a. Update both together, as "
    "update_line does.",
)
def path_in_turn(a, b, x, y, rates):
    path = [(a, b)]
    for lr in rates:
        a = update_line(a, b, x, y, lr)[0]
        b = update_line(a, b, x, y, lr)[1]
        path.append((a, b))
    return np.array(path)


@mistake("decaying_rates", "Your t starts at 1. It starts at 0, so that the first rate is lr0.")
def counted_from_one(lr0, decay, n_steps):
    return lr0 / (1 + decay * np.arange(1, n_steps + 1))


@mistake("decaying_rates", "You return one rate too many. The last t is n_steps - 1.")
def one_rate_over(lr0, decay, n_steps):
    return lr0 / (1 + decay * np.arange(n_steps + 1))


@mistake("decaying_rates", "You compute lr0 + decay t. Put all of 1 + decay t in brackets.")
def denominator_unbracketed(lr0, decay, n_steps):
    return lr0 / 1 + decay * np.arange(n_steps)


@mistake("decaying_rates", "You multiply lr0 by 1 + decay t, so the rates grow. Divide by it.")
def rates_grow(lr0, decay, n_steps):
    return lr0 * (1 + decay * np.arange(n_steps))


@mistake(
    "decaying_rates",
    "You divide the rate before by 1 + decay t, so the divisions pile up. Divide lr0 each time.",
)
def decay_compounded(lr0, decay, n_steps):
    return lr0 / np.cumprod(1 + decay * np.arange(n_steps))


@mistake("decaying_rates", "You divide by (1 + decay) to the power t. The divisor is 1 + decay t.")
def decay_geometric(lr0, decay, n_steps):
    return lr0 / (1 + decay) ** np.arange(n_steps)


@mistake("decaying_rates", "You return one rate, that for t = n_steps. Return one for each step.")
def single_rate(lr0, decay, n_steps):
    return lr0 / (1 + decay * n_steps)


@mistake("decaying_rates", "For 0 steps you still return lr0. The result is then empty.")
def never_empty(lr0, decay, n_steps):
    return np.array([lr0] + [lr0 / (1 + decay * t) for t in range(1, n_steps)])


@mistake("mse_loss", "Yours is the variance of the residuals, which takes their mean away first.")
def variance_of_residuals(a, b, x, y):
    return np.var(a + b * x - y)
