import numpy as np
import pytest

from amanet.live.web.quality import QualityMeter


def test_each_fault_is_named_whatever_the_offset():
    times = np.arange(500) / 250
    rhythm = 10 * np.sqrt(2) * np.sin(2 * np.pi * 10 * times)
    channels = {
        "good": rhythm + 60_000,
        "hum": rhythm + 100 * np.sin(2 * np.pi * 60 * times),
        "noisy": 20 * rhythm,
        "detached": np.random.default_rng(0).normal(0, 2, 500),
        "flat": np.full(500, 187_500.0),
        "missing": np.where(times > 1.5, np.nan, rhythm),
    }
    meter = QualityMeter(len(channels), 250)
    assert {channel["state"] for channel in meter.rate_channels()} == {"no signal"}
    meter.push(np.array(list(channels.values()), np.float32))
    assert [channel["state"] for channel in meter.rate_channels()] == list(channels)
    assert meter.rate_channels()[0]["microvolts"] == pytest.approx(10, rel=0.01)
