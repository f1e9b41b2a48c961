"""Tables with one row per channel, whose first column may hold the channel names."""

from itertools import islice
from pathlib import Path

import numpy as np

from amanet.data.limits import check_size
from amanet.data.readers.rates import determine_sfreq
from amanet.data.readers.signals import apply_events, create_recording
from amanet.data.readers.standardization import drop_auxiliary_columns
from amanet.data.readers.text.layout import MISSING_VALUES, detect_layout, is_number, split_line
from amanet.data.recording import Recording
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError


def read_transposed_table(path: Path, selection: Selection) -> Recording:
    layout = detect_layout(path, selection.encoding, is_transposed=True)
    # pandas writes row numbers, and leaves their cell in its header empty.
    has_row_numbers = "".join(layout.preamble[-1:]).removeprefix('""').startswith(layout.separator + "0")
    has_names = not is_number(layout.rows[-1][0])
    names, rows = [], []
    with path.open(encoding=selection.encoding) as file:
        for line in islice(file, len(layout.preamble), None):
            cells = split_line(line.removeprefix("\ufeff").rstrip("\n" + layout.separator), layout.separator)
            if not any(cells):
                continue
            names.append(cells[0] if has_names else "")
            cells = cells[has_names or has_row_numbers :]
            texts = [
                "nan" if cell.lower() in MISSING_VALUES else layout.normalize_number(cell) for cell in cells
            ]
            rows.append(np.array(texts, np.float32))
            check_size(len(rows), len(cells), path.name)
            if len(cells) != len(rows[0]):
                raise AmanetError(
                    f"{path.name} has {len(rows[0]):,} values in data row 1, and {len(cells):,} in row "
                    f"{len(rows)}. Check that it is complete."
                )
    sfreq = layout.stated_sfreq or determine_sfreq(None, selection, path.name)[0]
    recording = create_recording(np.array(rows), sfreq, names, path.name, selection, None)
    return drop_auxiliary_columns(apply_events(recording, selection, np.empty(0), []), selection)
