import pytest

import amanet

nn = pytest.importorskip("torch.nn")


def test_costs_equal_the_analytic_counts():
    from amanet.studies.torch_costs import count_network_costs

    network = nn.Sequential(nn.Conv1d(2, 4, 3, bias=False), nn.ELU(), nn.Flatten(), nn.Linear(32, 5))
    assert count_network_costs(network, 2, 10) == {
        "parameters": 2 * 4 * 3 + 32 * 5 + 5,
        "macs": 2 * 4 * 3 * 8 + 32 * 5,
        "memory_bytes": 4 * (32 + 32 + 5),
    }


def test_without_data_the_shape_is_the_papers():
    rows = {row["variant"]: row for row in amanet.study("complexity", models=["csp-lda"])["complexity"].rows}
    assert (rows["AMANet"]["parameters"], rows["AMANet, whole trial"]["parameters"]) == (13_623, 21_815)
    assert rows["AMANet"]["macs_ratio"] == rows["AMANet"]["macs"] / rows["eegnet"]["macs"]
    assert rows["csp-lda"]["latency_ms"] > 0
