"""Writers of small synthetic files in each format."""

import struct

import mne
import numpy as np
from data import vendor_writers

from amanet.data.recording import Recording

mne.set_log_level("error")


def make_noise(n_chans, n_samples, seed=0):
    return np.random.default_rng(seed).normal(0, 20, (n_chans, n_samples)).astype(np.float32).round(2)


def make_recording(names=("C3", "Cz", "C4"), sfreq=100.0, n_cues=10, seed=0, **fields):
    """Return noise with alternating left and right cues every 5 s, starting time 2 s."""
    signal = make_noise(len(names), round((5 * n_cues + 2) * sfreq), seed)
    markers = np.resize(["left", "right"], n_cues)
    return Recording(signal, sfreq, tuple(names), 2 + 5.0 * np.arange(n_cues), markers, **fields)


def make_raw(recording, types="eeg"):
    info = mne.create_info(list(recording.ch_names), recording.sfreq, types)
    raw = mne.io.RawArray(recording.signal * np.float64(1e-6), info)
    return raw.set_annotations(mne.Annotations(recording.event_onsets, 0, recording.event_names))


def make_marker_column(recording):
    levels = np.full(recording.signal.shape[1], "", object)
    levels[np.rint(recording.event_onsets * recording.sfreq).astype(int)] = recording.event_names
    return levels


def write_npz(path, n_trials=10, n_times=200, seed=0, **changes):
    arrays = {
        "X": make_noise(n_trials * 3, n_times, seed).reshape(n_trials, 3, n_times),
        "y": np.resize(["left", "right"], n_trials),
        "sfreq": 100,
        "ch_names": ["C3", "Cz", "C4"],
    } | changes
    np.savez(path, **{name: value for name, value in arrays.items() if value is not None})
    return path


def write_rows(path, header, rows, separator=","):
    lines = [*header, *(separator.join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_edf(path, channels, *, annotations=None, record_starts=None, patient="X"):
    """Write EDF or BDF with 1 s records. `channels` holds (label, unit, sfreq, integer values).

    `annotations` are (onset, text as bytes); with `record_starts` the file is EDF+D.
    """
    sample_bytes = 3 if path.suffix == ".bdf" else 2
    n_records = len(channels[0][3]) // channels[0][2]
    blocks = [
        np.asarray(values, "<i4").reshape(-1, 1).view(np.uint8)[:, :sample_bytes].reshape(n_records, -1)
        for *_, values in channels
    ]
    channel_headers = [(label, unit, rate) for label, unit, rate, _ in channels]
    if annotations is not None:
        texts = [b"+%g\x14\x14\0" % start for start in record_starts or range(n_records)]
        texts[0] += b"".join(b"+%g\x14%s\x14\0" % annotation for annotation in annotations)
        length = len(texts[0]) + 8
        blocks.append(np.array([list(text.ljust(length * sample_bytes, b"\0")) for text in texts], np.uint8))
        channel_headers.append((f"{path.suffix[1:].upper()} Annotations", "", length))

    def encode_fields(width, values):
        return b"".join(str(value).encode("latin1").ljust(width) for value in values)

    n, maximum = len(channel_headers), 2 ** (8 * sample_bytes - 1) - 1
    labels, units, rates = zip(*channel_headers, strict=True)
    variant = "" if annotations is None else "EDF+D" if record_starts else "EDF+C"
    header = (b"\xffBIOSEMI" if sample_bytes == 3 else encode_fields(8, "0")) + encode_fields(
        80, [patient, "X"]
    )
    header += encode_fields(8, ["01.01.20", "00.00.00", 256 * (n + 1)]) + encode_fields(44, [variant])
    header += (
        encode_fields(8, [n_records, 1])
        + encode_fields(4, [n])
        + encode_fields(16, labels)
        + encode_fields(80, [""] * n)
    )
    header += (
        encode_fields(8, units)
        + encode_fields(8, ([-maximum] * n + [maximum] * n) * 2)
        + encode_fields(80, [""] * n)
    )
    path.write_bytes(
        header + encode_fields(8, rates) + encode_fields(32, [""] * n) + np.hstack(blocks).tobytes()
    )
    return path


def write_gdf(path, signal, sfreq, names, events, *, version=2, unit="uV", patient=""):
    """Write GDF with 1 s records. `events` are (sample, code)."""
    n, n_records = len(names), signal.shape[1] // sfreq
    fixed, channels = bytearray(256), bytearray(256 * n)
    fixed[:8] = b"GDF 2.11" if version == 2 else b"GDF 1.25"
    fixed[8 : 8 + len(patient)] = patient.encode()
    struct.pack_into("<q", fixed, 184, n + 1 if version == 2 else 256 * (n + 1))
    struct.pack_into("<qIII", fixed, 236, n_records, 1, 1, n)
    channels[: 16 * n] = b"".join(name.encode().ljust(16) for name in names)
    if version == 2:
        struct.pack_into(f"<{n}H", channels, 102 * n, *[{"uV": 4275, "mV": 4274, "V": 4256}[unit]] * n)
    else:
        channels[96 * n : 104 * n] = unit.encode("latin1").ljust(8) * n
    ranges = [-1000] * n + [1000] * n
    struct.pack_into(f"<{2 * n}d{2 * n}{'d' if version == 2 else 'q'}", channels, 104 * n, *ranges, *ranges)
    struct.pack_into(f"<{2 * n}I", channels, 216 * n, *[sfreq] * n, *[16] * n)
    records = signal.astype("<f4").reshape(n, n_records, sfreq).transpose(1, 0, 2)
    if version == 2:
        table = b"\1" + len(events).to_bytes(3, "little") + struct.pack("<f", sfreq)
    else:
        table = b"\1" + sfreq.to_bytes(3, "little") + struct.pack("<I", len(events))
    samples, codes = np.reshape(events, (-1, 2)).T
    table += (samples + 1).astype("<u4").tobytes() + codes.astype("<u2").tobytes()
    path.write_bytes(fixed + channels + records.tobytes() + table)
    return path


def make_xdf_stream(name, stream_type, rate, timestamps, values, channels=()):
    """`values` is an array (n_samples, n_chans) or a list of texts; `channels` holds (label, unit, type)."""
    return name, stream_type, rate, np.asarray(timestamps, float), values, channels


def write_xdf(path, streams, encoding="utf-8"):
    def encode_chunk(tag, body):
        return struct.pack("<BIH", 4, len(body) + 2, tag) + body

    with path.open("wb") as file:
        file.write(b"XDF:" + encode_chunk(1, b"<info><version>1.0</version></info>"))
        for stream_id, (name, stream_type, rate, timestamps, values, channels) in enumerate(streams, 1):
            is_text = isinstance(values, list)
            channel_format = "string" if is_text else values.dtype.name.replace("float64", "double64")
            channel_xml = "".join(
                f"<channel><label>{label}</label><unit>{unit}</unit><type>{channel_type}</type></channel>"
                for label, unit, channel_type in channels
            )
            header = (
                f"<info><name>{name}</name><type>{stream_type}</type><nominal_srate>{rate}</nominal_srate>"
                f"<channel_count>{1 if is_text else values.shape[1]}</channel_count>"
                f"<channel_format>{channel_format}</channel_format><desc><channels>{channel_xml}</channels></desc></info>"
            )
            file.write(encode_chunk(2, struct.pack("<I", stream_id) + header.encode(encoding)))
            for start in range(0, len(timestamps), 500):
                part = slice(start, start + 500)
                cells = [
                    struct.pack("<BI", 4, len(row.encode(encoding))) + row.encode(encoding)
                    if is_text
                    else row.tobytes()
                    for row in values[part]
                ]
                rows = (
                    struct.pack("<Bd", 8, time) + cell
                    for time, cell in zip(timestamps[part], cells, strict=True)
                )
                file.write(encode_chunk(3, struct.pack("<IBI", stream_id, 4, len(cells)) + b"".join(rows)))
    return path


def write_recording(path, recording):
    """Write `recording` in the format of the suffix, with MNE where it supports the format."""
    times = np.arange(recording.signal.shape[1]) / recording.sfreq
    if path.suffix == ".csv":
        header = ",".join(["time", *(f"{name} (uV)" for name in recording.ch_names), "marker"])
        return write_rows(
            path, [header], zip(times, *recording.signal, make_marker_column(recording), strict=True)
        )
    if path.suffix == ".xdf":
        channels = [(name, "microvolts", "EEG") for name in recording.ch_names]
        eeg = make_xdf_stream("amp", "EEG", recording.sfreq, 50 + times, recording.signal.T, channels)
        cues = make_xdf_stream(
            "cues", "Markers", 0, 50 + recording.event_onsets, recording.event_names.tolist()
        )
        return write_xdf(path, [eeg, cues])
    if write := {".gdf": write_gdf, **vendor_writers.WRITERS}.get(path.suffix):
        codes = 769 + np.unique(recording.event_names, return_inverse=True)[1]
        events = np.c_[np.rint(recording.event_onsets * recording.sfreq), codes].astype(int)
        return write(path, recording.signal, int(recording.sfreq), recording.ch_names, events)
    if path.suffix == ".fif":
        make_raw(recording).save(path, overwrite=True)
    else:
        make_raw(recording).export(path, overwrite=True)
    return path
