import pytest
import torch

from amanet import AMANet, AmanetError


@pytest.mark.parametrize(
    ("n_times", "n_filters", "expected"),
    [(1000, 8, 21_815), (1000, 16, 84_455), (1000, 24, 187_927), (500, 8, 13_623)],
)
def test_parameter_counts_match_paper(n_times, n_filters, expected):
    network = AMANet(12, 4, n_times, n_filters=n_filters, n_separable_filters=2 * n_filters)
    count = sum(parameter.numel() for parameter in network.parameters())
    assert count == network.architecture.n_parameters == expected


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_temporal_convolution_uses_same_padding():
    conv = AMANet(1, 2, 64).multiscale.filters[0]
    maps = torch.randn(2, 1, 3, 40)
    expected = torch.nn.functional.conv2d(maps, conv.weight, padding="same")
    torch.testing.assert_close(conv(maps), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_times": 31}, "at least 32"),
        ({"attention": "self"}, "'eca', 'se'"),
        ({"without": ["head"]}, "separable"),
    ],
)
def test_invalid_architecture_is_rejected(options, message):
    with pytest.raises(AmanetError, match=message):
        AMANet(**{"n_chans": 3, "n_outputs": 2, "n_times": 64} | options)
