import sys
from types import SimpleNamespace

import joblib
import pytest

from amanet.exceptions import AmanetError
from amanet.models import devices


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 8), (-1, 8), (-2, 7), (-8, 1), (-20, 1), (3, 3)])
def test_n_jobs_follows_joblib(n_jobs, expected, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert devices.resolve_n_jobs(n_jobs) == expected


def test_zero_jobs_is_rejected():
    with pytest.raises(AmanetError, match="`jobs` cannot be 0"):
        devices.resolve_n_jobs(0)


@pytest.mark.parametrize(
    ("has_torch", "driver_status", "expected"), [(True, 0, "cuda"), (True, 100, "cpu"), (False, 0, "cpu")]
)
def test_torch_is_imported_only_if_it_is_installed_and_the_driver_has_a_device(
    has_torch, driver_status, expected, monkeypatch
):
    cuda = SimpleNamespace(is_available=lambda: True, device_count=lambda: 1)
    monkeypatch.setattr(devices, "find_spec", lambda name: has_torch)
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda name: SimpleNamespace(cuInit=lambda _: driver_status))
    # None in sys.modules makes the import fail.
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda) if expected == "cuda" else None)
    assert devices.select_device() == expected


@pytest.mark.parametrize(("device", "message"), [("gpu", "cpu, cuda"), ("cuda", "'torch' extra")])
def test_unavailable_device_is_rejected(device, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(AmanetError, match=message):
        devices.select_device(device)
