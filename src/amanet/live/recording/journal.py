"""Crash-safe recording.

Samples and markers are appended to a BrainVision file, which is valid after every write, in a directory
next to the output. Closing converts it to the FIF file and removes the directory.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from amanet.exceptions import AmanetError
from amanet.utils.files import check_writable
from amanet.utils.formatting import format_command, format_option

HEADER, SAMPLES, MARKERS = "recording.vhdr", "recording.eeg", "recording.vmrk"
SYNC_SECONDS = 0.5


def check_new_recording(path: Path) -> None:
    """Raise an error unless `path` is a new, writable FIF file."""
    _check_suffix(path)
    _check_absent(path)
    check_writable(path)
    if _has_samples(_get_journal_directory(path)):
        with _lock_journal(path):
            raise AmanetError(f"A recording to {path} was interrupted. {_describe_recovery(path)}")


def recover_journal(path: Path, out: Path) -> None:
    """Convert the journal of an interrupted recording to `path` into the FIF file `out`."""
    _check_suffix(path)
    _check_suffix(out)
    if not _has_samples(_get_journal_directory(path)):
        raise AmanetError(f"There is nothing to recover: no signal is in {_get_journal_directory(path)}.")
    with _lock_journal(path):
        _convert_to_fif(path, out)
    shutil.rmtree(_get_journal_directory(path), ignore_errors=True)


def encode_marker(marker: str) -> str:
    """Return a marker as it is read back from FIF, whose text is Latin-1."""
    return marker.encode("latin-1", "xmlcharrefreplace").decode("latin-1")


class Journal:
    """A recording in progress. Leaving the `with` block, for any reason, saves it.

    `metadata` holds the arguments of `encode_description`.
    """

    def __init__(
        self,
        path: Path,
        ch_names: tuple[str, ...],
        sfreq: float,
        metadata: dict[str, Any],
        eog_names: tuple[str, ...] = (),
    ) -> None:
        names = ch_names + eog_names
        # FIF channel names are ASCII, so the description maps them back to the original names.
        stored = [_escape_name(name) for name in names]
        renames = {key: name for key, name in zip(stored, names, strict=True) if key != name}
        comment = metadata | {"n_eog": len(eog_names)} | ({"ch_names": renames} if renames else {})
        self._path = path
        self._header = _format_header(stored, sfreq, json.dumps(comment))
        self._n_markers = 0
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        directory = _get_journal_directory(self._path)
        with ExitStack() as stack, _report_write_errors(self._path):
            directory.mkdir(exist_ok=True)
            stack.enter_context(_lock_journal(self._path))
            if _has_samples(directory):
                raise AmanetError(f"A recording was interrupted. {_describe_recovery(self._path)}")
            (directory / HEADER).write_text(self._header, encoding="utf-8")
            self._markers = stack.enter_context((directory / MARKERS).open("wb"))
            self._samples = stack.enter_context((directory / SAMPLES).open("wb"))
            self._markers.write(_MARKER_HEADER.encode())
            self._markers.flush()
            # Sync from a thread, because fsync can exceed the latency budget of a decision.
            self._sync_thread = threading.Thread(target=self._sync_files, daemon=True)
            self._sync_thread.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._sync_thread.join()
        with _report_write_errors(self._path), self._stack:
            self._samples.close()
            self._markers.close()
            if _has_samples(_get_journal_directory(self._path)):
                _convert_to_fif(self._path, self._path)
        shutil.rmtree(_get_journal_directory(self._path), ignore_errors=True)

    def write(self, samples: np.ndarray) -> None:
        """Append samples (n_chans, n), in microvolts."""
        with _report_write_errors(self._path):
            self._samples.write(samples.T.astype("<f4").tobytes())
            self._samples.flush()

    def write_marker(self, name: str, first: int, n_samples: int) -> None:
        """Annotate `n_samples` samples, from sample number `first` on."""
        self._n_markers += 1
        line = f"Mk{self._n_markers}=Comment,{_escape_field(name)},{first + 1},{n_samples},0\n"
        with _report_write_errors(self._path):
            self._markers.write(line.encode())
            self._markers.flush()

    def discard_samples(self) -> None:
        """Delete the samples file so far."""
        self._samples.truncate(0)

    def _sync_files(self) -> None:
        while not self._closing.wait(SYNC_SECONDS):
            with suppress(OSError):  # the next write reports a failing disk
                os.fsync(self._samples.fileno())
                os.fsync(self._markers.fileno())


def _convert_to_fif(path: Path, out: Path) -> None:
    import mne

    from amanet.data.mne_export import encode_description

    directory = _get_journal_directory(path)
    check_writable(out)
    with (
        _report_write_errors(path),
        TemporaryDirectory(prefix=".amanet-", dir=out.parent) as staging,
        mne.use_log_level("error"),
    ):
        # A full disk can leave half a line.
        os.truncate(directory / MARKERS, (directory / MARKERS).read_bytes().rfind(b"\n") + 1)
        try:
            raw = mne.io.read_raw_brainvision(directory / HEADER, eog=(), ignore_marker_types=True)
            metadata = json.loads((directory / HEADER).read_text(encoding="utf-8").splitlines()[-1])
            n_eeg = len(raw.ch_names) - metadata.pop("n_eog", 0)
            raw.set_channel_types(dict.fromkeys(raw.ch_names[n_eeg:], "eog"))
            raw.info["description"] = encode_description(**metadata)
            # A FIF file over 2 GB is split into parts that name each other, so use the final name.
            parts = raw.save(Path(staging, out.name))
        except OSError:
            raise
        except Exception as error:  # MNE's parser fails in many ways
            raise AmanetError(f"{directory} is damaged, and cannot be recovered: {error}") from error
        for part in parts:
            _check_absent(out.with_name(part.name))
            with part.open("rb+") as file:
                os.fsync(file.fileno())
        for part in reversed(parts):
            part.rename(out.with_name(part.name))


@contextmanager
def _lock_journal(path: Path) -> Iterator[None]:
    lock = FileLock(_get_journal_directory(path) / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise AmanetError(f"Another amanet process is recording to {path}. Choose another name.") from None
    except OSError as error:
        raise AmanetError(f"Cannot write in {_get_journal_directory(path)}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = (
            _describe_recovery(path) if _has_samples(_get_journal_directory(path)) else "Choose another path."
        )
        raise AmanetError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error


def _check_suffix(path: Path) -> None:
    if path.suffix != ".fif":
        raise AmanetError(f"Recordings are saved as FIF, so {path} must end in .fif.")


def _check_absent(path: Path) -> None:
    if os.path.lexists(path):
        kept = (
            f" The unsaved signal is in {_get_journal_directory(path)}."
            if _has_samples(_get_journal_directory(path))
            else ""
        )
        raise AmanetError(f"{path} exists, and is never overwritten. Move it, or choose another name.{kept}")


def _describe_recovery(path: Path) -> str:
    command = format_command(["amanet", "record", "--recover", *format_option("--out", str(path))])
    return f"Save the signal with: {command} (add --recover-to OTHER.fif to write to another disk)"


def _get_journal_directory(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


def _has_samples(directory: Path) -> bool:
    return os.path.isfile(directory / SAMPLES) and (directory / SAMPLES).stat().st_size > 0  # noqa: PTH113


def _escape_name(name: str) -> str:
    return "".join(char if " " <= char <= "~" else f"%{ord(char):x}" for char in name)


def _escape_field(text: str) -> str:
    return " ".join(text.split()).replace(",", r"\1")


def _format_header(ch_names: list[str], sfreq: float, description: str) -> str:
    channels = "".join(f"Ch{number}={_escape_field(name)},,1,µV\n" for number, name in enumerate(ch_names, 1))
    return f"""\
Brain Vision Data Exchange Header File Version 1.0

[Common Infos]
Codepage=UTF-8
DataFile={SAMPLES}
MarkerFile={MARKERS}
DataFormat=BINARY
DataOrientation=MULTIPLEXED
NumberOfChannels={len(ch_names)}
SamplingInterval={1e6 / sfreq}

[Binary Infos]
BinaryFormat=IEEE_FLOAT_32

[Channel Infos]
{channels}
[Comment]
{description}
"""


_MARKER_HEADER = f"""\
Brain Vision Data Exchange Marker File, Version 1.0

[Common Infos]
Codepage=UTF-8
DataFile={SAMPLES}

[Marker Infos]
"""
