"""Lookup of BrainFlow boards by name."""

import difflib
import re
from typing import Any

from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list
from amanet.utils.optional import import_extra


def import_board_shim() -> Any:
    return import_extra("brainflow.board_shim", "live")


def get_board_ids() -> dict[str, int]:
    """Return the ID of each board by its name, such as cyton_daisy."""
    boards = [board for board in import_board_shim().BoardIds if board.name != "NO_BOARD"]
    return {board.name.lower().removesuffix("_board"): board.value for board in boards}


def get_board_id(name: str) -> int:
    """Return the ID of the board that `name` gives by name, in any spelling, or by number."""
    board_ids = get_board_ids()
    key = re.sub(r"(?<=\w)[\s-]+", "_", name.strip().lower()).removesuffix("_board")
    for board_name, board_id in board_ids.items():
        if key in (board_name, str(board_id)):
            return board_id
    examples = difflib.get_close_matches(key, board_ids) or ["cyton", "cyton_daisy", "ganglion", "synthetic"]
    raise AmanetError(f"BrainFlow has no board {name}. Set `board` to one such as {format_list(examples)}.")


def get_board_description(board_id: int) -> dict[str, Any]:
    """Return BrainFlow's description of the board's data rows, without opening a device."""
    return import_board_shim().BoardShim.get_board_descr(board_id)
