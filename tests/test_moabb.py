"""The estimator in a MOABB evaluation."""

import numpy as np
import pytest

from amanet import AMANetClassifier


@pytest.mark.isolated
@pytest.mark.filterwarnings("ignore")
def test_the_classifier_decodes_in_a_moabb_evaluation(tmp_path, monkeypatch):
    for variable in ("MNE_DATA", "MOABB_RESULTS", "_MNE_FAKE_HOME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    pytest.importorskip("moabb")
    import mne
    from moabb.datasets.fake import FakeDataset
    from moabb.evaluations import CrossSessionEvaluation
    from moabb.paradigms import LeftRightImagery

    rng = np.random.default_rng(0)

    class LateralizedDataset(FakeDataset):
        """Each class attenuates one channel."""

        def _generate_raw(self, *args, **kwargs):
            signal = 1e-5 * rng.standard_normal((4, 25 * 512))
            signal[3] = 0
            for trial, code in enumerate(rng.permutation(24) % 2 + 1):
                start = 256 + 512 * trial
                signal[3, start] = code
                signal[code, start : start + 384] *= 0.3
            info = mne.create_info(["Cz", "C4", "C3", "stim"], 128, ["eeg"] * 3 + ["stim"])
            return mne.io.RawArray(signal, info)

    dataset = LateralizedDataset(["left_hand", "right_hand"], n_subjects=1, n_runs=1)
    evaluation = CrossSessionEvaluation(LeftRightImagery(), [dataset], hdf5_path=str(tmp_path))
    pipelines = {
        "default": AMANetClassifier(sfreq=128, epochs=2, n_jobs=1),
        "tangent-space": AMANetClassifier(sfreq=128, model="tangent-space"),
    }
    results = evaluation.process(pipelines)
    assert sorted(zip(results["pipeline"], results["session"], strict=True)) == [
        (name, session) for name in pipelines for session in "01"
    ]
    assert (results["score"] > 0.95).all()  # ROC AUC: 0.5 is chance, and swapped classes give 0
    assert (results["samples"] == 24).all()
