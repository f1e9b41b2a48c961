"""Writers of vendors' formats. Each takes microvolts (n_chans, n_samples), and events as (sample, code)."""

import struct
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import numpy as np
from scipy.io import savemat


def make_levels(events, n_samples, length=1):
    levels = np.zeros(n_samples, int)
    for sample, code in events:
        levels[sample : sample + length] = code
    return levels


def write_biosig_mat(path, signal, sfreq, names, events, compress=False, **fields):
    samples, codes = np.reshape(events, (-1, 2)).T
    header = {
        "SampleRate": sfreq,
        "Label": np.array(names, object),
        "EVENT": {"POS": samples + 1, "TYP": codes},
    }
    savemat(path, {"s": signal.T.astype(float), "h": header | fields}, do_compression=compress)
    return path


def encode_ebml(key, *children):
    def encode_variable_integer(value):
        length = max(1, -(-(value + 1).bit_length() // 7))
        return (value | 1 << 7 * length).to_bytes(length)

    body = b"".join(
        item if isinstance(item, bytes) else int(item).to_bytes(8).lstrip(b"\0") for item in children
    )
    return encode_variable_integer(key) + encode_variable_integer(len(body)) + body


def write_openvibe_stream(path, signal, sfreq, names, events, block=32, skipped_blocks=()):
    """The IDs are those of OpenViBE's stream specification."""

    def encode_chunk(stream, sample, content):
        return encode_ebml(
            0x2E60AD1887A29BDF,
            encode_ebml(0x30A56D8AB9C12238, stream),
            encode_ebml(0x093E6A0AC5A9467B, (int(sample) << 32) // sfreq),
            encode_ebml(0x8B5CCCD9C5024F29, (int(sample + block) << 32) // sfreq),
            encode_ebml(0x8D4B0BE87051265C, content),
        )

    def encode_dimension(size, labels):
        labels = [encode_ebml(0x00153E40190227E0, label.encode() + b"\0") for label in labels]
        return encode_ebml(0x0000E3C03A7D5141, encode_ebml(0x001302F736D8438A, size), *labels)

    types = [encode_ebml(0x732EC1D1FE904087, kind) for kind in (0x6F752DD0082A321E, 0x5BA36127195FEAE1)]
    header = encode_ebml(
        0x002B395F108ADFAE,
        encode_ebml(0x007855DE3748D375, encode_ebml(0x00141C430C37006B, sfreq)),
        encode_ebml(0x0072F5607ED2CBED, encode_dimension(len(names), names), encode_dimension(block, [])),
    )
    parts = [encode_ebml(0x0A45DFA3), encode_ebml(0xF59505AB3684C8D8, *types), encode_chunk(1, 0, header)]
    for sample, code in events:
        fields = (
            encode_ebml(0x006FA5DB4BAC31E9, code),
            encode_ebml(0x00B866D814DA5374, (int(sample) << 32) // sfreq),
        )
        stimulations = encode_ebml(0x006DEABE7FC05A20, encode_ebml(0x0016EAC629FBCAA1, *fields))
        parts.append(encode_chunk(0, sample, encode_ebml(0x00CF210102375310, stimulations)))
    for index in sorted({*range(signal.shape[1] // block)} - {*skipped_blocks}):
        values = signal[:, index * block : (index + 1) * block].astype("<f8").tobytes()
        matrix = encode_ebml(0x0012066308FBC165, encode_ebml(0x00B18C10427D098C, values))
        parts.append(encode_chunk(1, index * block, encode_ebml(0x00CF210102375310, matrix)))
    path.write_bytes(b"".join(parts))
    return path


def write_bci2000(
    path, signal, sfreq, names, events, state="StimulusCode", gain="0.01muV", data_format="int16"
):
    """The cue state has 10 bits and starts at bit 3, after the state Running."""
    n = len(signal)
    body = (
        f"[ State Vector Definition ]\r\nRunning 1 0 0 0\r\n{state} 10 0 0 3\r\n[ Parameter Definition ]\r\n"
        f"Source int SamplingRate= {sfreq}Hz 256Hz 1 % // sample rate\r\n"
        f"Source list ChannelNames= {len(names)} {' '.join(map(quote, names))} % % % // names\r\n"
        f"Source floatlist SourceChOffset= {n} {'7 ' * n}0 % % // offsets\r\n"
        f"Source floatlist SourceChGain= {n} {f'{gain} ' * n}0.003 % % // gains\r\n\r\n"
    )
    fields = f"SourceCh= {n} StatevectorLen= 2"
    # Version 1.0 has no version and no data format.
    line = (
        "HeaderLen= {:6} " + fields
        if data_format is None
        else f"BCI2000V= 1.1 HeaderLen= {{:6}} {fields} DataFormat= {data_format}"
    )
    header = line.format(len(line.format(0)) + 2 + len(body)) + "\r\n" + body
    frames = np.zeros(signal.shape[1], [("values", data_format or "int16", (n,)), ("states", "<u2")])
    frames["values"], frames["states"] = (
        np.rint(signal.T * 100) + 7,
        make_levels(events, len(frames), 9) << 3 | 1,
    )
    path.write_bytes(header.encode() + frames.tobytes())
    return path


def write_easy(path, signal, sfreq, names, events):
    n_samples = signal.shape[1]
    times = 1_600_000_000_000 + np.arange(n_samples) * 1000 // sfreq
    columns = [
        *np.rint(signal * 1000.0),
        *np.full((3, n_samples), 9810),
        make_levels(events, n_samples),
        times,
    ]
    np.savetxt(path, np.transpose(columns), "%d", "\t")
    if names:
        montage = "".join(f"\tChannel {number}: {name}\n" for number, name in enumerate(names, 1))
        path.with_suffix(".info").write_text(
            f"EEG sampling rate: {sfreq} Samples/second\nEEG units: nV\nEEG montage:\n"
            f"{montage}Accelerometer data: ON\n"
        )
    return path


def write_neuroscan(path, signal, sfreq, names, events, dtype="<i4", declared_samples=None):
    values, start = np.rint(signal.T * 100).astype(dtype), 900 + 75 * len(names)
    header = bytearray(b"Version 3.0".ljust(start, b"\0"))
    struct.pack_into("<H4xH", header, 370, len(names), sfreq)
    struct.pack_into("<i18xi", header, 864, declared_samples or len(values), start + values.nbytes)
    for index, name in enumerate(names):
        position = np.cos(index), np.sin(index)
        struct.pack_into("<10s9xff32xf8xf", header, 900 + 75 * index, name.encode(), *position, 2.048, 1)
    table = b"".join(
        struct.pack("<H2xi", code, start + (sample + 1) * values[0].nbytes) for sample, code in events
    )
    path.write_bytes(header + values.tobytes() + struct.pack("<Bii", 1, len(table), 0) + table)
    return path


def write_ant(path, signal, sfreq, names, events):
    """libeep's Python interface cannot write events."""
    from antio.libeep import pyeep

    channels = pyeep.create_channel_info()
    for name in names:
        pyeep.add_channel(channels, name, "ref", "uV")
    handle = pyeep.write_cnt(str(path), sfreq, channels, 0)
    for start in range(0, signal.shape[1], 10_000):
        pyeep.add_samples(handle, signal[:, start : start + 10_000].T.ravel().tolist(), len(names))
    pyeep.close(handle)
    return path


def write_egi_binary(path, signal, sfreq, names, events):
    codes, levels = np.unique(np.reshape(events, (-1, 2))[:, 1]), make_levels(events, signal.shape[1])
    header = struct.pack(
        ">i6hi5hih", 4, 2020, 1, 1, 0, 0, 0, 0, sfreq, len(signal), 1, 0, 0, len(levels), len(codes)
    )
    rows = np.vstack([signal, levels == codes[:, None]]).T.astype(">f4")
    path.write_bytes(header + b"".join(b"D%03d" % code for code in codes) + rows.tobytes())
    return path


def write_mff(path, signal, sfreq, names, events):
    """`signal` has the 33, 65 or 257 rows of a net with its reference."""
    import mffpy.writer

    start = datetime(2020, 1, 1, 0, 0, 0, 1000, UTC)
    binary = mffpy.writer.BinWriter(sampling_rate=sfreq, data_type="EEG")
    for block in np.split(signal, range(10 * sfreq, signal.shape[1], 10 * sfreq), axis=1):
        binary.add_block(np.ascontiguousarray(block))
    writer = mffpy.writer.Writer(str(path))
    writer.addxml("fileInfo", recordTime=start)
    rows = [
        {"beginTime": start + timedelta(seconds=sample / sfreq), "duration": 1000, "code": f"D{code}"}
        for sample, code in np.reshape(events, (-1, 2)).tolist()
    ]
    writer.addxml("eventTrack", filename="Events_cues.xml", name="cues", trackType="STIM", events=rows)
    writer.add_coordinates_and_sensor_layout(f"HydroCel GSN {len(signal) - 1} 1.0")
    writer.addbin(binary)
    writer.write()
    return path


def write_curry(path, signal, sfreq, names, events):
    def format_section(name, rows):
        return (
            f"\n{name} START\n{name} END\n\n{name} START_LIST\n"
            + "".join(f"{row}\n" for row in rows)
            + f"{name} END_LIST\n"
        )

    parameters = (
        f"FileVersion = 804\nNumSamples = {signal.shape[1]}\nNumChannels = {len(names)}\nNumTrials = 1\n"
        f"SampleFreqHz = {sfreq}\nSampleTimeUsec = {1e6 / sfreq}\nDataFormat = 6\n"
        "DataSampOrder = SAMP\nDataByteOrder = INTEL\n"
        "StartYear = 2020\nStartMonth = 1\nStartDay = 1\nStartHour = 0\n"
        "StartMin = 0\nStartSec = 0\nStartMillisec = 0\n"
        f"AmplifierInfo = \nDEVICE_PARAMETERS START\nDataUnit = uV\n"
        f"NumChanThisGroup = {len(names)}\nDEVICE_PARAMETERS END\n"
    )
    positions = [f"{80 * np.cos(index):.1f}\t{80 * np.sin(index):.1f}\t50" for index in range(len(names))]
    sections = format_section("LABELS", names) + format_section("SENSORS", positions)
    path.with_suffix(".cdt.dpa").write_text(
        parameters + sections + format_section("IMPEDANCE_VALUES", ["1 " * len(names)])
    )
    rows = [
        "\t".join(map(str, [sample, 0, code, -1, sample, sample, 0, 0, 0, 0, 0])) for sample, code in events
    ]
    path.with_suffix(".cdt.cef").write_text(
        format_section("NUMBER_LIST", rows) + format_section("REMARK_LIST", [" "] * len(rows))
    )
    path.write_bytes(signal.T.astype("<f4").tobytes())
    return path


WRITERS = {
    ".mat": write_biosig_mat,
    ".ov": write_openvibe_stream,
    ".dat": write_bci2000,
    ".easy": write_easy,
    ".cnt": write_neuroscan,
    ".raw": write_egi_binary,
    ".mff": write_mff,
    ".cdt": write_curry,
}
