"""What learners get wrong. A hint must be true of any code that gives these outputs."""

import numpy as np
from scipy.special import expit, logit
from solution import fit_logistic

from autograder.checks import mistake


def visits(X, y, n_passes):
    return list(zip(X, y, strict=True)) * n_passes


def per_sample(w, b, rows, updates, w_rate, b_rate):
    """Returns (w, b, n_updates). `updates(product, b, label)` says whether a row moves them."""
    n_updates = 0
    for row, label in rows:
        if updates(row @ w, b, label):
            w, b, n_updates = w + w_rate * label * row, b + b_rate * label, n_updates + 1
    return w, b, n_updates


def in_the_band(product, b, label):
    return label * (product + b) < 1


def misclassified(product, b, label):
    return label * (product + b) <= 0


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def descend(w, rows, errors_of, lr, n_steps):
    for _ in range(n_steps):
        w = w - lr * rows.T @ errors_of(rows @ w) / len(rows)
    return w


def fit_each(X, targets, lr, n_steps):
    return np.array([fit_logistic(np.zeros(X.shape[1] + 1), X, y, lr, n_steps) for y in targets])


@mistake("classify", "You return the scores. Return only their signs.")
def scores_returned(w, b, X):
    return X @ w + b


@mistake("classify", "Your labels are 0 and 1, or False and True. The negative side gets -1.")
def zero_one_labels(w, b, X):
    return X @ w + b > 0


@mistake("classify", "Your scores leave out the bias. They are X @ w + b.")
def sign_without_bias(w, b, X):
    return np.sign(X @ w)


@mistake("classify", "You subtract the bias. In this lesson the score is X @ w + b.")
def sign_bias_subtracted(w, b, X):
    return np.sign(X @ w - b)


@mistake("classify", "You add the bias after taking the sign. It belongs inside, in the score.")
def bias_after_sign(w, b, X):
    return np.sign(X @ w) + b


@mistake("classify", "Your labels are the wrong way round. A positive score gets +1.")
def sides_swapped(w, b, X):
    return -np.sign(X @ w + b)


@mistake(
    "classify",
    "You get a sign for each entry of X. A row's score adds up its products: X @ w, not X * w.",
)
def sign_of_each_entry(w, b, X):
    return np.sign(X * w + b)


@mistake("classify", "A score of exactly 0 gets +1 in yours. It is on neither side, and gets 0.")
def zero_is_positive(w, b, X):
    return np.where(X @ w + b >= 0, 1, -1)


@mistake("classify", "A score of exactly 0 gets -1 in yours. It is on neither side, and gets 0.")
def zero_is_negative(w, b, X):
    return np.where(X @ w + b > 0, 1, -1)


@mistake("signed_margins", "You return the scores. A margin is the score times the label.")
def label_left_out(w, b, X, y):
    return X @ w + b


@mistake("signed_margins", "The label must multiply the bias too: put the whole score in brackets.")
def bias_outside_brackets(w, b, X, y):
    return y * (X @ w) + b


@mistake("signed_margins", "You subtract the bias. In this lesson the score is X @ w + b.")
def margin_bias_subtracted(w, b, X, y):
    return y * (X @ w - b)


@mistake("signed_margins", "Your scores leave out the bias. They are X @ w + b.")
def margin_without_bias(w, b, X, y):
    return y * (X @ w)


@mistake("signed_margins", "You divide by the length of w. That gives distances, not margins.")
def distances(w, b, X, y):
    return y * (X @ w + b) / np.linalg.norm(w)


@mistake("signed_margins", "None of yours is negative. A row on the wrong side has a margin < 0.")
def absolute_scores(w, b, X, y):
    return np.abs(X @ w + b)


@mistake("signed_margins", "You keep only each margin's sign. Use the score, not the guess.")
def signs_of_margins(w, b, X, y):
    return y * np.sign(X @ w + b)


@mistake("signed_margins", "You return each row's hinge loss. Return the margin itself.")
def hinge_terms(w, b, X, y):
    return np.maximum(0, 1 - y * (X @ w + b))


@mistake(
    "signed_margins",
    "Every score is paired with every label. A column of shape (n, 1) and a row of shape (n,) "
    "broadcast to (n, n): keep both flat.",
)
def margins_broadcast(w, b, X, y):
    return y[:, None] * (X @ w + b)


@mistake("svm_descent", "You update on mistakes only, as the perceptron does. Update below 1.")
def threshold_zero(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, lr, lr)[:2]


@mistake("svm_descent", "You update on every row. One with a margin above 1 changes nothing.")
def every_row_updates(w_start, b_start, X, y, lr, n_passes):
    return w_start + n_passes * lr * y @ X, b_start + n_passes * lr * y.sum()


@mistake("svm_descent", "You compare the score with 1. The margin is the label times the score.")
def score_for_margin(w_start, b_start, X, y, lr, n_passes):
    rows = visits(X, y, n_passes)
    return per_sample(w_start, b_start, rows, lambda z, b, _: z + b < 1, lr, lr)[:2]


@mistake("svm_descent", "In your margin the label must multiply the bias too. Check the brackets.")
def margin_brackets(w_start, b_start, X, y, lr, n_passes):
    rows = visits(X, y, n_passes)
    return per_sample(w_start, b_start, rows, lambda z, b, label: label * z + b < 1, lr, lr)[:2]


@mistake("svm_descent", "Your steps go uphill. The slope is -y x, so a step down adds lr * y * x.")
def hinge_ascent(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, -lr, -lr)[:2]


@mistake("svm_descent", "Your bias moves the wrong way. An update adds lr * y to it.")
def bias_step_sign(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, lr, -lr)[:2]


@mistake("svm_descent", "Your bias never moves. Each update also adds lr * y to it.")
def bias_stays(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, lr, 0)[:2]


@mistake("svm_descent", "Your bias moves by the whole label. The rate scales its step as well.")
def bias_without_rate(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, lr, 1)[:2]


@mistake("svm_descent", "You divide each step by n. A step follows one row's loss, not the mean.")
def steps_divided(w_start, b_start, X, y, lr, n_passes):
    rate = lr / len(y)
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, rate, rate)[:2]


@mistake("svm_descent", "You start from zero. Start from w_start and b_start.")
def svm_from_zero(w_start, b_start, X, y, lr, n_passes):
    return per_sample(0 * w_start, 0.0, visits(X, y, n_passes), in_the_band, lr, lr)[:2]


@mistake(
    "svm_descent",
    "You end one pass from the start, whatever n_passes is. Is the outer loop missing, is `return` "
    "inside it, or does each pass start afresh?",
)
def single_pass(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, 1), in_the_band, lr, lr)[:2]


@mistake("svm_descent", "You make one pass too few. range(n_passes) runs n_passes times.")
def one_pass_short(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes - 1), in_the_band, lr, lr)[:2]


@mistake(
    "svm_descent",
    "You take all the margins at the start of a pass. Take each row's margin when you reach it, "
    "with the latest w and b.",
)
def stale_margins(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for _ in range(n_passes):
        pull = y * (y * (X @ w + b) < 1)
        w, b = w + lr * pull @ X, b + lr * pull.sum()
    return w, b


@mistake(
    "svm_descent", "You take one step a pass, down the mean loss. Update after each single row."
)
def full_batch(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for _ in range(n_passes):
        pull = y * (y * (X @ w + b) < 1) / len(y)
        w, b = w + lr * pull @ X, b + lr * pull.sum()
    return w, b


@mistake(
    "svm_descent", "You take the margin again between moving w and moving b. One test decides both."
)
def tested_twice(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for row, label in visits(X, y, n_passes):
        w = w + lr * label * row * in_the_band(row @ w, b, label)
        b = b + lr * label * in_the_band(row @ w, b, label)
    return w, b


@mistake("perceptron", "You update below a margin of 1, as the SVM does. Update on mistakes only.")
def threshold_one(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), in_the_band, lr, lr)


@mistake(
    "perceptron",
    "Your steps are twice as long as the rule's. With labels of -1 and +1, the label minus the "
    "guess is ±2: use the label alone.",
)
def label_minus_guess(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, 2 * lr, 2 * lr)


@mistake("perceptron", "You step with a rate of 1, whatever lr is. Multiply both updates by lr.")
def rate_left_out(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, 1, 1)


@mistake("perceptron", "Your updates make each mistake worse. Add lr * y * x: do not subtract it.")
def updates_subtracted(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, -lr, -lr)


@mistake("perceptron", "Your bias never moves. Each update also adds lr * y to it.")
def perceptron_bias_stays(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, lr, 0)


@mistake("perceptron", "You start from zero. Start from w_start and b_start.")
def perceptron_from_zero(w_start, b_start, X, y, lr, n_passes):
    return per_sample(0 * w_start, 0.0, visits(X, y, n_passes), misclassified, lr, lr)


@mistake("perceptron", "w and b are right, but you count every visit. Count only the updates.")
def visits_counted(w_start, b_start, X, y, lr, n_passes):
    rows = visits(X, y, n_passes)
    return *per_sample(w_start, b_start, rows, misclassified, lr, lr)[:2], len(rows)


@mistake(
    "perceptron", "w and b are right, but your count is of the last pass. Count all the passes."
)
def count_restarts(w_start, b_start, X, y, lr, n_passes):
    result = w_start, b_start, 0
    for _ in range(n_passes):
        result = per_sample(*result[:2], visits(X, y, 1), misclassified, lr, lr)
    return result


@mistake("perceptron", "w and b are right, but the result has a third part: the number of updates.")
def count_left_out(w_start, b_start, X, y, lr, n_passes):
    return per_sample(w_start, b_start, visits(X, y, n_passes), misclassified, lr, lr)[:2]


@mistake(
    "perceptron",
    "A margin of exactly 0 causes no update in yours, so from zero it never moves. It is a "
    "mistake too: compare with <=.",
)
def zero_margin_passes(w_start, b_start, X, y, lr, n_passes):
    rows = visits(X, y, n_passes)
    return per_sample(w_start, b_start, rows, lambda z, b, label: label * (z + b) < 0, lr, lr)


@mistake(
    "perceptron",
    "You take a score of exactly 0 for a guess of +1. It is a mistake whatever the label is.",
)
def zero_guesses_positive(w_start, b_start, X, y, lr, n_passes):
    rows = visits(X, y, n_passes)
    return per_sample(w_start, b_start, rows, lambda z, b, t: (z + b >= 0) != (t > 0), lr, lr)


@mistake("fit_logistic", "You add up the rows' gradients. The loss is a mean: divide by n.")
def gradient_summed(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda z: expit(z) - y, lr * len(y), n_steps)


@mistake("fit_logistic", "Your steps go uphill. The error is p - y, and the step is subtracted.")
def bce_ascent(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda z: y - expit(z), lr, n_steps)


@mistake("fit_logistic", "Your column of ones is the last. The bias comes first, and so must it.")
def ones_last(w_start, X, y, lr, n_steps):
    return descend(w_start, np.roll(with_ones(X), -1, axis=1), lambda z: expit(z) - y, lr, n_steps)


@mistake("fit_logistic", "The sigmoid is left out: your error is the score minus y, not p - y.")
def sigmoid_left_out(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda z: z - y, lr, n_steps)


@mistake("fit_logistic", "You round the probabilities to 0 or 1. The gradient needs p itself.")
def hard_predictions(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda z: (z > 0) - y, lr, n_steps)


@mistake("fit_logistic", "Your errors have an extra factor p (1 - p). Under BCE, it cancels.")
def extra_sigmoid_slope(w_start, X, y, lr, n_steps):
    rows = with_ones(X)
    return descend(w_start, rows, lambda z: (expit(z) - y) * expit(z) * expit(-z), lr, n_steps)


@mistake("fit_logistic", "You start from zero. Start from w_start.")
def logistic_from_zero(w_start, X, y, lr, n_steps):
    return descend(0 * w_start, with_ones(X), lambda z: expit(z) - y, lr, n_steps)


@mistake(
    "fit_logistic", "Every step uses the probabilities at w_start. Take them afresh each time."
)
def stale_probabilities(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda _: expit(with_ones(X) @ w_start) - y, lr, n_steps)


@mistake("fit_logistic", "You take one step too few. range(n_steps) runs n_steps times.")
def one_step_short(w_start, X, y, lr, n_steps):
    return descend(w_start, with_ones(X), lambda z: expit(z) - y, lr, n_steps - 1)


@mistake(
    "fit_logistic", "You update after each row. Here one step uses the mean over all the rows."
)
def row_by_row(w_start, X, y, lr, n_steps):
    w = w_start
    for row, label in visits(with_ones(X), y, n_steps):
        w = w - lr * (expit(row @ w) - label) * row
    return w


@mistake(
    "fit_logistic",
    "You move one weight at a time, with new probabilities for each. Move them all together.",
)
def coordinates_in_turn(w_start, X, y, lr, n_steps):
    rows, w = with_ones(X), w_start.copy()
    for j in list(range(len(w))) * n_steps:
        w[j] -= lr * np.mean(rows[:, j] * (expit(rows @ w) - y))
    return w


@mistake("boundary_line", "You give the line for 0.5, whatever p is. The score is ln(p / (1 - p)).")
def level_ignored(w, x1, p):
    return -(w[0] + w[1] * x1) / w[2]


@mistake("boundary_line", "You set the score equal to p. It must equal ln(p / (1 - p)).")
def probability_as_score(w, x1, p):
    return (p - w[0] - w[1] * x1) / w[2]


@mistake("boundary_line", "You give the line for 1 - p. Check the sign of ln(p / (1 - p)).")
def odds_inverted(w, x1, p):
    return (-logit(p) - w[0] - w[1] * x1) / w[2]


@mistake(
    "boundary_line", "Your logarithm has base 10. The natural one, np.log, undoes the sigmoid."
)
def base_ten(w, x1, p):
    return (np.log10(p / (1 - p)) - w[0] - w[1] * x1) / w[2]


@mistake("boundary_line", "You add w[0] and w[1] * x1. On the other side, they are subtracted.")
def terms_not_negated(w, x1, p):
    return (logit(p) + w[0] + w[1] * x1) / w[2]


@mistake("boundary_line", "Your line slopes the wrong way. w[1] * x1 is subtracted, like the bias.")
def slope_sign(w, x1, p):
    return (logit(p) - w[0] + w[1] * x1) / w[2]


@mistake("boundary_line", "Only the last term is divided by w[2] in yours. Check the brackets.")
def only_slope_divided(w, x1, p):
    return logit(p) - w[0] - w[1] * x1 / w[2]


@mistake("boundary_line", "You take w[2] for the bias. The bias comes first, in w[0].")
def bias_last(w, x1, p):
    return (logit(p) - w[2] - w[0] * x1) / w[1]


@mistake("boundary_line", "w[1] and w[2] have changed places. Solve for x2, whose weight is w[2].")
def solved_for_x1(w, x1, p):
    return (logit(p) - w[0] - w[2] * x1) / w[1]


@mistake("one_against_rest", "You give the rest the label -1. fit_logistic takes 0 and 1.")
def rest_is_minus_one(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [2.0 * (labels == k) - 1 for k in range(n_classes)], lr, n_steps)


@mistake("one_against_rest", "Your weights have the wrong sign. Class k gets y = 1, the rest 0.")
def rest_against_one(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [labels != k for k in range(n_classes)], lr, n_steps)


@mistake(
    "one_against_rest",
    "You fit every row to the class numbers themselves. For row k, turn them into 1 for class k "
    "and 0 for the rest.",
)
def class_numbers_as_targets(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [labels] * n_classes, lr, n_steps)


@mistake("one_against_rest", "Your row k is fitted to class k + 1. The classes start at 0.")
def classes_from_one(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [labels == k + 1 for k in range(n_classes)], lr, n_steps)


@mistake(
    "one_against_rest", "Each of your fits starts where the last ended. Start each from zeros."
)
def start_carried_over(X, labels, n_classes, lr, n_steps):
    table = [np.zeros(X.shape[1] + 1)]
    for k in range(n_classes):
        table.append(fit_logistic(table[-1], X, labels == k, lr, n_steps))
    return np.array(table[1:])


@mistake(
    "one_against_rest",
    "Every row holds the last class's weights. Is one array reused for all the rows, or every row "
    "overwritten in each turn of the loop?",
)
def rows_aliased(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [labels == n_classes - 1] * n_classes, lr, n_steps)


@mistake("one_against_rest", "Each of your models sees only its own class. Fit each on all of X.")
def own_rows_only(X, labels, n_classes, lr, n_steps):
    return np.vstack([fit_each(X[labels == k], [1.0], lr, n_steps) for k in range(n_classes)])


@mistake(
    "one_against_rest",
    "You fit only the classes that occur in labels. Each of the n_classes needs its row.",
)
def classes_that_occur(X, labels, n_classes, lr, n_steps):
    return fit_each(X, [labels == k for k in np.unique(labels)], lr, n_steps)


@mistake(
    "nonconvex_pair",
    "You return the lesson's pair, which was chosen for its single example and fails on this "
    "data. Test a pair on x and y before you return it.",
)
def pair_from_the_lesson(x, y):
    return (-3, -3), (0, 0)


@mistake(
    "nonconvex_pair",
    "You return one pair for all data, and it fails when a label is rare. Test a pair on x and y "
    "before you return it.",
)
def pair_for_common_labels(x, y):
    return (-10, 0), (-2, 0)


@mistake("classify", "You count a score near 0 as 0. Only a score of exactly 0 gets that label.")
def near_zero_as_zero(w, b, X):
    return np.where(np.isclose(X @ w + b, 0), 0, np.sign(X @ w + b))


@mistake(
    "svm_descent", "You stop once every row is on its own side. Go on: margins are still below 1."
)
def stops_when_separated(w_start, b_start, X, y, lr, n_passes):
    w, b = w_start, b_start
    for _ in range(n_passes):
        w, b, _ = per_sample(w, b, visits(X, y, 1), in_the_band, lr, lr)
        if np.all(y * (X @ w + b) > 0):
            break
    return w, b


@mistake("perceptron", "You stop when a pass ends where it began. Its updates still count.")
def stops_in_a_circle(w_start, b_start, X, y, lr, n_passes):
    w, b, n_updates = w_start, b_start, 0
    for _ in range(n_passes):
        before = np.append(w, b)
        w, b, count = per_sample(w, b, visits(X, y, 1), misclassified, lr, lr)
        n_updates += count
        if np.array_equal(before, np.append(w, b)):
            break
    return w, b, n_updates


@mistake(
    "fit_logistic",
    "You stop early when every row is classified rightly. Take exactly n_steps steps.",
)
def stops_when_accurate(w_start, X, y, lr, n_steps):
    w = w_start
    for _ in range(n_steps):
        if np.array_equal(with_ones(X) @ w > 0, y):
            break
        w = descend(w, with_ones(X), lambda z: expit(z) - y, lr, 1)
    return w


@mistake("fit_logistic", "You stop early when the gradient is small. Take exactly n_steps steps.")
def stops_when_flat(w_start, X, y, lr, n_steps):
    w = w_start
    for _ in range(n_steps):
        slope = with_ones(X).T @ (expit(with_ones(X) @ w) - y) / len(y)
        if np.linalg.norm(slope) < 1e-3:
            break
        w = w - lr * slope
    return w
