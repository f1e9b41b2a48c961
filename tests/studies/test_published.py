import pytest

from amanet.data.selection import Selection
from amanet.models.baselines.catalog import BASELINES
from amanet.models.recipes import PAPER_RECIPE
from amanet.studies.published import ACCURACIES, get_published_accuracies
from amanet.studies.variants import SWEEPS

VARIANTS = {name: recipe for _, sweep in SWEEPS.values() for name, recipe in sweep(PAPER_RECIPE).items()}


def test_every_published_accuracy_has_a_row():
    rows = {row for accuracies in ACCURACIES.values() for row in accuracies if not row.startswith("subject ")}
    assert rows <= {"mean", *VARIANTS, *BASELINES}


def test_equal_recipes_have_equal_published_accuracies():
    accuracies = ACCURACIES["bci-iv-2a"]
    for name, recipe in VARIANTS.items():
        assert {accuracies.get(other) for other in VARIANTS if VARIANTS[other] == recipe} == {
            accuracies.get(name)
        }


def test_every_sweep_starts_from_the_papers_recipe_and_has_no_duplicates():
    for _, sweep in SWEEPS.values():
        recipes = list(sweep(PAPER_RECIPE).values())
        assert recipes[0] == PAPER_RECIPE
        assert len(set(recipes)) == len(recipes)


def test_published_accuracies_apply_only_to_the_papers_data():
    assert get_published_accuracies(Selection(dataset="bci-iv-2b", subjects="1-9"))[
        "AMANet"
    ] == pytest.approx(0.8509)
    subset = get_published_accuracies(Selection(dataset="bci-iv-2b", subjects="4"))
    assert "subject 4" in subset and "mean" not in subset
    assert not get_published_accuracies(Selection(dataset="bci-iv-2b", channels="C3,C4"))
    assert not get_published_accuracies(Selection())
