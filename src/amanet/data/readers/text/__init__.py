"""Text tables. The suffix does not identify the device, so each format is detected from the first lines."""

from pathlib import Path

from amanet.data.readers.text.brainflow import is_brainflow, read_brainflow
from amanet.data.readers.text.emotiv import is_emotiv, read_emotiv
from amanet.data.readers.text.layout import detect_layout
from amanet.data.readers.text.muse import is_muse, read_muse
from amanet.data.readers.text.neuroelectrics import is_neuroelectrics, read_neuroelectrics
from amanet.data.readers.text.openbci import is_openbci, read_openbci
from amanet.data.readers.text.openvibe import is_openvibe, read_openvibe
from amanet.data.readers.text.plain import read_plain_table
from amanet.data.readers.text.transposed import read_transposed_table
from amanet.data.readers.text.unicorn import is_unicorn, read_unicorn
from amanet.data.recording import Recording
from amanet.data.selection import Selection, split_items

# Detector → reader, in order of priority.
DEVICE_READERS = {
    is_neuroelectrics: read_neuroelectrics,
    is_emotiv: read_emotiv,
    is_openbci: read_openbci,
    is_openvibe: read_openvibe,
    is_muse: read_muse,
    is_unicorn: read_unicorn,
    is_brainflow: read_brainflow,
}


def read_text(path: Path, selection: Selection) -> Recording:
    if "".join(split_items(selection.axes)).lower().startswith("chan"):
        return read_transposed_table(path, selection)
    layout = detect_layout(path, selection.encoding)
    readers = (reader for is_format, reader in DEVICE_READERS.items() if is_format(layout, selection))
    return next(readers, read_plain_table)(layout, selection)
