"""scikit-learn's parameter protocol for the hyperparameters that a constructor does not list."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from amanet.exceptions import AmanetError
from amanet.models.hyperparameters import MODEL_PREFIX, RECIPE_HYPERPARAMETERS
from amanet.utils.suggestions import suggest_names


class HyperparameterMixin(BaseEstimator):
    """Exposes each recipe field and each `model__` argument. Unset ones are None: the recipe decides."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. Without `deep`, the recipe's fields that were never set are omitted."""
        unset = dict.fromkeys(sorted(RECIPE_HYPERPARAMETERS)) if deep else {}
        attributes = {name: value for name, value in vars(self).items() if _is_hyperparameter(name)}
        return unset | super().get_params(deep) | attributes

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters, recipe fields, and a custom model's arguments as `model__NAME`."""
        hyperparameters = {name: params.pop(name) for name in list(params) if _is_hyperparameter(name)}
        listed = self._get_param_names()
        for name in params:
            if name.partition("__")[0] not in listed:
                remedy = suggest_names(name, {*listed, *RECIPE_HYPERPARAMETERS})
                raise AmanetError(f"There is no parameter {name!r}. {remedy}")
        for name, value in hyperparameters.items():
            setattr(self, name, value)
        return super().set_params(**params)

    def _get_hyperparameters(self) -> dict[str, Any]:
        """Return the hyperparameters that the constructor does not list and that override the recipe."""
        listed = self._get_param_names()
        return {
            name: value
            for name, value in vars(self).items()
            if name.startswith(MODEL_PREFIX)
            or (_is_hyperparameter(name) and name not in listed and value is not None)
        }


def _is_hyperparameter(name: str) -> bool:
    return name in RECIPE_HYPERPARAMETERS or name.startswith(MODEL_PREFIX)
