"""Non-blocking delivery of items to a callback that may be slow."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Self

CAPACITY = 3000  # five minutes of decisions
CLOSE_TIMEOUT_SECONDS = 2.0


class CallbackQueue:
    """Calls `callback` with each queued item from a worker thread. When full, it drops the oldest item."""

    def __init__(self, callback: Callable[[Any], object] | None) -> None:
        self._callback = callback or (lambda item: None)
        self._items: deque[Any] = deque(maxlen=CAPACITY)
        self._condition = threading.Condition()
        self._is_closing = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._deliver_items, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        with self._condition:
            self._is_closing = True
            self._condition.notify()
        self._thread.join(CLOSE_TIMEOUT_SECONDS)
        with self._condition:
            self._items.clear()
        if self._error and not exception_type:
            raise self._error

    def put_item(self, item: Any) -> None:
        """Queue `item` without blocking. Re-raise the callback's exception if it has failed."""
        if self._error:
            raise self._error
        with self._condition:
            self._items.append(item)
            self._condition.notify()

    def _deliver_items(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._items or self._is_closing)
                if not self._items:
                    return
                item = self._items.popleft()
            try:
                self._callback(item)
            except Exception as error:
                self._error = error
                return
