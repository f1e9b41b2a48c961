"""`amanet replay`."""

from json import dumps
from pathlib import Path

import amanet
from amanet.cli.parsing import PlaybackGroup, PolicyGroup, SelectionGroup
from amanet.data.selection import Selection
from amanet.live.options import Playback, Policy
from amanet.utils.formatting import show_as_options


def replay(
    *files: Path,
    model: Path | None = None,
    model_class: str | None = None,
    out: Path | None = None,
    json: bool = False,
    playback: PlaybackGroup = Playback(),
    policy: PolicyGroup = Policy(),
    selection: SelectionGroup = Selection(),
) -> None:
    """Play a recording as a Lab Streaming Layer stream, or score a model's live decisions on it.

    Parameters
    ----------
    files
        A recording in any supported format. With --model, one or more; one without cues counts as rest.
    model
        A model file, or pretrained: score its live decisions, faster than real time, instead of playing.
    model_class
        module:Class, if the model file contains a custom network.
    out
        With --model: a .jsonl file for the decisions.
    json
        With --model: print the score as JSON.
    """
    decoder = model and amanet.Decoder.load(model, model_class)
    result = amanet.replay(files, decoder, selection, policy=policy, playback=playback, out=out)
    if result is not None:
        print(dumps(result.to_dict(), indent=2) if json else show_as_options(result.summary()))
