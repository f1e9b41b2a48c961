"""Decisions as key presses."""

import queue
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from amanet.decoding.class_names import standardize_classes
from amanet.exceptions import AmanetError
from amanet.live.options import REST
from amanet.utils.formatting import format_list
from amanet.utils.optional import import_extra

DEFAULT_KEYS = {"left_hand": "left", "right_hand": "right", "feet": "down", "both_hands": "up"}
WATCHDOG_SECONDS = 2.5  # longer than the interval between a stream's largest chunks
_STOP = object()


def parse_keys(keys: str | Mapping[str, str] | None, classes: Sequence[str]) -> dict[str, str]:
    """Return the key name of each class that has one, from text such as "left=a,right=d"."""
    if isinstance(keys, str):
        pairs = (pair.partition("=") for pair in keys.split(","))
        keys = {name.strip(): key.strip() for name, _, key in pairs}
    classes_by_name = dict(zip(standardize_classes(classes), classes, strict=True))
    if not keys:
        movements = {name: label for name, label in classes_by_name.items() if name != REST}
        if movements.keys() - DEFAULT_KEYS.keys():
            example = ",".join(f"{label}={number}" for number, label in enumerate(movements.values(), 1))
            raise AmanetError(f"These classes have no default keys. Set them, as in `keys={example!r}`.")
        return {label: DEFAULT_KEYS[name] for name, label in movements.items()}
    names = zip(keys, standardize_classes(list(keys)), strict=True)
    labels = [given if given in classes else classes_by_name.get(name, given) for given, name in names]
    if unknown := [label for label in labels if label not in classes]:
        raise AmanetError(f"`keys` names {format_list(unknown)}, but the classes are {format_list(classes)}.")
    return dict(zip(labels, keys.values(), strict=True))


class KeyboardOutput:
    """Holds a class's key while that class is the decision. Any fault, a stall or closing releases it."""

    def __init__(self, keys: Mapping[str, str]) -> None:
        keyboard = import_extra("pynput.keyboard", "keyboard")
        named_keys = keyboard.Key.__members__
        if invalid := [key for key in keys.values() if len(key) != 1 and key.lower() not in named_keys]:
            raise AmanetError(
                f"`keys` has the unknown key {invalid[0]!r}. Use a character, or a name such as up."
            )
        self._keys = {name: key if len(key) == 1 else named_keys[key.lower()] for name, key in keys.items()}
        if sys.platform == "linux":
            # On X11, pynput sends a character as a synthetic event, which games ignore, but not a keysym.
            for name, key in keys.items():
                if len(key) == 1 and key.isascii():
                    self._keys[name] = keyboard.KeyCode.from_vk(ord(key))
        self._controller = keyboard.Controller()
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._press_keys, daemon=True)
        self._thread.start()

    def send_decision(self, fields: dict[str, Any]) -> None:
        if self._error:
            raise AmanetError(f"Cannot press the key ({self._error!r}). Check `keys`.") from self._error
        self._requests.put(self._keys.get(fields["decision"]))

    def close(self) -> None:
        self._requests.put(_STOP)
        self._thread.join(WATCHDOG_SECONDS)

    def _press_keys(self) -> None:
        held = None
        try:
            while held is not _STOP:
                try:
                    key = self._requests.get(timeout=WATCHDOG_SECONDS)
                except queue.Empty:
                    key = None
                if key != held and held is not None:
                    self._controller.release(held)
                if key not in (held, None, _STOP):
                    self._controller.press(key)
                held = key
        except Exception as error:
            self._error = error
