"""A parallel `map` with low latency, for the shards of a training step."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

Mapper = Callable[[Callable[[int], None], range], Iterable[Any]]


@contextmanager
def open_thread_mapper(n_threads: int) -> Iterator[Mapper]:
    """Yield a `map` that distributes its calls over `n_threads` threads, including the caller's."""
    if n_threads <= 1:
        yield map
        return
    with ThreadPoolExecutor(n_threads - 1) as pool:

        def map_items(task: Callable[[int], None], items: range) -> list[Any]:
            # Each idle thread takes the next item, so a thread that starts late does not delay the others.
            queue = iter(items)

            def drain_queue() -> list[None]:
                return list(map(task, queue))

            futures = [pool.submit(copy_context().run, drain_queue) for _ in items[1:n_threads]]
            try:
                return [drain_queue(), *(future.cancel() or future.result() for future in futures)]
            finally:
                list(queue)  # after an exception, the other threads must not start another item

        yield map_items
