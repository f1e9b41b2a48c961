"""Selection of the outputs by name, and delivery of each decision to all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from amanet.exceptions import AmanetError
from amanet.live.callback_queue import CallbackQueue
from amanet.live.decoding.decision import Decision
from amanet.live.outputs.keyboard import KeyboardOutput, parse_keys
from amanet.live.outputs.network import OscOutput, UdpOutput

NETWORK_OUTPUTS = {"udp": UdpOutput, "osc": OscOutput}


@contextmanager
def open_outputs(
    output: str | Sequence[str],
    keys: str | Mapping[str, str] | None,
    classes: Sequence[str],
    on_decision: Callable[[Decision], object] | None = None,
) -> Iterator[Callable[[Decision, dict[str, Any]], None]]:
    """Yield a non-blocking function that sends a decision, with its output line's fields, to each output."""
    names = list(dict.fromkeys([output] if isinstance(output, str) else output))
    if keys and "keyboard" not in names:
        raise AmanetError("`keys` requires `output='keyboard'`.")
    with ExitStack() as stack:
        callbacks = stack.enter_context(CallbackQueue(on_decision))
        outputs = [stack.enter_context(closing(_open_output(name, keys, classes))) for name in names]
        last_fields: dict[str, Any] = {}

        def send_decision(decision: Decision, fields: dict[str, Any]) -> None:
            last_fields.update(fields)
            for destination in outputs:
                destination.send_decision(fields)
            callbacks.put_item(decision)

        try:
            yield send_decision
        finally:
            if last_fields:  # no receiver may keep acting on the last decision
                time = last_fields["time"]
                send_decision(
                    Decision(time, None, "no signal"),
                    dict.fromkeys(last_fields) | {"time": time, "status": "no signal"},
                )


def _open_output(
    name: str, keys: str | Mapping[str, str] | None, classes: Sequence[str]
) -> UdpOutput | KeyboardOutput:
    if name == "keyboard":
        return KeyboardOutput(parse_keys(keys, classes))
    if output_class := NETWORK_OUTPUTS.get(name.partition("://")[0].lower()):
        return output_class(name)
    raise AmanetError(f"`output` must be udp://HOST:PORT, osc://HOST:PORT or keyboard, got {name!r}.")
