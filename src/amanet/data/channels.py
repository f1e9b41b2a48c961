"""Channel names: normalization, types and scalp positions."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from amanet.exceptions import AmanetError
from amanet.utils.formatting import format_list

# The rows of the 10-5 system, in steps of 10% from the vertex to the nasion.
ROW_POSITIONS = {
    "N": 5, "NFp": 4.5, "Fp": 4, "AFp": 3.5, "AF": 3, "AFF": 2.5, "F": 2, "FFC": 1.5, "FFT": 1.5,
    "FC": 1, "FT": 1, "FCC": 0.5, "FTT": 0.5, "C": 0, "T": 0, "CCP": -0.5, "TTP": -0.5, "CP": -1, "TP": -1,
    "CPP": -1.5, "TPP": -1.5, "P": -2, "PPO": -2.5, "PO": -3, "POO": -3.5, "O": -4, "OI": -4.5, "I": -5,
}  # fmt: skip
_ROW_NAMES = {row.lower(): row for row in ROW_POSITIONS}
_SITE = re.compile(rf"({'|'.join(_ROW_NAMES)})(z|10|[1-9])(h?)")
_LEGACY_SITES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_REFERENCE = re.compile(r"[-:_ ](ref\d?|le|ar|avg?|car|[am][12]|a1a2)$")
_EOG = re.compile(r"eog|^(loc|roc|[ils]o[12])\b|^[hv]eo[lrud]?$")
_NOT_EEG = re.compile(
    r"e[ck]g|emg|^m[12]$|mastoid|batter|counter|accelero|gyrosc|magnetom|quaternion|quality|time_?stamp"
    r"|^[agm]?[xyz]$|^q[0-3]$|^(eq|mot|pow|pm|mc|fe)[._]"  # motion axes, and Emotiv's other streams
    r"|(?<![a-z])(aux|misc|gsr|eda|erg|ergo|resp|respiration|plet|pleth|ppg|spo|sao|temp|temperature|pulse"
    r"|(acc|accel|gyro?|mag)[xyz]?|batt?|cnt|(raw)?cq|hsi|rssi|interpolated?|valid|validation|impedance|analog"
    r"|digital|photo|photic|time|dt|packet|package|sample|index|sync|marker|delta|theta|alpha|beta|gamma)(?![a-z])"
)
_TRIGGER = re.compile(
    r"(status|trigger|trig|trg|stim?|markers?|mkr|events?)([ _]?(channel|\d+))?"
    r"|marker_?value_?int|(eeg\.)?(marker_?hardware|hardware_?marker)"  # Emotiv
)


@lru_cache(maxsize=8192)
def normalize_channel_name(name: str) -> str:
    """Return a comparison key: `C3`, `c3`, `C3..`, `EEG:C3` and `EEG C3-Ref` all give `c3`."""
    if site := _match_site(name):
        return _LEGACY_SITES.get(site[0], site[0])
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\s._:-]", "", name.casefold()))


@lru_cache(maxsize=8192)
def _match_site(name: str) -> re.Match[str] | None:
    return _SITE.fullmatch(_REFERENCE.sub("", name.lower().strip(" .").removeprefix("eeg")).strip(" .:_-"))


def _format_site(name: str) -> str:
    """Return the standard spelling of a scalp site (`Fc3.` gives `FC3`). Other names are only stripped."""
    site = _match_site(name)
    return _ROW_NAMES[site[1]] + site[2] + site[3] if site else name.strip()


def get_grid_position(name: str) -> tuple[float, float] | None:
    """Return a site's (rightward, forward) offset from Cz in 10-10 grid steps; None for other names."""
    if not (site := _SITE.fullmatch(normalize_channel_name(name))):
        return None
    number = 0 if site[2] == "z" else int(site[2])
    steps = (number + 1) // 2 - (0.5 if site[3] else 0)
    return -steps if number % 2 else steps, ROW_POSITIONS[_ROW_NAMES[site[1]]]


@lru_cache(maxsize=8192)
def infer_channel_type(name: str) -> str:
    """Return "eog", "trigger", "external" (an auxiliary electrode), "other" or, by default, "eeg"."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower().strip(" .")  # as in SampleIndex
    name = name.lower().strip(" .")
    if _EOG.search(name):
        return "eog"
    if _TRIGGER.fullmatch(name):
        return "trigger"
    if re.fullmatch(r"(exg?|bip) ?\d+", name):
        return "external"
    return "other" if _NOT_EEG.search(name) or _NOT_EEG.search(words) else "eeg"


def describe_unused_renames(names: Sequence[str], renames: Mapping[str, str]) -> tuple[str, ...]:
    """Return a note on the renames whose target is not in `names`. They may apply to another file."""
    unused = [old for old, new in renames.items() if find_missing_channels([new], names)]
    return (f"`rename` matches no channel {format_list(unused)}.",) if unused else ()


def standardize_channel_names(
    names: Sequence[str], renames: Mapping[str, str], source: str
) -> tuple[str, ...]:
    """Apply `renames` and the standard spelling, and mark cable labels that resemble scalp sites."""
    renames = {normalize_channel_name(old): new for old, new in renames.items()}
    keys = list(map(normalize_channel_name, names))
    # BioSemi labels its banks A1, A2, ... B1, ...: there, C3 is the third cable of bank C.
    has_cable_labels = {"a3", "b3", "c3"} <= set(keys)
    standardized = [
        f"{name} (cable)"
        if has_cable_labels and key not in renames and _match_site(name)
        else _format_site(renames.get(key, name))
        for name, key in zip(names, keys, strict=True)
    ]
    # Two derivations of one site, such as C3-A1 and C3-A2, keep their full names.
    counts = Counter(standardized)
    rows = zip(names, standardized, keys, strict=True)
    return check_unique_names(
        (old if counts[new] > 1 and key not in renames else new for old, new, key in rows), source
    )


def check_unique_names(names: Iterable[str], source: str) -> tuple[str, ...]:
    """Return `names` as a tuple, and reject duplicates."""
    counts = Counter(names)
    if duplicates := [name for name, count in counts.items() if count > 1]:
        raise AmanetError(f"{source} has several channels named {format_list(duplicates)}. Use unique names.")
    return tuple(counts)


def deduplicate_channel_names(names: Sequence[str]) -> list[str]:
    """Append the channel number to repeated names, for formats that allow them."""
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} {number}".strip() for number, name in enumerate(names, 1)]


def generate_channel_names(n_chans: int) -> list[str]:
    """Return default names for unnamed channels."""
    return [f"EEG {number}" for number in range(1, n_chans + 1)]


def find_channels(requested: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Return the index in `available` of each requested channel in any spelling, or None."""
    by_name = {name: index for index, name in enumerate(available)}
    keys = list(map(normalize_channel_name, available))
    counts = Counter(keys)
    by_key = {key: index for index, key in enumerate(keys) if counts[key] == 1}
    return [by_name.get(name, by_key.get(normalize_channel_name(name))) for name in requested]


def find_missing_channels(requested: Sequence[str], available: Sequence[str]) -> list[str]:
    """Return the requested channels that `available` lacks in any spelling."""
    indices = find_channels(requested, available)
    return [name for name, index in zip(requested, indices, strict=True) if index is None]


def intersect_channels(name_lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Return the channels that all lists contain, in the order and spelling of the first."""
    missing = {name for names in name_lists[1:] for name in find_missing_channels(name_lists[0], names)}
    return tuple(name for name in name_lists[0] if name not in missing)


def match_channels(
    requested: Sequence[str], available: Sequence[str], *, source: str, required_by: str = "the model"
) -> list[int]:
    """Return the index in `available` of each requested channel, or raise an error that names `source`."""
    indices = find_channels(requested, available)
    if None in indices:
        missing = find_missing_channels(requested, available)
        unused = [
            name for index, name in enumerate(available) if index not in indices and not _match_site(name)
        ]
        rename = f"{unused[0] if unused else 'OLD'}={missing[0]}"
        remedy = f"Set `rename={rename!r}`"
        if len(missing) > len(unused) and required_by == "the model":
            remedy += " if only the names differ. Otherwise, train a model on the `channels` that both have"
        raise AmanetError(
            f"{source} has no channel {format_list(missing)}, which {required_by} requires "
            f"(found: {format_list(available, 24)}). {remedy}."
        )
    return [index for index in indices if index is not None]
