"""A call is known by its steps, which name the callables that it offers."""

from autograder.runtime.calls import Call, Offered


def test_calls_with_the_same_steps_are_one_whatever_they_offer():
    steps = Call().then("f", [1.0], {}, None).steps
    first, second = Call(steps, Offered(key=min)), Call(steps, Offered(key=max))
    assert len({first, second}) == 1
    assert (first.callables == second.callables) is True
    assert (first.callables != second.callables) is False
