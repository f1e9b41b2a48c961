"""Size limits of a model, which apply both to training and to model files."""

from amanet.data.limits import check_sfreq
from amanet.exceptions import AmanetError
from amanet.models.recipes import MAX_TIMES, Recipe
from amanet.signal.preprocessing import Preprocessing

MAX_ACTIVATIONS = 2**28  # in the first layer's output for one trial


def check_model_size(recipe: Recipe, n_chans: int, n_times: int) -> None:
    """Raise if the recipe's signal parameters or the input shape are out of range."""
    check_sfreq(recipe.sfreq, "The recipe")
    Preprocessing(recipe.sfreq, recipe.band)  # validates the band against the sampling rate
    if not 2 <= n_times <= MAX_TIMES:
        raise AmanetError(
            f"The trials have {n_times:,} samples at the model's rate, but must have 2 to {MAX_TIMES:,}. "
            "Check the sampling rate, or change `window`."
        )
    if n_chans * n_times * recipe.n_filters * len(recipe.kernel_sizes) > MAX_ACTIVATIONS:
        raise AmanetError(
            f"Trials of {n_chans:,} channels × {n_times:,} samples are too large for this recipe. "
            "Select fewer `channels` or a shorter `window`."
        )
