"""The test-then-train loop of a profile, for live sessions and replayed recordings alike."""

from collections import deque
from dataclasses import replace
from datetime import datetime

import numpy as np

from amanet.data.duplicates.signature import Signature
from amanet.decoding.decoder import Decoder
from amanet.exceptions import AmanetError
from amanet.live.practice.learner import OnlineLearner
from amanet.live.practice.profile import Profile, ProfileState
from amanet.live.practice.scores import SessionScore

N_TEST_TRIALS = 10
# The signal counts as decodable if the predictions for a session's newest trials have this likelihood ratio
# to guessing. On noise, the less confident of two decoders tests better, whatever it has learned.
MIN_LIKELIHOOD_RATIO, N_EVIDENCE_TRIALS = 10.0, 60
MIN_PROBABILITY = 1e-6


def check_signal_kind(profile: Profile, simulated: bool) -> None:
    """Raise if simulated and real signal would be mixed in `profile`."""
    if profile.state and profile.state.simulated != simulated:
        existing, new = ("real", "simulated") if simulated else ("simulated", "real")
        raise AmanetError(
            f"The profile {profile.directory} has learned from {existing} signal, and this signal is {new}. "
            "Choose another `profile`."
        )


def is_improvement(candidate: np.ndarray, saved: np.ndarray, y: np.ndarray) -> bool:
    """Return whether `candidate` probabilities (n_trials, n_classes) justify replacing those of `saved`.

    They must have at least as many hits, and a lower log loss.
    """
    hits = [np.sum(probabilities.argmax(axis=1) == y) for probabilities in (candidate, saved)]
    losses = [-np.log(each[np.arange(len(y)), y].clip(MIN_PROBABILITY)).mean() for each in (candidate, saved)]
    return bool(hits[0] >= hits[1] and losses[0] < losses[1])


class ProfileTrainer:
    """For each trial, call `score_trial`, `fit_decoder` and `save_profile`, one at a time.

    Attributes
    ----------
    decoder
        Has learned from every earlier trial, and gives the feedback and the score.
    saved
        The profile's decoder. A snapshot of `decoder` replaces it only after both have been tested on the
        next `N_TEST_TRIALS` trials, which neither has learned from.
    """

    def __init__(self, profile: Profile, pretrained: Decoder, *, simulated: bool) -> None:
        check_signal_kind(profile, simulated)
        self._profile, self._pretrained = profile, replace(pretrained, simulated=simulated)
        self._learner = OnlineLearner(self._pretrained, profile.load_training_set(pretrained))
        self.saved = profile.load_decoder(self._pretrained)
        self.decoder = self._candidate = self._learner.fit_decoder()
        self._tests: list[tuple[np.ndarray, np.ndarray, int]] = []
        self._log_ratios: deque[float] = deque(maxlen=N_EVIDENCE_TRIALS)
        self._is_saved = profile.decoder_path.exists()
        self.classes = tuple(map(str, pretrained.classes))
        self.n_replacements = 0
        self.state = profile.state = profile.state or ProfileState(
            ch_names=pretrained.ch_names,
            classes=self.classes,
            window=pretrained.window,
            sfreq=pretrained.sfreq,
            simulated=simulated,
        )
        self.scores: list[SessionScore] = []  # of this run

    def start_session(self) -> None:
        self.scores.append(SessionScore(datetime.now().replace(microsecond=0), [0] * len(self.classes)))
        self.state.sessions.append(self.scores[-1])
        self._log_ratios.clear()

    def score_trial(self, aligned: np.ndarray, label: str, signature: Signature) -> np.ndarray:
        """Return the probabilities of an aligned trial (n_chans, n_times), and add it to the training set."""
        class_index, score = self.classes.index(label), self.scores[-1]
        decoders = self.decoder, self._pretrained, self._candidate, self.saved
        predictions = {item: item.model.predict_proba(aligned[None])[0] for item in set(decoders)}
        score.class_counts[class_index] += 1
        score.n_hits += int(predictions[self.decoder].argmax() == class_index)
        score.n_pretrained_hits += int(predictions[self._pretrained].argmax() == class_index)
        probability = max(predictions[self.decoder][class_index], MIN_PROBABILITY)
        self._log_ratios.append(np.log(probability * len(self.classes)))
        self._tests.append((predictions[self._candidate], predictions[self.saved], class_index))
        self._learner.add_trial(aligned, class_index, signature)
        return predictions[self.decoder]

    def fit_decoder(self) -> None:
        """Update `decoder`, and `saved` if a test is complete. This may run in another thread."""
        self.decoder = self._learner.fit_decoder()
        if len(self._tests) < N_TEST_TRIALS:
            return
        candidate, saved, y = map(np.array, zip(*self._tests, strict=True))
        if sum(self._log_ratios) >= np.log(MIN_LIKELIHOOD_RATIO) and is_improvement(candidate, saved, y):
            self.saved, self._is_saved = self._candidate, False
            self.n_replacements += 1
        self._candidate, self._tests = self.decoder, []

    def save_profile(self) -> None:
        self._profile.save_progress(self._learner.training_set, None if self._is_saved else self.saved)
        self._is_saved = True
