"""BrainFlow data files: one row per sample, no header, and board-specific columns."""

from amanet.data.boards import get_board_description, get_board_id
from amanet.data.channels import generate_channel_names
from amanet.data.readers.rates import apply_timestamps
from amanet.data.readers.text.layout import TableLayout
from amanet.data.readers.text.table import find_marker_column, load_samples
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

# BrainFlow names these boards' inputs after the electrodes of one headset, regardless of the actual wiring.
CUSTOM_MONTAGE_BOARDS = ("cyton", "ganglion")


def is_brainflow(layout: TableLayout, selection: Selection) -> bool:
    if layout.header or layout.width < 4:
        return False
    columns = map(layout.sample_numbers, range(layout.width - 3, layout.width))
    has_unix_times = any(values and min(values) > 1e9 and max(values) < 4e9 for values in columns)
    return bool(selection.board) or has_unix_times


def read_brainflow(layout: TableLayout, selection: Selection) -> Recording:
    source = layout.path.name
    if not selection.board:
        raise AmanetError(
            f"{source} appears to be a BrainFlow file, which states neither its sampling rate nor its EEG "
            "columns. Set `board` to a name such as cyton, cyton_daisy, ganglion, muse_2 or synthetic."
        )
    board = get_board_description(get_board_id(selection.board))
    width = max(column + 1 for column in range(layout.width) if column == 0 or layout.sample_numbers(column))
    has_markers = width == board["num_rows"]  # early BrainFlow versions wrote no marker column
    channels = board.get("eeg_channels", [])
    if not channels or not (has_markers or width == board.get("marker_channel") == board["num_rows"] - 1):
        raise AmanetError(
            f"{source} has {width} columns, but the board {selection.board} writes {board['num_rows']}, "
            f"of which {len(channels)} are EEG. Check `board`."
        )
    names = board.get("eeg_names", "").split(",")
    if len(names) != len(channels) or board["name"].lower().startswith(CUSTOM_MONTAGE_BOARDS):
        names = generate_channel_names(len(channels))
    time_column, marker_column = board["timestamp_channel"], board.get("marker_channel")
    marker_column = find_marker_column(layout, selection, marker_column if has_markers else None)
    table = load_samples(layout, channels, time_column, [marker_column])
    recording = table.build_recording(board["sampling_rate"], names, marker_column, selection)
    recording = apply_timestamps(recording, table.times, selection)
    if recording.sfreq_error:
        raise AmanetError(f"{source}: {recording.sfreq_error} Otherwise check `board={selection.board!r}`.")
    return recording
