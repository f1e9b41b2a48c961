"""A practice profile: one subject's recordings, training set, decoder and scores in a directory.

Each file is replaced atomically and is valid without the others' latest version, so a kill loses one trial.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout
from pydantic import BaseModel, PositiveFloat, ValidationError, model_validator
from safetensors import SafetensorError

from amanet.data.duplicates.signature import Signature
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.live.practice.learner import TrainingSet
from amanet.live.practice.scores import SessionScore
from amanet.live.recording.journal import recover_journal
from amanet.models.base import select_arrays
from amanet.utils.files import write_atomically

logger = logging.getLogger(__name__)

LOCK_NAME = ".lock"


class ProfileState(BaseModel):
    """The contents of profile.json."""

    format: Literal[1] = 1
    ch_names: tuple[str, ...]
    classes: tuple[str, ...]
    window: tuple[float, float]
    sfreq: PositiveFloat  # of the first session
    simulated: bool
    # The last stream's channel names before and after the electrode setup.
    stream_names: tuple[str, ...] = ()
    assigned_names: tuple[str, ...] = ()
    sessions: list[SessionScore] = []

    @model_validator(mode="after")
    def _check_lengths(self) -> ProfileState:
        if len(self.stream_names) != len(self.assigned_names):
            raise ValueError("stream_names and assigned_names differ in length")
        if any(len(session.class_counts) != len(self.classes) for session in self.sessions):
            raise ValueError("class_counts and classes differ in length")
        return self


class Profile:
    """A locked profile directory. `state` is None for a new profile."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.decoder_path = directory, directory / "decoder.amanet"
        self._state_path, self._training_path = directory / "profile.json", directory / "trials.safetensors"
        self.state: ProfileState | None = None
        if self._state_path.exists():
            try:
                self.state = ProfileState.model_validate_json(self._state_path.read_bytes())
            except ValidationError as error:
                details = error.errors()[0]
                reason = " ".join([*map(str, details["loc"]), details["msg"]])
                raise _build_file_error(self._state_path, reason, "choose another `profile`") from error
        elif existing := [path for path in (self.decoder_path, self._training_path) if path.exists()]:
            raise AmanetError(
                f"{existing[0]} exists without profile.json, and is never overwritten. "
                "Choose another `profile`."
            )

    def create_recording_path(self) -> Path:
        stem = f"{datetime.now():%Y-%m-%d-%H%M%S}"
        names = (f"{stem}-{number}.fif" if number > 1 else f"{stem}.fif" for number in count(1))
        return next(path for name in names if not (path := self.directory / "recordings" / name).exists())

    def recover_recordings(self) -> None:
        """Finish the recordings of sessions that were killed."""
        for journal in sorted(self.directory.glob("recordings/*.fif.partial")):
            try:
                recover_journal(journal.with_suffix(""), journal.with_suffix(""))
                logger.info(f"Recovered the interrupted recording {journal.with_suffix('')}.")
            except AmanetError as error:
                logger.warning(str(error))

    def load_decoder(self, pretrained: Decoder) -> Decoder:
        """Return the saved decoder, which must match the layout of `pretrained`, or else `pretrained`."""
        if not self.decoder_path.exists():
            return pretrained
        saved = Decoder.load(self.decoder_path)
        layouts = {
            (item.ch_names, tuple(item.classes), item.preprocessing, item.model.n_times, item.recipe.align)
            for item in (saved, pretrained)
        }
        if len(layouts) > 1:
            raise _build_file_error(self.decoder_path, "it is another profile's model", "move it away")
        return saved

    def load_training_set(self, pretrained: Decoder) -> TrainingSet | None:
        if not self._training_path.exists():
            return None
        model = pretrained.model
        try:
            arrays = safetensors.numpy.load_file(self._training_path)
            X, y = arrays["X"].astype(np.float32), arrays["y"].astype(int)
            is_valid = np.isfinite(X).all() and np.isin(y, range(model.n_classes)).all()
            if not (is_valid and len(y) and X.shape == (*y.shape, model.n_chans, model.n_times)):
                raise ValueError("its trials do not match profile.json")
            return TrainingSet(X, y, Signature.from_arrays(select_arrays("signature.", arrays)))
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise _build_file_error(self._training_path, str(error), "delete it") from error

    def save_progress(self, training_set: TrainingSet, decoder: Decoder | None) -> None:
        """Write the scores, the training set and, if given, a new decoder."""
        assert self.state
        with write_atomically(self._state_path) as path:
            path.write_text(self.state.model_dump_json(indent=1), encoding="utf-8")
        arrays = {f"signature.{key}": array for key, array in training_set.signature.to_arrays().items()}
        with write_atomically(self._training_path) as path:
            path.write_bytes(safetensors.numpy.save(arrays | {"X": training_set.X, "y": training_set.y}))
        if decoder:
            decoder.save(self.decoder_path)


@contextmanager
def open_profile(directory: Path) -> Iterator[Profile]:
    """Lock a profile against other processes. A new profile to which nothing is saved leaves no file."""
    with ExitStack() as stack:
        if not directory.exists():
            stack.callback(_remove_if_empty, directory)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(directory / LOCK_NAME, blocking=False))
        except Timeout:
            raise AmanetError(
                f"Another amanet process is using the profile {directory}. "
                "Stop it, or choose another `profile`."
            ) from None
        except OSError as error:
            raise AmanetError(
                f"Cannot use {directory} as a directory: {error.strerror}. Choose another `profile`."
            ) from error
        stack.callback(_remove_if_empty, directory / "recordings")
        profile = Profile(directory)
        if profile.state:
            for temporary in directory.glob(".*.partial.*"):  # left by a kill during `write_atomically`
                temporary.unlink()
        profile.recover_recordings()
        yield profile


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        if all(path.name == LOCK_NAME for path in directory.iterdir()):
            (directory / LOCK_NAME).unlink(missing_ok=True)
            directory.rmdir()


def _build_file_error(path: Path, reason: str, remedy: str) -> AmanetError:
    return AmanetError(f"{path} is invalid ({reason[:100]}). Restore it from a backup, or {remedy}.")
