"""The paper's ablations and sweeps. Each function returns variants of `recipe`, the reference first."""

from collections.abc import Callable
from dataclasses import replace

from amanet.models.recipes import Recipe

Variants = dict[str, Recipe]


def ablate_blocks(recipe: Recipe) -> Variants:
    return {
        "AMANet": recipe,
        "no augmentation": replace(_remove_augmentation(recipe), csp_filters=None),
        "no multi-scale": replace(recipe, without=("multiscale",)),
        "no spatio-temporal": replace(recipe, without=("spatiotemporal",)),
        "no attention": replace(recipe, attention="none"),
        "no separable": replace(recipe, without=("separable",)),
    }


def ablate_csp_and_eca(recipe: Recipe) -> Variants:
    return {
        "AMANet": recipe,
        "WMNet": replace(recipe, csp_filters=None, attention="none"),
        "WMANet": replace(recipe, csp_filters=None),
        "CMNet": replace(_remove_augmentation(recipe), attention="none"),
        "AMNet": replace(recipe, attention="none"),
    }


def vary_kernel_sizes(recipe: Recipe) -> Variants:
    sweep = ((8, 16, 24), (4, 8, 12), (12, 18, 32), (16, 32, 48))
    return {"/".join(map(str, sizes)): replace(recipe, kernel_sizes=sizes) for sizes in sweep}


def vary_attention(recipe: Recipe) -> Variants:
    return {
        "ECA": replace(recipe, attention="eca"),
        "SE": replace(recipe, attention="se"),
        "CBAM": replace(recipe, attention="cbam"),
        "none": replace(recipe, attention="none"),
    }


def vary_window_stride(recipe: Recipe) -> Variants:
    sweep = {f"stride {n}": replace(recipe, window_stride=n, max_windows=None) for n in (250, 125, 75, 25)}
    return {"AMANet": recipe, "no window": replace(recipe, window_length=None), **sweep}


def vary_window_length(recipe: Recipe) -> Variants:
    lengths = (750, 625, 500, 375, 250)
    return {"AMANet": recipe} | {
        f"length {n}": replace(recipe, window_length=n, max_windows=None) for n in lengths
    }


def vary_width(recipe: Recipe) -> Variants:
    sizes = {"MC4": 8, "MC2": 16, "MC1": 24}
    return {
        f"{name} (F1 {n}, F2 {2 * n})": replace(recipe, n_filters=n, n_separable_filters=2 * n)
        for name, n in sizes.items()
    }


def _remove_augmentation(recipe: Recipe) -> Recipe:
    return replace(recipe, window_length=None, amplitude_range=0.0)


SWEEPS: dict[str, tuple[str, Callable[[Recipe], Variants]]] = {
    "blocks": ("Block ablation", ablate_blocks),
    "csp-eca": ("With and without CSP and ECA", ablate_csp_and_eca),
    "kernels": ("Multi-scale kernel sizes", vary_kernel_sizes),
    "attention": ("Attention mechanisms", vary_attention),
    "stride": ("Window stride", vary_window_stride),
    "window": ("Window length", vary_window_length),
    "width": ("Network width", vary_width),
}
