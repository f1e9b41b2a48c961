"""A BrainFlow board as a stream."""

import time
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from amanet.data.boards import get_board_description, get_board_id, import_board_shim
from amanet.data.channels import generate_channel_names
from amanet.exceptions import AmanetError
from amanet.live.options import Source
from amanet.live.sources.stream import Stream
from amanet.utils.formatting import format_list

POLL_SECONDS = 0.002  # BrainFlow has no blocking read
RECONNECT_SECONDS = 5.0
BUFFER_SECONDS = 60


class BoardStream(Stream):
    """Reads a board's EEG rows, and reconnects after RECONNECT_SECONDS without data."""

    def __init__(self, board: str, source: Source) -> None:
        brainflow = import_board_shim()
        brainflow.BoardShim.disable_board_logger()
        self._error_type = brainflow.BrainFlowError
        board_id = get_board_id(board)
        settings = _build_input_params(brainflow, source)
        self._is_playback = source.playback is not None
        if source.playback is not None:
            if not Path(source.playback).is_file():
                raise AmanetError(f"{source.playback} does not exist. Check the path.")
            settings.file, settings.master_board = source.playback, board_id
        try:
            description = get_board_description(board_id)
            if "eeg_channels" not in description:
                raise AmanetError(
                    f"The board {board} has no EEG channels. Name the headset, with `playback` for a file."
                )
            self.name, self.sfreq = description["name"], float(description["sampling_rate"])
            self._rows, self._timestamp_row = description["eeg_channels"], description["timestamp_channel"]
            self._board = brainflow.BoardShim(
                brainflow.BoardIds.PLAYBACK_FILE_BOARD if self._is_playback else board_id, settings
            )
            self._start_session()
        except self._error_type as error:
            raise AmanetError(
                f"Cannot open the board {board} ({error}). "
                "Switch it on, and check `serial_port` or `board_settings`."
            ) from error
        names = description.get("eeg_names", "").split(",")
        self.ch_names = names if len(names) == len(self._rows) else generate_channel_names(len(self._rows))
        self.ch_types, self.units = ["EEG"] * len(self._rows), ["uV"] * len(self._rows)
        self.simulated = board_id == brainflow.BoardIds.SYNTHETIC_BOARD

    def pull_chunk(self, timeout: float) -> tuple[np.ndarray, np.ndarray]:
        deadline = time.monotonic() + timeout
        while True:
            with suppress(self._error_type):
                if self._board.get_board_data_count():
                    rows = self._board.get_board_data()
                    self._received_at = time.monotonic()
                    return rows[self._rows], rows[self._timestamp_row]
            if time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        if time.monotonic() - self._received_at > RECONNECT_SECONDS and not self._is_playback:
            self.close()
            with suppress(self._error_type):
                self._start_session()
            self._received_at = time.monotonic()
        return self.create_empty_chunk()

    def get_time(self) -> float:
        return time.time()

    def close(self) -> None:
        with suppress(self._error_type):
            self._board.release_session()

    def _start_session(self) -> None:
        self._board.prepare_session()
        self._board.start_stream(round(BUFFER_SECONDS * self.sfreq))
        self._received_at = time.monotonic()


def _build_input_params(brainflow: ModuleType, source: Source) -> Any:
    settings = brainflow.BrainFlowInputParams()
    settings.serial_port = source.serial_port or ""
    for pair in filter(None, (source.board_settings or "").split(",")):
        name, _, value = (part.strip() for part in pair.partition("="))
        try:
            setattr(settings, name, type(vars(settings)[name])(value))
        except KeyError, ValueError:
            raise AmanetError(
                f"`board_settings={pair!r}` is invalid. Write NAME=VALUE, with a name from: "
                f"{format_list(vars(settings), 20)}."
            ) from None
    return settings
