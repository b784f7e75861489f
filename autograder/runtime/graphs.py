"""Carries PyTorch's autograd graph through a stand-in, whose code runs in another process.

A tensor that needs a gradient reaches the solution as a copy, which is a leaf there. Both sides
list these *inputs* in the same order. For each tensor that the solution computes from them, the
grader keeps the graph, and the student's process gets one node that joins it to the real inputs.
The backward pass of that node calls back, as the stand-in did.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from autograder.values.kinds.tensors import is_tensor

Backward = Callable[[Any], Sequence[Any]]  # from a tensor's gradient to those of the inputs


def tracked_in(value: Any) -> list[Any]:
    """List the tensors in a value that need a gradient."""
    if isinstance(value, tuple | list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return [each for part in parts for each in tracked_in(part)]
    return [value] if is_tensor(value) and value.requires_grad else []


def backward_of(value: Any, inputs: Sequence[Any]) -> Backward | None:
    """In the grader, return the backward pass of a value, if it is a tensor that has one."""
    if not (is_tensor(value) and (value.grad_fn or any(value is each for each in inputs))):
        return None
    leaves, grad = tuple(inputs), sys.modules["torch"].autograd.grad
    return lambda upstream: grad(value, leaves, upstream, retain_graph=True, allow_unused=True)


def joined(tensor: Any, inputs: Sequence[Any], backward: Backward) -> Any:
    """In the student's process, make a tensor depend on the inputs."""
    return _node_class().apply(tensor, backward, *inputs)


@cache
def _node_class() -> Any:
    function: Any = sys.modules["torch"].autograd.Function

    class Solution(function):  # type: ignore[misc]  # PyTorch is optional
        @staticmethod
        def forward(context: Any, tensor: Any, backward: Backward, *inputs: Any) -> Any:
            context.to_inputs = backward
            return tensor.clone()

        @staticmethod
        def backward(context: Any, upstream: Any) -> tuple[Any, ...]:
            return None, None, *context.to_inputs(upstream)

    return Solution
