"""What a check can learn of a call beside its result, when that cannot cross between processes.

A figure, a network and an autograd graph all stay with the code that made them. A *reading* is
taken there, and gives plain data. It is asked for as an attribute of the result, under a name in
angle brackets that no real attribute has.
"""

import io
import pickle
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from autograder.values import wire
from autograder.values.figures import bars_in, points_in

BARS = "<bars>"
POINTS = "<points>"
ARGUMENT = "<argument {}>"  # the one at this position, as the call left it
GRADIENT = "<gradient {}>"  # of the result by autograd, for the arguments at these positions
UNPICKLE = "<unpickle>"  # called as a function, it builds what `pickled_networks` describes


def is_reading(name: str) -> bool:
    return name.startswith("<")


def take_reading(name: str, result: Any, arguments: Sequence[Any] = ()) -> Any:
    """Take a reading of a call that had these arguments, and gave this result."""
    if name in (BARS, POINTS):
        return bars_in(result) if name == BARS else points_in(result)
    word, *positions = name.strip("<>").split()
    chosen = [arguments[int(each)] for each in positions]
    return contents_of(chosen[0]) if word == "argument" else _gradient(result, chosen)


def contents_of(value: Any) -> Any:
    """Return a network's weights and buffers by name. Any other value stays as it is."""
    torch = sys.modules.get("torch")
    return dict(value.state_dict()) if torch and isinstance(value, torch.nn.Module) else value


def _gradient(result: Any, inputs: list[Any]) -> tuple[Any, ...] | None:
    """Return None if no gradient flows from the result to any of the inputs."""
    torch = sys.modules["torch"]
    if not (isinstance(result, torch.Tensor) and result.requires_grad):
        return None
    slopes = torch.autograd.grad(result.sum(), inputs, allow_unused=True, retain_graph=True)
    if all(each is None for each in slopes):
        return None
    pairs = zip(inputs, slopes, strict=True)
    return tuple(torch.zeros_like(each) if slope is None else slope for each, slope in pairs)


# A network that a check has built goes to the student as a pickle, which is safe in that direction.


def is_network(value: Any) -> bool:
    """Recognise a PyTorch module, or an optimiser, which holds the weights of one."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module | torch.optim.Optimizer)


def pickled_networks(networks: list[Any]) -> bytes:
    """Pickle networks and optimisers together, so that their copies share their weights too."""
    _NetworkPickler(file := io.BytesIO()).dump(networks)
    return file.getvalue()


class _NetworkPickler(pickle.Pickler):
    """PyTorch's own pickles hold addresses, which would make equal calls differ, and no `.grad`."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules["torch"]
        if isinstance(value, torch.Tensor):
            return _tensor, (wire.encode(value), isinstance(value, torch.nn.Parameter))
        if isinstance(value, type | FunctionType):
            package = value.__module__.partition(".")[0]
            if package not in {"torch", "autograder", *sys.stdlib_module_names}:
                raise TypeError(
                    f"the student's process has no {value.__name__}: build a network that is an "
                    "argument from the classes of torch.nn alone"
                )
        return NotImplemented


def _tensor(encoded: bytes, is_parameter: bool) -> Any:
    tensor = wire.decode(encoded)
    if not is_parameter:
        return tensor
    parameter = sys.modules["torch"].nn.Parameter(tensor.detach(), tensor.requires_grad)
    parameter.grad = tensor.grad
    return parameter
