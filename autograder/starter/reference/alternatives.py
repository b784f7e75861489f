"""Other right answers. The audit proves that each earns everything."""

from autograder.checks import alternative


@alternative("penalty")
def with_a_loop(w, strength):
    return sum(strength * weight * weight for weight in w)
