"""The cursor-to-target task: cues with feedback, each followed by scoring and learning."""

import logging
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np

from amanet.data.channels import match_channels
from amanet.data.duplicates.detection import compute_signature
from amanet.data.recording import Recording
from amanet.live.acquisition import Acquisition
from amanet.live.cued_session import CuedSession
from amanet.live.decoding.decision import Decision
from amanet.live.options import Policy, Protocol
from amanet.live.practice.scores import summarize_days
from amanet.live.practice.trainer import ProfileTrainer
from amanet.live.recording.cues import Cue

logger = logging.getLogger(__name__)

FILTER_LEAD_SECONDS = 1.0  # the signal before a cue, in which the filter's transient decays
REACTION_SECONDS = 0.5  # the cursor starts to move after this time
RESULT_SECONDS = 1.0
CURSOR_SPEED = 0.6  # the fraction of the distance to the target per second, at a probability of 1
MAX_CURSOR_POSITION = 0.9  # the cursor reaches the target only when the trial is scored as a hit


def describe_progress(trainer: ProfileTrainer) -> dict[str, Any]:
    """Return the data of the page's chart."""
    return {"days": summarize_days(trainer.state.sessions), "chance": 1 / len(trainer.classes)}


class PracticeSession(CuedSession):
    """Scores each trial in the decoding thread, and learns from it in `executor`, which has one thread."""

    min_signal_seconds = 5.0  # for the alignment to settle

    def __init__(
        self,
        acquisition: Acquisition,
        protocol: Protocol,
        out: Path,
        trainer: ProfileTrainer,
        executor: Executor,
        **options: bool,
    ) -> None:
        self._live_decoder = acquisition.start_decoding(trainer.decoder, Policy())
        super().__init__(acquisition, protocol, out, **options)
        self._trainer, self._executor = trainer, executor
        self._picks = match_channels(
            trainer.decoder.ch_names, acquisition.stream.ch_names, source="The stream"
        )
        self._fitting: Future[None] | None = None
        self._saving: Future[None] | None = None
        self._position, self._fault = 0.0, ""
        self._result, self._result_until = "", 0.0
        trainer.start_session()
        self._progress = describe_progress(trainer)

    def run_cues(self, duration: float | None) -> None:
        super().run_cues(duration)
        self._wait_for_saving()
        if self._trainer.scores[-1].n_trials:
            self._trainer.save_profile()  # Ctrl-C can arrive between scoring and saving

    def _wait_for_saving(self) -> None:
        """Wait until the last trial is learned and saved, and raise any error of that."""
        for future in filter(None, (self._fitting, self._saving)):
            future.result()

    def _handle_decision(self, decision: Decision) -> None:
        super()._handle_decision(decision)
        if not (cue := self.cues.current):
            return
        seconds = decision.time - cue.onset / self._acquisition.stream.sfreq
        if decision.unsmoothed is None:
            # Earlier windows include signal from before the cue, which is not part of the trial.
            if seconds > self._live_decoder.window_seconds + REACTION_SECONDS:
                self._fault = decision.status
        elif seconds > REACTION_SECONDS:
            probabilities = list(decision.unsmoothed)
            margin = probabilities.pop(self._model_classes.index(cue.name)) - max(probabilities)
            position = self._position + CURSOR_SPEED * self._live_decoder.period * margin
            self._position = min(max(position, -1), MAX_CURSOR_POSITION)

    def _announce_cue(self, name: str | None) -> None:
        if name and self._fitting:
            self._fitting.result()  # it is complete, unless the signal is faster than real time
            self._live_decoder.replace_decoder(self._trainer.decoder)
        if name:
            self._position, self._fault, self._result_until = 0.0, "", 0.0
        super()._announce_cue(name)

    def _score_cue(self, cue: Cue) -> None:
        stream, trainer, decoder = self._acquisition.stream, self._trainer, self._trainer.decoder
        self._result_until = self._acquisition.seconds + RESULT_SECONDS
        start = cue.onset - round(FILTER_LEAD_SECONDS * stream.sfreq)
        samples = self._acquisition.get_samples(start, cue.onset + cue.n_samples)
        fault = self._fault or (self._decision.status if self._decision.status != "ok" else "")
        if fault or samples is None or not np.isfinite(samples[self._picks]).all():
            self._result, self._position = "not scored", 0.0
            logger.info(f"Cue {self.cues.n_done} is not scored (status: {fault or 'broken'}).")
            return
        self._wait_for_saving()
        first = round((FILTER_LEAD_SECONDS + decoder.window[0]) * decoder.recipe.sfreq)
        trial = decoder.preprocessing.transform(samples[self._picks], stream.sfreq)
        first = min(first, trial.shape[1] - decoder.model.n_times)
        lost = np.isin(decoder.ch_names, list(self._live_decoder.lost_channels))
        aligned = self._live_decoder.session.align_window(
            trial[:, first : first + decoder.model.n_times], 0.0, lost
        )
        signature = compute_signature(Recording(samples, stream.sfreq, stream.ch_names, name=self._out.name))
        is_hit = trainer.classes[trainer.score_trial(aligned, cue.name, signature).argmax()] == cue.name
        self._result, self._position = ("hit", 1.0) if is_hit else ("miss", min(self._position, 0.0))
        self._progress = describe_progress(trainer)
        self._fitting = self._executor.submit(trainer.fit_decoder)
        self._saving = self._executor.submit(trainer.save_profile)

    def _get_feedback(self, cue: Cue | None) -> dict[str, Any] | None:
        if cue:
            return {"position": self._position}
        is_shown = self._acquisition.seconds < self._result_until
        return {"position": self._position, "result": self._result} if is_shown else None

    def _describe_state(self) -> dict[str, Any]:
        score = self._trainer.scores[-1]
        text = f"{score.n_hits} hit, {score.n_trials - score.n_hits} missed"
        return super()._describe_state() | {"progress": self._progress, "score": text}
