"""Each model's parameter count, multiply-accumulates, feature-map memory and latency."""

import timeit
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

from amanet.exceptions import AmanetError
from amanet.models.amanet import AMANetModel
from amanet.models.base import Resources, Task
from amanet.models.network import NetworkModel
from amanet.models.recipes import Recipe
from amanet.models.registry import get_model_class
from amanet.studies.base import Study
from amanet.studies.context import DataShape, StudyContext
from amanet.studies.published import COMPLEXITY_RATIOS
from amanet.studies.table import Row, StudyTable
from amanet.utils.progress import Progress

REFERENCE_MODEL = "eegnet"
BCI_IV_2A_SHAPE = DataShape(22, 4.0, 4)
COST_COLUMNS = ("parameters", "macs", "memory_bytes", "latency_ms")
N_TIMINGS = 15


class ComplexityStudy(Study):
    """Model costs at the data's shape, or at the shape of BCI Competition IV 2a if there is no data."""

    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        shape = context.shape._replace(n_train=0) if context.subjects else BCI_IV_2A_SHAPE
        rows = {}
        for name, recipe in self.variants.items():
            try:
                rows[name] = {"variant": name, **measure_costs(recipe, shape)}
            except AmanetError as error:
                rows[name] = {"variant": name, "skipped": str(error)}
            progress(1 / len(self.variants))
        reference = rows[REFERENCE_MODEL]
        for row in rows.values():
            row |= {
                f"{key}_ratio": row[key] / reference[key]
                for key in COST_COLUMNS
                if key in row and key in reference
            }
        method = [
            "Trials of {} channels and {:g} s, {} classes, at each model's sampling rate.".format(*shape),
            "Multiply-accumulates (of convolutions and matrix products) and memory (the float32 outputs of "
            "convolution, linear, recurrent, normalization, activation and pooling layers) are per window"
            + ("." if find_spec("torch") else ", and require the 'torch' extra."),
            f"Latency is the minimum over {N_TIMINGS} predictions of a whole trial, on one CPU thread.",
            f"AMANet runs on fused kernels, other networks on PyTorch. Ratios are to {REFERENCE_MODEL}.",
        ]
        if shape == BCI_IV_2A_SHAPE:
            method.append(f"At this shape, the paper reports that AMANet has {COMPLEXITY_RATIOS} of EEGNet.")
        return StudyTable(self.name, self.title, list(rows.values()), method)


class WidthStudy(Study):
    """A study that also reports each network's parameter count."""

    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        table = super().build_table(context, progress)
        for row, recipe in zip(table.rows, self.variants.values(), strict=True):
            if "skipped" not in row:
                row["parameters"] = measure_costs(recipe, context.shape).get("parameters")
        return table


def measure_costs(recipe: Recipe, shape: DataShape) -> Row:
    """Return a model's costs. They do not depend on its weights, so it is fitted on noise for one epoch."""
    n_times = round(shape.trial_seconds * recipe.sfreq)
    X = np.random.default_rng(0).standard_normal((4 * shape.n_classes, shape.n_chans, n_times), np.float32)
    model = get_model_class(recipe)(replace(recipe, epochs=1), shape.n_chans, n_times, shape.n_classes)
    model.fit(Task(X, np.arange(len(X)) % shape.n_classes, seed=0), Resources())
    with threadpool_limits(1):
        seconds = min(timeit.repeat(lambda: model.predict_proba(X[:1]), repeat=N_TIMINGS, number=1))
    row: Row = {}
    if isinstance(model, NetworkModel):
        if isinstance(model, AMANetModel) and not find_spec("torch"):
            row = {"parameters": model.architecture.n_parameters}
        else:
            network = model.get_module()
            from amanet.studies.torch_costs import count_network_costs

            row = count_network_costs(network, len(model.spatial), model.min_times)
        row["n_windows"] = len(model.get_window_starts(n_times))
    return row | {"latency_ms": 1000 * seconds}
