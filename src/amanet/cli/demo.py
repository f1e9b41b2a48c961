"""`amanet demo`."""

from pathlib import Path

import amanet
from amanet.cli.evaluate import print_results
from amanet.cli.parsing import PageGroup
from amanet.cli.terminal import print_message, show_progress
from amanet.live.options import Page

N_RUNS = 3
N_TRIALS_PER_RUN = 40
STRENGTH = 0.25  # low enough that the decoder makes some errors, as it does on real EEG
CH_NAMES = ("Fp1", "Fp2", "FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")


def demo(
    *,
    out: Path = Path("amanet-demo"),
    epochs: int = 60,
    seed: int = 1234,
    jobs: int | None = None,
    live: bool = False,
    duration: float | None = None,
    page: PageGroup = Page(),
) -> None:
    """Evaluate and train on simulated EEG, and write a report and a model.

    Parameters
    ----------
    out
        The output directory for the report and the model.
    epochs
        The number of passes over the training data. The simulation requires fewer than real EEG.
    seed
        The random seed. The same seed gives the same result.
    jobs
        The number of CPU cores to use. Default: all.
    live
        Instead, practice with a simulated headset and decode it in real time, in a web page.
    duration
        With --live: stop decoding after this many seconds. Default: run until Ctrl-C.
    """
    if live:
        from amanet.api.live_demo import run_live_demo

        run_live_demo(duration=duration, page=page, notify=print_message)
        return
    runs = [
        amanet.simulate(N_TRIALS_PER_RUN, ch_names=CH_NAMES, strength=STRENGTH, seed=run)
        for run in range(N_RUNS)
    ]
    with show_progress("Evaluating") as progress:
        results = amanet.evaluate(runs, out, epochs=epochs, seed=seed, jobs=jobs, progress=progress)
    with show_progress("Training") as progress:
        amanet.train(runs, out / "demo.amanet", epochs=epochs, seed=seed, jobs=jobs, progress=progress)
    print_message(f"This data is simulated: {N_RUNS} runs of {N_TRIALS_PER_RUN} imagined hand movements.")
    print_results(results, out)
    print(f"Model: {out / 'demo.amanet'}")
