"""The setup screen, on which the user checks the electrodes and assigns channels to scalp sites."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from amanet.data.channels import get_grid_position, normalize_channel_name, standardize_channel_names
from amanet.data.selection import Selection
from amanet.decoding.montage import SENSORIMOTOR_SITES
from amanet.exceptions import AmanetError
from amanet.live.acquisition import Acquisition
from amanet.live.options import Source
from amanet.utils.formatting import show_as_options

logger = logging.getLogger(__name__)

SITES = (
    *(row + column for row in ("Fp", "O") for column in "1z2"),
    *(row + column for row in ("AF", "PO") for column in "73z48"),
    *(row + column for row in ("F", "P") for column in "7531z2468"),
    *(row + column for row in ("FT", "T", "TP") for column in "78"),
    *SENSORIMOTOR_SITES,
)
SITE_DESCRIPTIONS = [
    {"name": name, "position": get_grid_position(name), "useful": name in SENSORIMOTOR_SITES}
    for name in SITES
]
# Manufacturers' default layouts, in channel order.
LAYOUTS = {
    "Unicorn": ("Fz", "C3", "Cz", "C4", "Pz", "PO7", "Oz", "PO8"),
    "OpenBCI Cyton": ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"),
    "OpenBCI Daisy": (
        *("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"),
        *("F7", "F8", "F3", "F4", "T7", "T8", "P3", "P4"),
    ),
}

type ChannelCheck = Callable[[Sequence[str]], object]


def find_channel_error(check_channels: ChannelCheck, ch_names: Sequence[str]) -> AmanetError | None:
    try:
        check_channels(ch_names)
    except AmanetError as error:
        return error
    return None


def run_electrode_setup(acquisition: Acquisition, check_channels: ChannelCheck) -> None:
    """Let the user edit `acquisition.stream.ch_names` until they continue, or no page connects.

    `check_channels` raises `AmanetError` for names that the decoder cannot use.
    """
    stream, server = acquisition.stream, acquisition.server
    stream_names, error = stream.ch_names, find_channel_error(check_channels, stream.ch_names)
    layouts = {name: sites for name, sites in LAYOUTS.items() if len(sites) == len(stream_names)}
    logger.info("Check the electrodes on the page, then press Continue.")
    is_confirmed = False
    while server.is_attended and not is_confirmed:
        list(acquisition.poll_stream())
        commands = server.pop_commands()
        for command in commands:
            match command.split(" ", 2):
                case ["assign", index, site] if index.isdecimal() and site in SITES:
                    stream.ch_names = assign_site(stream.ch_names, int(index), site)
                case ["layout", *words]:
                    stream.ch_names = layouts.get(" ".join(words), stream.ch_names)
            error = find_channel_error(check_channels, stream.ch_names)
        is_confirmed = "continue" in commands and not error
        if commands or acquisition.is_page_outdated:
            acquisition.publish_state(
                phase="setup",
                sites=SITE_DESCRIPTIONS,
                layouts=list(layouts),
                stream_names=stream_names,
                # The remedy is for the terminal: here, the names are set by clicking.
                problem=error and show_as_options(str(error)).partition(". ")[0] + ".",
                can_continue=not error,
            )
    server.publish_state({"phase": "connecting"})
    acquisition.reset_clock()


def assign_site(ch_names: Sequence[str], index: int, site: str) -> tuple[str, ...]:
    """Return `ch_names` with channel `index` at `site`. The channel that was there loses its position."""
    is_at_site = [normalize_channel_name(name) == normalize_channel_name(site) for name in ch_names]
    return tuple(
        f"Unassigned {other + 1}" if is_at_site[other] else site if other == index else name
        for other, name in enumerate(ch_names)
    )


def add_renames(source: Source, old_names: Sequence[str], new_names: Sequence[str]) -> Source:
    """Return the `source` that gives `new_names` to the channels that `source` calls `old_names`."""
    if not (changes := {old: new for old, new in zip(old_names, new_names, strict=True) if old != new}):
        return source
    renames = Selection(rename=source.rename).parse_renames()
    labels = {standardize_channel_names([new], {}, "")[0]: label for label, new in renames.items()}
    renames |= {labels.get(old, old): new for old, new in changes.items()}
    rename = ",".join(f"{label}={new}" for label, new in renames.items())
    logger.info(f"These channel names are `rename={rename!r}`.")
    return replace(source, rename=rename, channels=",".join(new_names) if source.channels else ())
