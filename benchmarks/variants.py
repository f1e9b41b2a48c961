"""A training step of each of the paper's variants, against the best standard PyTorch, on one core."""

from dataclasses import replace

from timing import measure_reference_step, measure_step, use_one_core

from amanet.models.recipes import PAPER_RECIPE

VARIANTS = {
    "Kernels 4, 8, 12": (22, {"kernel_sizes": (4, 8, 12)}),
    "Kernels 16, 32, 48": (22, {"kernel_sizes": (16, 32, 48)}),
    "F1 16, F2 32": (22, {"n_filters": 16, "n_separable_filters": 32}),
    "F1 24, F2 48": (22, {"n_filters": 24, "n_separable_filters": 48}),
    "Window 250": (22, {"window_length": 250}),
    "Window 750": (22, {"window_length": 750}),
    **{f"Attention {kind}": (22, {"attention": kind}) for kind in ("se", "cbam", "none")},
    **{
        f"No {block} block": (22, {"without": (block,)})
        for block in ("multiscale", "spatiotemporal", "separable")
    },
    **{f"{n_chans} channels, no CSP": (n_chans, {"csp_filters": None}) for n_chans in (22, 64, 128)},
}

if __name__ == "__main__":
    use_one_core()
    print("| Variant | amanet | PyTorch | Ratio |\n|---|---|---|---|")
    for name, (n_chans, changes) in VARIANTS.items():
        model, seconds = measure_step(n_chans, replace(PAPER_RECIPE, **changes), n_trials=32, epochs=4)
        reference = measure_reference_step(model, repeat=2)
        print(
            f"| {name} | {seconds * 1e3:.1f} ms | {reference * 1e3:.0f} ms | {reference / seconds:.0f}× |",
            flush=True,
        )
