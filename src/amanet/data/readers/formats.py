"""The registry of file formats."""

from pathlib import Path

from amanet.exceptions import AmanetError

# Suffix → format. The module of that name defines `read_<format>(path, selection)`, and is imported lazily.
# A file with one of these suffixes is a recording.
DEDICATED_READERS = {
    ".edf": "edf",
    ".bdf": "edf",
    ".gdf": "gdf",
    ".vhdr": "brainvision",
    ".ahdr": "brainvision",
    ".set": "eeglab",
    ".fif": "fif",
    ".fif.gz": "fif",
    ".xdf": "xdf",
    ".npz": "npz",
    ".ov": "openvibe_stream",
    **dict.fromkeys(
        (".cnt", ".mff", ".cdt", ".nedf", ".lay", ".nxe", ".ns3", ".mefd", ".nwb"), "mne_formats"
    ),
    **dict.fromkeys((".sqd", ".con", ".ds"), "mne_formats"),  # MEG systems, which may record EEG too
}
# A file with one of these may also hold labels, events or notes, or a second copy of a recording.
GENERIC_READERS = {
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
    ".easy": "text",
    ".mat": "mat",
    ".npy": "npy",
    **dict.fromkeys((".dat", ".eeg", ".raw", ".egi", ".data"), "mne_formats"),
}
READERS = DEDICATED_READERS | GENERIC_READERS
# MNE reads these too, but a directory is not searched for them: Curry's headers, and formats without EEG.
OTHER_MNE_SUFFIXES = (".dap", ".rs3", ".cef", ".dpa", ".bin", ".snirf", ".hdr", ".asc")
DIRECTORY_SUFFIXES = (".mff", ".mefd", ".ds")  # such a directory is one recording
# Suffix of a companion file → suffix of the main file.
COMPANION_SUFFIXES = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".amrk": ".ahdr", ".fdt": ".set", ".info": ".easy"}
# Suffix → the format that shares it with one of MNE's, and that format's signatures.
SHARED_SUFFIXES = {".dat": ("bci2000", (b"BCI2000V=", b"HeaderLen=")), ".cnt": ("ant", (b"RIFF", b"RF64"))}
NIHON_KOHDEN_SIGNATURES = (b"EEG-", b"QI-", b"DAE-")


def get_format(path: Path) -> str:
    """Return the format that the suffix of `path` denotes, or the signature if formats share the suffix."""
    suffix = next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), path.suffix.lower())
    if suffix in SHARED_SUFFIXES and _has_signature(path, SHARED_SUFFIXES[suffix][1]):
        return SHARED_SUFFIXES[suffix][0]
    if suffix in COMPANION_SUFFIXES and not _has_signature(path, NIHON_KOHDEN_SIGNATURES):
        raise AmanetError(
            f"{path.name} is a companion file. Pass its {COMPANION_SUFFIXES[suffix]} file instead."
        )
    if suffix not in (*READERS, *OTHER_MNE_SUFFIXES):
        raise AmanetError(f"{path.name} has an unsupported suffix. Use one of: {' '.join(READERS)}")
    return READERS.get(suffix, "mne_formats")


def _has_signature(path: Path, signatures: tuple[bytes, ...]) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(signatures)
