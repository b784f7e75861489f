import numpy as np


def penalty(w, strength):
    return strength * np.sum(w**2)


def penalty_gradient(w, strength):
    return 2 * strength * w
