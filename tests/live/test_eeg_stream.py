import numpy as np
import pytest

from amanet import AmanetError
from amanet.live.options import Source
from amanet.live.sources.eeg_stream import EegStream
from amanet.live.sources.stream import Stream

SECOND = np.random.default_rng(0).normal(0, 20, (2, 250))


class ScriptedStream(Stream):
    """Gives the same second at each pull, stamped `lag` seconds before its clock's time."""

    name, sfreq, ch_names, ch_types = "scripted", 250.0, ("C3", "C4"), ("", "")

    def __init__(self, lag=0.0, units=("uV", "uV"), factors=(1, 1)):
        self.lag, self.units, self.clock = lag, units, 100.0
        self.samples = SECOND * np.array(factors)[:, None]

    def pull_chunk(self, timeout):
        self.clock += 1
        return self.samples, self.clock - self.lag - np.arange(250)[::-1] / 250

    def get_time(self):
        return self.clock

    def close(self):
        pass


@pytest.mark.parametrize(
    ("units", "factors", "typed"),
    [(("Volts", "mV"), (1e-6, 1e-3), None), (("", "µV"), (1, 1), None), (("uV", "uV"), (1e-6, 1e-6), "V")],
)
def test_every_unit_becomes_microvolts(units, factors, typed):
    samples, _ = EegStream(ScriptedStream(0, units, factors), Source(units=typed)).pull_chunk(0)
    np.testing.assert_allclose(samples, SECOND)


@pytest.mark.parametrize(("unit", "factor"), [("", 1e-6), ("", 1e-3), ("uV", 1e-6), ("V", 1)])
def test_a_unit_that_does_not_fit_is_refused(unit, factor):
    with pytest.raises(AmanetError, match="`units"):
        EegStream(ScriptedStream(0, (unit, unit), (factor, factor)), Source()).pull_chunk(0)


@pytest.mark.parametrize(("lag", "in_transit"), [(0.2, 55), (-1.7e9, 5), (5000, 5)])
def test_a_cue_allows_for_transit_unless_the_stream_has_another_clock(lag, in_transit):
    stream = ScriptedStream(lag)
    headset = EegStream(stream, Source())
    headset.pull_chunk(0)
    stream.clock += 0.02
    assert headset.count_samples_in_transit() == in_transit


def test_a_lasting_delay_becomes_the_baseline(wait_until):
    stream = ScriptedStream(5000)
    headset = EegStream(stream, Source())
    assert headset.get_delay(headset.pull_chunk(0)[1][-1]) == 0
    stream.lag += 2
    assert headset.get_delay(headset.pull_chunk(0)[1][-1]) == 2
    wait_until(lambda: headset.get_delay(headset.pull_chunk(0)[1][-1]) == 0)
