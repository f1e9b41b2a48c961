"""Discovery of recordings and their subjects, without loading any signal."""

import re
from pathlib import Path
from typing import Any

from amanet.data.path_parsing import pad_numbers
from amanet.data.readers.bids import find_bids_recordings, is_bids_path, parse_bids_name
from amanet.data.readers.competition import parse_competition_name
from amanet.data.readers.errors import check_file, convert_read_errors
from amanet.data.readers.formats import DEDICATED_READERS, DIRECTORY_SUFFIXES, READERS, get_format
from amanet.data.readers.npz import read_npz_subjects
from amanet.data.selection import Selection
from amanet.exceptions import AmanetError

ANONYMOUS_CODES = ("", "x", "0", "unknown", "anonymous", "anonymized", "none", "n/a")
_SIDECAR_NAME = re.compile(
    r"(?<![a-z])(y|labels?|truth)(?![a-z]).*\.(npy|mat)$|intervalmarker\.csv$|\.md\.[eb]df$", re.IGNORECASE
)


def find_recordings(path: Path, selection: Selection) -> list[Path]:
    """Return the file `path`, or the recordings in the directory `path` in natural order (2 before 10)."""
    with convert_read_errors(path, selection.encoding):
        if path.is_dir() and path.suffix.lower() not in DIRECTORY_SUFFIXES:
            recursive = bool(selection.name_pattern)
            paths = find_bids_recordings(path, selection) or _scan_directory(path, recursive)
            return sorted(paths, key=lambda file: pad_numbers(str(file)))
        if not path.is_dir():
            check_file(path)
        get_format(path)
    return [path]


def _scan_directory(directory: Path, recursive: bool) -> list[Path]:
    """Return the recordings in `directory`. If it has none at its top level, search recursively."""
    groups: dict[str, list[Path]] = {}
    for path in directory.glob("**/*" if recursive else "*"):
        *parents, name = (part.lower() for part in path.relative_to(directory).parts)
        is_hidden = any(part.startswith(".") for part in (*parents, name))
        is_inner = any(part.endswith(DIRECTORY_SUFFIXES) for part in parents)
        suffix = next((suffix for suffix in READERS if name.endswith(suffix)), None)
        if suffix and not is_hidden and not is_inner and (path.is_file() or suffix in DIRECTORY_SUFFIXES):
            groups.setdefault(suffix, []).append(path)
    suffixes = [suffix for suffix in DEDICATED_READERS if suffix in groups]
    if not suffixes and groups:
        # Files of a suffix that holds a small part of the bytes are notes, events or labels.
        sizes = {suffix: sum(path.stat().st_size for path in paths) for suffix, paths in groups.items()}
        suffixes = [suffix for suffix in READERS if 10 * sizes.get(suffix, -1) >= max(sizes.values())]
    if len(suffixes) > 1:
        raise AmanetError(
            f"{directory} contains {' and '.join(suffixes)} files. "
            f"Select one format, such as {directory / '*'}{suffixes[0]}"
        )
    if suffixes:
        return _drop_sidecars(groups[suffixes[0]])
    if recursive:
        raise AmanetError(f"{directory} contains no recordings. Supported suffixes: {' '.join(READERS)}")
    return _scan_directory(directory, recursive=True)


def _drop_sidecars(paths: list[Path]) -> list[Path]:
    """Drop the label files and Emotiv's marker and motion files, which have their recording's suffix."""
    largest = max(path.stat().st_size for path in paths)
    return [
        path for path in paths if not (_SIDECAR_NAME.search(path.name) and 2 * path.stat().st_size < largest)
    ]


def read_subject_names(path: Path, selection: Selection) -> list[str]:
    """Return the subjects that the format defines: in an .npz array, or in a BIDS or competition name."""
    format_name = get_format(path)
    if format_name == "npz":
        with convert_read_errors(path, selection.encoding):
            return read_npz_subjects(path, selection.encoding)
    if is_bids_path(path):
        return [parse_bids_name(path)["subject"]]
    fields = parse_competition_name(path) if format_name == "gdf" else {}
    return [fields["subject"]] if fields else []


def read_subject_code(path: Path, selection: Selection) -> str | None:
    """Return the subject code in an EDF, BDF, GDF or FIF header, or None if it is absent or anonymous."""
    format_name = get_format(path)
    with convert_read_errors(path, selection.encoding):
        if format_name == "fif":
            from amanet.data.readers.fif import read_fif_info

            return _get_info_code(read_fif_info(path))
        if format_name not in ("edf", "gdf"):
            return None
        with path.open("rb") as file:
            header = file.read(88)
        # The patient field starts at byte 8. It has 66 bytes in GDF 2, and 80 in the other formats.
        subfields = header[8 : 74 if header.startswith(b"GDF 2") else 88].partition(b"\0")[0].split()
        # GDF and EDF+ start with the code, followed in EDF+ by the sex. Plain EDF holds free text.
        has_subfields = format_name == "gdf" or subfields[1:2] in ([b"F"], [b"M"], [b"X"])
        code = b" ".join(subfields[:1] if has_subfields else subfields)
        return _clean_code(code.decode(selection.encoding))


def get_subject_code(source: Any) -> str | None:
    """Return the subject code of an MNE Raw or Epochs object, or None if it is absent or anonymous."""
    return _get_info_code(source.info) if hasattr(source, "get_channel_types") else None


def get_source_paths(source: Any) -> list[Path]:
    """Return the files from which an MNE Raw or Epochs object was read."""
    filenames = getattr(source, "filenames", [getattr(source, "filename", None)])
    return [Path(name) for name in dict.fromkeys(filenames) if name]


def get_source_path(source: Any) -> Path | None:
    """Return the file of an MNE Raw or Epochs object, or None unless it has exactly one."""
    paths = get_source_paths(source)
    return paths[0] if len(paths) == 1 else None


def _get_info_code(info: Any) -> str | None:
    subject_info = info["subject_info"] or {}
    return _clean_code(subject_info.get("his_id")) or _clean_code(subject_info.get("id"))


def _clean_code(code: object) -> str | None:
    return None if str(code).strip().lower() in ANONYMOUS_CODES else str(code).strip()
