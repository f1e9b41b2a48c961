from contextlib import closing

import numpy as np
import pytest

from amanet import read
from amanet.cli import main
from amanet.live.options import Source
from amanet.live.sources import brainflow as boards

pytest.importorskip("brainflow")
UNATTENDED = ["--start", "--no-browser", "--duration", "1.2"]


def test_the_synthetic_board_is_recorded_as_simulated(tmp_path):
    assert main(["record", "--out", str(tmp_path / "me.fif"), "--board", "synthetic", *UNATTENDED]) == 0
    recording = read(tmp_path / "me.fif")
    assert (recording.simulated, recording.sfreq, recording.ch_names[:3]) == (True, 250, ("Fz", "C3", "Cz"))


def test_the_playback_board_gives_its_file_sample_for_sample(tmp_path, later_run):
    rows = np.zeros((2500, 24))  # a Cyton's: EEG in 1-8, time in 22
    rows[:, 1:9], rows[:, 22] = later_run.signal[:, :2500].T, 1.7e9 + np.arange(2500) / 250
    np.savetxt(tmp_path / "cyton.csv", rows, fmt="%.6f", delimiter="\t")
    board = ["--board", "cyton", "--playback", str(tmp_path / "cyton.csv")]
    chosen = ["--rename", "Fp1=FC3", "--channels", "C3,FC3"]
    assert main(["record", "--out", str(tmp_path / "me.fif"), *board, *chosen, *UNATTENDED]) == 0
    recording = read(tmp_path / "me.fif")
    assert recording.ch_names == ("C3", "FC3")
    np.testing.assert_allclose(recording.signal[:, :250], later_run.signal[[2, 0], :250], atol=1e-4)


def test_a_board_that_stops_sending_is_reconnected(monkeypatch, wait_until):
    monkeypatch.setattr(boards, "RECONNECT_SECONDS", 0.2)
    with closing(boards.BoardStream("synthetic", Source(board="synthetic"))) as stream:
        stream._board.stop_stream()
        wait_until(lambda: not stream.pull_chunk(0.01)[1].size)
        assert wait_until(lambda: stream.pull_chunk(0.05)[1].size)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--board", "cytton"], "cyton"),
        (["--board", "synthetic", "--playback", "absent.csv"], "does not exist"),
        (["--board", "synthetic", "--board-settings", "colour=red"], "mac_address"),
        (["--serial-port", "COM3"], "require a board"),
    ],
)
def test_a_board_that_cannot_open_is_one_line(tmp_path, capsys, options, message):
    assert main(["record", "--out", str(tmp_path / "me.fif"), *options, *UNATTENDED]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())
