"""Online decoding of a continuous signal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from amanet.data.channels import match_channels
from amanet.data.limits import check_sfreq
from amanet.decoding.decoder import Decoder, resolve_decoder
from amanet.exceptions import AmanetError
from amanet.live.decoding.block_buffer import Block, BlockBuffer
from amanet.live.decoding.decision import Decision
from amanet.live.decoding.decision_rule import DecisionRule
from amanet.live.decoding.evidence import EvidenceTracker
from amanet.live.decoding.prediction import predict_windows
from amanet.live.decoding.signal_window import SignalWindow
from amanet.live.options import Policy
from amanet.utils.validation import replace_options, validate_arguments, validate_value

BASELINE_SECONDS = 20.0


class LiveDecoder:
    """Decodes a stream and returns a `Decision` per tenth of a second, independently of the chunk size.

    Parameters
    ----------
    model
        A model file, `Decoder` or fitted classifier, or "pretrained" to decode the left and right hand.
    sfreq, ch_names
        The stream's sampling rate and channel names. Default: the model's. "pretrained" requires both.
    policy, **options
        The decision policy, and changes to its fields.
    source
        The stream's name in error messages.
    """

    @validate_arguments
    def __init__(
        self,
        model: Any,
        sfreq: float | None = None,
        ch_names: Sequence[str] | None = None,
        *,
        policy: Policy | None = None,
        source: str = "The stream",
        **options: Any,
    ) -> None:
        decoder = resolve_decoder(model)
        if decoder.is_template and (sfreq is None or ch_names is None):
            raise AmanetError("The pretrained model requires the stream's sfreq and ch_names. Pass both.")
        ch_names = decoder.ch_names if ch_names is None else ch_names
        self.decoder = decoder = decoder.specialize(ch_names)
        self.policy = policy = replace_options(policy or Policy(), options)
        self.classes = np.asarray(decoder.classes).tolist()
        self.sfreq = decoder.sfreq if sfreq is None else sfreq
        check_sfreq(self.sfreq, source)
        decoder.check_sfreq(self.sfreq)
        picks = match_channels(decoder.resolve_ch_names(ch_names), ch_names, source=source)
        self._buffer = BlockBuffer(len(ch_names), self.sfreq)
        self.period = self._buffer.block_size / self.sfreq

        self._window = SignalWindow(decoder, picks, self.sfreq, self.period, policy.artefact_limit)
        self.window_seconds = self._window.seconds
        self.session = decoder.session(adapt=policy.adapt)
        self._evidence = EvidenceTracker(decoder, self.period, policy.smoothing)
        self._rule = self.create_rule(policy)
        self.threshold = self._rule.threshold

    @property
    def window(self) -> np.ndarray:
        """The latest preprocessed signal, shape (n_chans, n_times)."""
        return self._window.samples

    @property
    def whitener(self) -> np.ndarray:
        """The current alignment, shape (n_chans, n_chans)."""
        return self.session.whitener

    @property
    def lost_channels(self) -> dict[str, str]:
        """The fault of each channel that is currently excluded: flat, detached, hum, noisy or broken."""
        return self._window.lost_channels

    @property
    def needs_baseline(self) -> bool:
        """Whether the decoder has seen no signal of this subject, as the pretrained model has not."""
        return self.decoder.alignment is not None and not self.decoder.alignment.has_reference

    @property
    def baseline_progress(self) -> float | None:
        """The completed fraction of the baseline, or None outside a baseline."""
        return self._evidence.baseline_progress

    def start_baseline(self, seconds: float = BASELINE_SECONDS) -> None:
        """Calibrate on the next `seconds` of valid signal, during which the subject must rest."""
        self._evidence.start_baseline(validate_value("seconds", seconds, PositiveFloat))

    def stop_baseline(self) -> None:
        """End the baseline early."""
        self._evidence.stop_baseline()

    def replace_decoder(self, model: Any) -> None:
        """Decode the next block with the weights of `model`. The alignment and the calibration continue."""
        replacement = resolve_decoder(model)
        actual = _describe_interface(replacement)
        for name, expected in _describe_interface(self.decoder).items():
            if actual[name] != expected:
                raise AmanetError(
                    f"model must have {name} {expected}, got {actual[name]}. Create a new LiveDecoder for it."
                )
        self.decoder, self.session.model = replacement, replacement.model

    def push(self, chunk: np.ndarray, timestamps: np.ndarray | None = None) -> list[Decision]:
        """Append samples (n_chans, n) in microvolts, and return the decisions that they complete.

        With `timestamps` (n,), in seconds, gaps and a wrong rate are also detected.
        """
        return [self.decode_block(block) for block in self._buffer.push(chunk, timestamps)]

    def push_batch(self, chunk: np.ndarray, timestamps: np.ndarray | None = None) -> list[Decision]:
        """Return the result of `push` faster for a chunk of many seconds. Rounding errors may differ."""
        return self._decode_blocks(self._buffer.push(chunk, timestamps))

    def decode_block(self, block: Block) -> Decision:
        """Decode the next block of a `BlockBuffer`."""
        return self._decode_blocks([block])[0]

    def create_rule(self, policy: Policy) -> DecisionRule:
        """Return the rule that `policy` would apply to this decoder's probabilities and z-scores."""
        return DecisionRule(policy, self.period, self._evidence.is_rest, self.decoder.threshold)

    def get_notes(self, *, simulated: bool) -> list[str]:
        """Return notes on the differences between the stream and the training signal."""
        notes = []
        if self.sfreq != self.decoder.sfreq and not self.needs_baseline:
            notes.append(
                f"The model was trained at {self.decoder.sfreq:g} Hz; {self.sfreq:g} Hz is resampled."
            )
        if self.decoder.simulated and not simulated:
            notes.append("The model was trained on simulated signal, so it is not valid for a real subject.")
        return notes

    def _decode_blocks(self, blocks: list[Block]) -> list[Decision]:
        outputs, windows = [], []
        for block in blocks:
            status, detail = self._window.append_block(block)
            time, lost = block.end / self.sfreq, tuple(self.lost_channels)
            outputs.append(Decision(time, block.timestamp, status, detail=detail, lost_channels=lost))
            if status == "ok":
                windows.append((self.window, self._window.channels.is_lost if lost else None))
        predictions = predict_windows(self.session, windows, self.period)
        for index, output in enumerate(outputs):
            if output.status == "ok":
                outputs[index] = self._apply_policy(output, *next(predictions))
            else:
                self._evidence.reset_state()
                self._rule.reset_state()
        return outputs

    def _apply_policy(self, output: Decision, aligned: np.ndarray, unsmoothed: np.ndarray) -> Decision:
        is_baseline = self.baseline_progress is not None
        smoothed, z_scores = (tuple(array.tolist()) for array in self._evidence.push(unsmoothed, aligned))
        if is_baseline:
            self._rule.reset_state()
            return replace(output, status="baseline")
        evidence = self._rule.compute_evidence(smoothed, z_scores)
        selected = self._rule.select_class(smoothed, evidence)
        return replace(
            output,
            label=None if selected is None else self.classes[selected],
            probabilities=smoothed,
            unsmoothed=tuple(unsmoothed.tolist()),
            evidence=tuple(min(value, 1.0) for value in evidence),
            control=self._rule.compute_control(evidence),
            z_scores=z_scores,
        )


def _describe_interface(decoder: Decoder) -> dict[str, Any]:
    """Return the properties on which a stream's state depends."""
    return {
        "ch_names": decoder.ch_names,
        "classes": np.asarray(decoder.classes).tolist(),
        "preprocessing": decoder.preprocessing,
        "window length": decoder.model.min_times,
        "align": decoder.recipe.align,
    }
