"""Wrong answers. A student whose outputs match one is shown its hint."""

import numpy as np

from autograder.checks import mistake


@mistake("penalty", "You square the sum of the weights. Square each weight first.")
def square_of_sum(w, strength):
    return strength * np.sum(w) ** 2


@mistake("penalty_gradient", "The derivative of w² is 2w. Yours lacks the 2.")
def two_left_out(w, strength):
    return strength * w
