"""Online learning against the fixed pretrained model, through `amanet.practice`.

DATA holds sub-0N_ses-K.npz: BCI Competition IV 2b, with each session's trials in recorded order.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import wilcoxon
from threadpoolctl import threadpool_limits

import amanet
from amanet.data.duplicates.signature import Signature
from amanet.decoding.montage import TEMPLATE_SITES
from amanet.live.practice.learner import MAX_TRIAL_CHANNELS, MAX_TRIALS, TrainingSet
from amanet.live.practice.profile import open_profile
from amanet.live.practice.trainer import ProfileTrainer

MONTAGES = (("C3", "Cz", "C4"), ("F3", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4"), TEMPLATE_SITES)


def score_subject(files):
    """Return each session's trials, online hits and pretrained hits, shape (n_sessions, 3)."""
    with TemporaryDirectory() as directory:
        sessions = amanet.practice(directory, replay=files).sessions
    return [(session.n_trials, session.n_hits, session.n_pretrained_hits) for session in sessions]


def report_accuracy(data, subjects, sessions):
    counts = []
    for subject in subjects:
        counts.append(score_subject([data / f"sub-{subject:02}_ses-{session}.npz" for session in sessions]))
        print(f"Subject {subject}: {counts[-1]}", flush=True)
    counts = np.array(counts)
    rows = {f"Session {session}": [index] for index, session in enumerate(sessions)}
    rows |= {"Last two sessions": slice(-2, None), "All": slice(None)}
    print("| Trials | Online | Pretrained | Subjects improved | p (Wilcoxon) |\n|---|---|---|---|---|")
    for name, selected in rows.items():
        n_trials, *hits = counts[:, selected].sum(axis=1).T
        online, fixed = 100 * np.array(hits) / n_trials
        improved, p_value = f"{np.sum(online > fixed)} of {len(fixed)}", wilcoxon(online, fixed).pvalue
        print(f"| {name} | {online.mean():.1f} | {fixed.mean():.1f} | {improved} | {p_value:.3f} |")


def report_update_time():
    """Time the update after a trial, with a full training set of noise."""
    print("| Channels | Trials kept | Scoring (ms) | Learning (ms) | Saving (ms) |\n|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    for ch_names in MONTAGES:
        pretrained = replace(amanet.Decoder.load("pretrained").specialize(ch_names), sfreq=250.0)
        n_trials = min(MAX_TRIALS, MAX_TRIAL_CHANNELS // len(ch_names))
        X = rng.standard_normal((n_trials + 20, len(ch_names), pretrained.model.n_times), np.float32)
        with TemporaryDirectory() as directory, open_profile(Path(directory)) as profile:
            ProfileTrainer(profile, pretrained, simulated=True)
            profile.save_progress(TrainingSet(X[:n_trials], rng.integers(2, size=n_trials)), None)
            trainer, times = ProfileTrainer(profile, pretrained, simulated=True), []
            trainer.start_session()
            for trial in X[n_trials:]:
                times.append([time.process_time()])
                trainer.score_trial(trial, rng.choice(trainer.classes), Signature())
                for step in (trainer.fit_decoder, trainer.save_profile, int):
                    times[-1].append(time.process_time())
                    step()
        medians = " | ".join(f"{1000 * value:.0f}" for value in np.median(np.diff(times), axis=0))
        print(f"| {len(ch_names)} | {n_trials} | {medians} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="Omit it to measure only the update time.")
    parser.add_argument("--subjects", type=int, nargs="+", default=range(1, 10))
    parser.add_argument("--sessions", type=int, nargs="+", default=range(1, 6))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.data:
            report_accuracy(arguments.data, arguments.subjects, arguments.sessions)
        else:
            report_update_time()
