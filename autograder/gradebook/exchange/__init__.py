"""The course's exchange, whether nbgrader's shared folder or a custom one.

`inbound` reads what students have put there, `collecting` takes it in, and `outbound` sends
assignments and feedback.
"""

from autograder.gradebook.exchange.collecting import (
    collect_exchange,
    is_released,
    uncollected,
    used_exchange,
)

__all__ = ["collect_exchange", "is_released", "uncollected", "used_exchange"]
