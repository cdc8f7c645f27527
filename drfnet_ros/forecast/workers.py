"""Threads for the compiled kernels, which run without the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

_Item, _Result = TypeVar("_Item"), TypeVar("_Result")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # The threads share out whole jobs, so each runs its own on one core.
    return ThreadPoolExecutor(threads, "drfnet", torch.set_num_threads, (1,))


def share_out(
    job: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    if threads == 1 or len(items) == 1:
        return [job(item) for item in items]
    return list(_pool(threads).map(job, items))
