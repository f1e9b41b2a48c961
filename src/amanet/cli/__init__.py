"""The command line, which parses arguments, calls the library and prints the result.

Commands import the library inside their bodies, so that `--help` is fast.
"""

import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError

from amanet.cli import (
    demo,
    evaluate,
    export,
    inspect,
    live,
    practice,
    predict,
    pretrain,
    record,
    replay,
    study,
    train,
)
from amanet.cli.configuration import apply_configuration
from amanet.cli.parsing import DEFAULT_PARAMETER, OptionHelpFormatter
from amanet.cli.terminal import log_to_stderr, print_message, write_stderr
from amanet.exceptions import AmanetError

app = App(
    name="amanet",
    help="Motor-imagery EEG to a working brain-computer interface.",
    help_format="plaintext",
    help_formatter=OptionHelpFormatter(),
    default_parameter=DEFAULT_PARAMETER,
    config=apply_configuration,
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    inspect.inspect,
    evaluate.evaluate,
    train.train,
    pretrain.pretrain,
    predict.predict,
    study.study,
    record.record,
    practice.practice,
    live.live,
    replay.replay,
    export.export,
)
for index, command in enumerate(COMMANDS):
    app.command(command, sort_key=index)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        if sys.stdout is None:
            raise AmanetError("Standard output is closed. Redirect it to a file or to /dev/null.")
        with log_to_stderr():
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` closed the pipe
        return 0
    except (AmanetError, CycloptsError, OSError) as error:
        print_message(f"error: {' '.join(str(error).splitlines())}")
        return 2
    except MemoryError:
        write_stderr("error: Out of memory. Use fewer --jobs, files or --channels.")
        return 2
    except KeyboardInterrupt:
        write_stderr("Stopped.")
        return 130
    return 0
