"""Forwarding of the package's log messages to a caller's callback."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type MessageCallback = Callable[[str], object]

# A context variable keeps the messages of concurrent calls apart.
_CALLBACK: ContextVar[MessageCallback | None] = ContextVar("message_callback", default=None)


class _CallbackHandler(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        # Bypass the handler's lock, so that one blocked callback cannot block other threads.
        if callback := _CALLBACK.get():
            callback(record.getMessage())
        return True


logging.getLogger("amanet").setLevel(logging.INFO)
logging.getLogger("amanet").addHandler(_CallbackHandler())


def get_message_callback() -> MessageCallback | None:
    """Return the callback that receives messages in the current context."""
    return _CALLBACK.get()


@contextmanager
def forward_messages(callback: MessageCallback | None) -> Iterator[None]:
    """Pass the messages logged in this context to `callback`. None keeps the enclosing context's callback."""
    with _CALLBACK.set(callback or _CALLBACK.get()):
        yield
