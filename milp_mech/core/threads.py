"""Batches of NumPy or kernel work on two threads. Each is independent, so the results are reproducible."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")
Done = TypeVar("Done")

THREADS = 2


def on_threads(work: Callable[[Batch], Done], batches: Sequence[Batch]) -> list[Done]:
    if len(batches) < 2:
        return list(map(work, batches))
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(work, batches))
