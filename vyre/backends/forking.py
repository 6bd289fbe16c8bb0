"""Refuses a GPU to a forked child. A driver's threads do not survive a fork, so it would hang."""

import os
from functools import cache

from vyre.errors import VyreError


@cache
def forks() -> list[None]:
    """Returns a list that gains an item in each child that is forked after the first call.

    Testing that list takes no system call, as comparing process ids would.
    """
    found: list[None] = []
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: found.append(None))
    return found


def check_process() -> None:
    """Raises VyreError in a child that was forked after its parent had opened a GPU."""
    if forks():
        raise VyreError(
            "this process was forked after its parent had opened the GPU",
            'start workers with multiprocessing.get_context("spawn")',
        )
