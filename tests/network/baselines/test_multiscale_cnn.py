import torch

from amanet.network.torch_backend.baselines.multiscale_cnn import ModeDenoising, decompose_modes

TIME = torch.arange(500) / 125


def make_sinusoid(frequency):
    return torch.sin(2 * torch.pi * frequency * TIME)[None, None]


def compute_relative_error(actual, expected):
    return ((actual - expected)[..., 60:-60].norm() / expected[..., 60:-60].norm()).item()


def test_modes_separate_high_and_low_frequencies():
    modes = decompose_modes(make_sinusoid(24) + make_sinusoid(5))
    assert compute_relative_error(modes[0], make_sinusoid(24)) < 0.2
    assert compute_relative_error(modes[1:].sum(0), make_sinusoid(5)) < 0.2


def test_denoising_preserves_the_rhythm_and_removes_drift():
    assert (
        compute_relative_error(ModeDenoising()(make_sinusoid(11) + 0.5 * TIME - 1), make_sinusoid(11)) < 0.1
    )
