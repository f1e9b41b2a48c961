"""Entry point of the `amanet` process."""

import io
import sys
from contextlib import suppress

from amanet.cli import main


def run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    exit_status = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            try:
                stream.flush()
            except OSError:
                stream.close()  # otherwise Python retries at shutdown and exits with status 120
    return exit_status


if __name__ == "__main__":
    raise SystemExit(run())
