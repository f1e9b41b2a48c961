"""Atomic file output: a failed write leaves the previous files unchanged."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from amanet.exceptions import AmanetError


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` atomically if the block succeeds."""
    with _reserve_temporary_path(Path(path)) as temporary:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(os.path.realpath(path))


def write_together(contents: Mapping[Path, bytes], lock: Path, remove: Iterable[Path] = ()) -> None:
    """Write `contents` and delete `remove`, or change nothing. `lock` serializes concurrent writers."""
    from filelock import FileLock

    check_writable(lock)
    with FileLock(lock), ExitStack() as temporary_files, ExitStack() as rollback:
        staged = {path: temporary_files.enter_context(_reserve_temporary_path(path)) for path in contents}
        for path, temporary in staged.items():
            with _report_write_errors(path), temporary.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path in [*contents, *remove]:
            target = Path(os.path.realpath(path)) if path in contents else path
            backup = temporary_files.enter_context(_reserve_temporary_path(path))
            with _report_write_errors(path):
                if target.exists():
                    target.replace(backup)  # fails on Windows while another program has the file open
                    rollback.callback(backup.replace, target)
                if path in staged:
                    staged[path].replace(target)
                    rollback.callback(target.unlink)
        rollback.pop_all()


def check_writable(path: str | Path) -> None:
    """Raise an error if `path` cannot be written, before the work whose result would be lost."""
    with _reserve_temporary_path(Path(path)) as temporary:
        temporary.touch()


@contextmanager
def _reserve_temporary_path(path: Path) -> Iterator[Path]:
    # Follow symbolic links. Keep the suffix, because some writers select the format by it.
    temporary = Path(os.path.realpath(path)).parent / f".{uuid.uuid4().hex[:12]}.partial{path.suffix}"
    try:
        with _report_write_errors(path):
            if path.exists() and not path.is_file():
                kind = "a directory" if path.is_dir() else "a device or a pipe"
                raise AmanetError(f"Cannot write {path}: it is {kind}. Specify a regular file.")
            temporary.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Close any program that has it open, or choose" if path.is_file() else "Choose"
        raise AmanetError(
            f"Cannot write {path}: {error.strerror or error}. {remedy} another path."
        ) from error
