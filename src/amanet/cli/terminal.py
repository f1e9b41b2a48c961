"""Messages and progress bars on standard error, and signal handling."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

from amanet.utils.formatting import show_as_options
from amanet.utils.messages import get_message_callback
from amanet.utils.progress import Progress

# Messages about the input are deferred until it is accepted, so that invalid input prints its error alone.
DEFERRED_LOGGERS = ("amanet.data.", "amanet.decoding.")
_deferred_messages: list[str] = []


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if get_message_callback():  # live commands print from a queue thread
            return
        _deferred_messages.append(record.getMessage())
        if not record.name.startswith(DEFERRED_LOGGERS):
            flush_messages()


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the library's log messages. An exception discards those that are still deferred."""
    logger, handler = logging.getLogger("amanet"), _StderrHandler()
    logger.addHandler(handler)
    try:
        yield
        flush_messages()
    finally:
        logger.removeHandler(handler)
        _deferred_messages.clear()


def flush_messages() -> None:
    """Print the deferred log messages."""
    while _deferred_messages:
        write_stderr(show_as_options(_deferred_messages.pop(0)))


def print_message(text: str) -> None:
    """Print a library message after any deferred ones, with its parameters shown as options."""
    flush_messages()
    write_stderr(show_as_options(text))


def write_stderr(text: str) -> None:
    """Print `text` unchanged. A closed or full standard error does not stop the command."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(text, file=sys.stderr)


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    """Show a progress bar, and yield a callback that advances it by a fraction of the total."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
        speed_estimate_period=600,
    )
    task = bar.add_task(description, total=1)

    def advance_bar(fraction: float) -> None:
        flush_messages()
        bar.start()  # not earlier, so that invalid input prints its error alone
        bar.advance(task, fraction)

    try:
        with redirect_stdout(sys.stderr):  # keep a custom model's output out of the results
            yield advance_bar
        flush_messages()
        bar.update(task, completed=1)
    finally:
        if bar.live.is_started:
            with suppress(OSError):
                bar.stop()


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Raise KeyboardInterrupt on a termination signal, so that recordings are saved and keys released."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if (
                    number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")
                    and signal.getsignal(number) != signal.SIG_IGN
                ):
                    stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield
