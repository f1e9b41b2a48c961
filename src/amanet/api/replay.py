"""`amanet.replay`: playback of a recording, and offline scoring of live decisions."""

import json
import logging
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amanet.data.readers.dispatch import read
from amanet.data.recording import Recording
from amanet.data.selection import DEFAULT_WINDOW, Selection
from amanet.data.subjects import check_model_channels, list_sources
from amanet.data.trials import Trials
from amanet.exceptions import AmanetError
from amanet.live.decoding.decision import Decision
from amanet.live.decoding.replay_input import (
    check_unseen_input,
    find_cues,
    prepare_recording,
    specialize_for_recordings,
)
from amanet.live.decoding.replay_result import ReplayResult, score_other_thresholds
from amanet.live.decoding.scoring import CuedRun, estimate_chance_level, score_runs
from amanet.live.options import Playback, Policy
from amanet.live.sources.playback import iterate_chunks, play_recording
from amanet.utils.files import check_writable, write_atomically
from amanet.utils.messages import MessageCallback, forward_messages
from amanet.utils.validation import FilePath, replace_options, validate_arguments

if TYPE_CHECKING:
    from amanet.live.decoding.live_decoder import LiveDecoder

logger = logging.getLogger(__name__)

CHUNK_SECONDS = 10


@validate_arguments
def replay(
    recording: Any,
    model: Any = None,
    selection: Selection | None = None,
    *,
    policy: Policy = Policy(),
    playback: Playback = Playback(),
    out: FilePath | None = None,
    notify: MessageCallback | None = None,
    **options: Any,
) -> ReplayResult | None:
    """Play a recording on Lab Streaming Layer or, given a `model`, score its live decisions offline.

    Parameters
    ----------
    recording
        A file, `Recording`, `Trials` or MNE object. With `model`, also several, each decoded as a new
        session. One without cues counts as rest.
    model
        A model file, `Decoder` or fitted classifier, or "pretrained".
    selection, policy, playback
        The data options, the decision policy, and the stream options that apply without a model.
    out
        A .jsonl file for the decisions.
    notify
        A callback for status messages.
    **options
        Changes to the fields of `selection`, such as `events`.
    """
    if out is not None:
        if model is None or Path(out).suffix != ".jsonl":
            raise AmanetError("`out` saves decisions, so it requires `model` and the suffix .jsonl.")
        check_writable(Path(out))
    sources, selection = list_sources(recording), replace_options(selection or Selection(), options)
    if not sources or (model is None and len(sources) > 1):
        raise AmanetError(
            f"Pass one recording to play, or several with `model` to score; got {len(sources)}."
        )
    with forward_messages(notify):
        inputs = [read(source, selection) for source in sources]
        if model is not None:
            return _score_model(model, inputs, selection, policy, out)
        play_recording(prepare_recording(inputs[0], selection), selection, playback)
    return None


def _score_model(
    model: Any, inputs: list[Recording | Trials], selection: Selection, policy: Policy, out: FilePath | None
) -> ReplayResult:
    from amanet.decoding.decoder import resolve_decoder
    from amanet.live.decoding.live_decoder import LiveDecoder

    recordings, original = [prepare_recording(data, selection) for data in inputs], resolve_decoder(model)
    decoder = specialize_for_recordings(original, recordings, selection)
    live_decoders = [
        LiveDecoder(decoder, r.sfreq, r.ch_names, policy=policy, source=r.name) for r in recordings
    ]
    cues = [find_cues(recording, selection, decoder) for recording in recordings]
    check_model_channels(selection, original)
    for data in inputs:
        check_unseen_input(data, selection, decoder)

    runs, start_time = [], time.perf_counter()
    for recording, live_decoder, (onsets, classes) in zip(recordings, live_decoders, cues, strict=True):
        window = selection.window or recording.window or decoder.window or DEFAULT_WINDOW
        runs.append(CuedRun(_decode_recording(recording, live_decoder), onsets, classes, window[1]))
    speed = sum(recording.duration for recording in recordings) / (time.perf_counter() - start_time)
    if out is not None:
        _write_decisions(Path(out), recordings, runs, live_decoders[0].classes)
    lost_seconds: Counter[str] = Counter()
    for run, live_decoder in zip(runs, live_decoders, strict=True):
        for decision in run.decisions:
            lost_seconds.update(dict.fromkeys(decision.lost_channels, live_decoder.period))
    curve_option, curve = score_other_thresholds(runs, live_decoders)
    return ReplayResult(
        score=score_runs(runs),
        decisions=[decision for run in runs for decision in run.decisions],
        simulated=decoder.simulated or any(recording.simulated for recording in recordings),
        speed=speed,
        chance=estimate_chance_level(runs),
        curve_option=curve_option,
        curve=curve,
        files=[(recording.name, score_runs([run])) for recording, run in zip(recordings, runs, strict=True)],
        lost_channels={name: round(seconds, 1) for name, seconds in lost_seconds.items()},
    )


def _decode_recording(recording: Recording, live_decoder: LiveDecoder) -> list[Decision]:
    if recording.duration < live_decoder.window_seconds + live_decoder.period:
        raise AmanetError(
            f"{recording.name} is shorter than the model's window, {live_decoder.window_seconds:g} s."
        )
    chunks = iterate_chunks(recording, round(CHUNK_SECONDS * recording.sfreq))
    decisions = [decision for chunk in chunks for decision in live_decoder.push_batch(*chunk)]
    details = Counter(decision.detail for decision in decisions if decision.status == "ok")
    if not details:
        raise AmanetError(
            f"No decision is possible in {recording.name}. {decisions[-1].detail} See amanet inspect."
        )
    for note in live_decoder.get_notes(simulated=recording.simulated):
        logger.info(note)
    del details[""]
    for detail, count in details.most_common(1):
        logger.info(f"For {count * live_decoder.period:.0f} s of {recording.name}: {detail}")
    return decisions


def _write_decisions(path: Path, recordings: list[Recording], runs: list[CuedRun], classes: list) -> None:
    with write_atomically(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        for recording, run in zip(recordings, runs, strict=True):
            source = {"file": recording.name} if len(recordings) > 1 else {}
            file.writelines(
                json.dumps(decision.to_dict(classes, recording.simulated) | source) + "\n"
                for decision in run.decisions
            )
