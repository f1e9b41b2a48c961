"""Settings shared by all tests.

Lab Streaming Layer, Dask and MOABB open network connections by themselves. Tests marked `isolated`
therefore run only inside a network namespace that has loopback alone, which `make test` provides.
"""

import os
import socket

import pytest
from hypothesis import HealthCheck, settings

# The arrays are small, and idle library threads would busy-wait on cores that other workers need.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

LSL_SETTINGS = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
[lab]
KnownPeers = {127.0.0.1}
"""


def pytest_configure(config):
    config.addinivalue_line("markers", "isolated: runs only where loopback is the one network interface")


@pytest.fixture(scope="session", autouse=True)
def lsl_settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("lsl") / "lsl_api.cfg"
    path.write_text(LSL_SETTINGS)
    os.environ["LSLAPICFG"] = str(path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # One worker runs all isolated tests, because concurrent ones would discover each other's LSL streams.
    # Other tests are grouped by file, so that module fixtures are built once.
    for item in items:
        group = "isolated" if item.get_closest_marker("isolated") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    if item.get_closest_marker("isolated") and [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("needs a loopback-only network namespace: run `make test` on Linux")
