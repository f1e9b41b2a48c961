"""One-line errors for missing and invalid files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amanet.exceptions import AmanetError


def check_file(path: Path) -> None:
    if not path.is_file():
        raise AmanetError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    if path.stat().st_size == 0:
        raise AmanetError(f"{path.name} is empty. Copy or export it again.")


@contextmanager
def convert_read_errors(path: Path, encoding: str) -> Iterator[None]:
    """Convert any exception to a one-line AmanetError about `path`, and suppress warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except AmanetError:
        raise
    except PermissionError as error:
        raise AmanetError(f"Cannot read {path}: permission denied. Grant read permission.") from error
    except Exception as error:
        if isinstance(error, UnicodeError) or isinstance(error.__cause__, UnicodeError):  # MNE wraps it
            raise AmanetError(
                f"{path.name} is not valid {encoding} text. Set `encoding` to the encoding in which it was "
                "saved, such as cp1252 (Western European), cp1251 (Cyrillic), gbk (Chinese) or utf-16."
            ) from error
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise AmanetError(f"Cannot read {path.name} ({cause}). Check that it is intact.") from error
