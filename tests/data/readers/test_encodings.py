"""Text is decoded strictly: an error names the file and `encoding`, which then reads it."""

from functools import partial

import numpy as np
import pytest
from data.writers import (
    make_noise,
    make_recording,
    make_xdf_stream,
    write_edf,
    write_npz,
    write_recording,
    write_xdf,
)

from amanet.data.readers.dispatch import read
from amanet.exceptions import AmanetError

SIGNAL = make_noise(1, 1000)[0]
# Within each pair, replacement characters would make the names equal.
LABELS = {"cp1251": ["рука", "нога"], "gbk": ["左手", "右手"], "latin-1": ["Hände", "Hünde"]}


def write_table(directory, labels, encoding):
    markers = {500: labels[0], 900: labels[1]}  # after the lines from which the layout is detected
    rows = "".join(
        f"{row / 100:.9f},{value:.9f},{markers.get(row, '')}\n" for row, value in enumerate(SIGNAL)
    )
    (directory / "sample.csv").write_text(f"time,Cz,marker\n{rows}", encoding)
    return partial(read, directory / "sample.csv")


def write_event_table(directory, labels, encoding):
    (directory / "sample.csv").write_text("onset,label\n1,{}\n5,{}\n".format(*labels), encoding)
    return partial(
        read, write_recording(directory / "run.fif", make_recording(n_cues=2)), event_file="sample.csv"
    )


def write_annotations(directory, labels, encoding, suffix=".edf", record_starts=None):
    annotations = [(onset, label.encode(encoding)) for onset, label in enumerate(labels, 1)]
    channels = [("Cz", "uV", 100, SIGNAL.astype(int))]
    path = write_edf(
        directory / f"sample{suffix}", channels, annotations=annotations, record_starts=record_starts
    )
    return partial(read, path)


def write_bids_events(directory, labels, encoding):
    (directory := directory / "sub-01" / "eeg").mkdir(parents=True)
    text = "onset\tduration\ttrial_type\n1\t0\t{}\n5\t0\t{}\n".format(*labels)
    (directory / "sub-01_task-sample_events.tsv").write_text(text, encoding)
    return partial(read, write_recording(directory / "sub-01_task-sample_eeg.edf", make_recording(n_cues=2)))


def write_marker_stream(directory, labels, encoding):
    eeg = make_xdf_stream("amp", "EEG", 100, np.arange(1000) / 100, SIGNAL[:, None])
    markers = make_xdf_stream("cues", "Markers", 0, [1, 5], labels)
    return partial(read, write_xdf(directory / "sample.xdf", [eeg, markers], encoding))


def write_byte_labels(directory, labels, encoding):
    return partial(
        read, write_npz(directory / "sample.npz", n_trials=2, y=np.strings.encode(labels, encoding))
    )


WRITERS = {
    "table": write_table,
    "event table": write_event_table,
    "EDF": write_annotations,
    "EDF+D": partial(write_annotations, record_starts=[*range(5), *range(60, 65)]),
    "BDF": partial(write_annotations, suffix=".bdf"),
    "BIDS": write_bids_events,
    "XDF": write_marker_stream,
    "npz": write_byte_labels,
}


def get_labels(data):
    return (data.y if hasattr(data, "y") else data.event_names).tolist()


@pytest.mark.parametrize("encoding", LABELS)
@pytest.mark.parametrize("source", WRITERS)
def test_legacy_encoding_is_rejected_until_it_is_named(tmp_path, source, encoding):
    read_sample = WRITERS[source](tmp_path, LABELS[encoding], encoding)
    with pytest.raises(AmanetError, match=r"sample[\w.]+ is not valid utf-8 text\. Set `encoding`"):
        read_sample()
    assert get_labels(read_sample(encoding=encoding)) == LABELS[encoding]


@pytest.mark.parametrize("source", WRITERS)
def test_utf8_is_the_default(tmp_path, source):
    assert get_labels(WRITERS[source](tmp_path, ["Füße", "左手"], "utf-8")()) == ["Füße", "左手"]


@pytest.mark.parametrize("source", ["table", "event table", "BIDS"])
def test_utf16_tables_are_read(tmp_path, source):
    assert get_labels(WRITERS[source](tmp_path, LABELS["gbk"], "utf-16")(encoding="utf-16")) == LABELS["gbk"]
