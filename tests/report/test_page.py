"""The fixture was written by format version 1 from simulated data. It must never be regenerated."""

import json
import shutil
from pathlib import Path

import pytest
from synthetic_eeg import QUICK, make_trials

from amanet import evaluate
from amanet.report.page import draw_score_figures, render_report

FIXTURE = Path(__file__).parents[1] / "fixtures" / "results-1.json"


@pytest.fixture(scope="module")
def saved():
    return json.loads(FIXTURE.read_text())


@pytest.fixture(scope="module")
def page(saved):
    return render_report(saved, draw_score_figures(saved))


def list_fields(value, parents=()):
    """Yield the key path and type of every field."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from list_fields(child, (*parents, name))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from list_fields(value[0], (*parents, "[]"))
    elif not {"recipe", "versions"} & set(parents):
        yield parents, type(value)


def test_saved_results_render_a_report(saved, page):
    assert "<h1>Works</h1>" in page
    assert f"{saved['accuracy']:.1%}" in page
    assert page.count("<figure") == 4
    assert all(term in page for term in ("Chance threshold (95%)", "Confound controls", "Temporal drift"))
    assert "`" not in page


def test_messages_show_parameters_as_options_and_escape_markup(saved):
    page = render_report(saved | {"advice": "<b> Set `band=(8, 30)` and `rename='<i>=C4'`."}, {})
    assert "&lt;b&gt; Set <code>--band 8 30</code> and <code>--rename " in page
    assert "<i>" not in page


def test_current_results_have_every_field_of_the_saved_ones(saved):
    subjects = [make_trials(30, seed=seed, subject=str(seed), strength=1) for seed in (1, 2)]
    assert set(list_fields(saved)) <= set(list_fields(evaluate(subjects, **QUICK)))


@pytest.mark.skipif(shutil.which("chromium") is None, reason="requires Chromium")
def test_the_page_fits_a_phone_and_makes_no_requests(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.set_viewport_size({"width": 340, "height": 700})
        tab.set_content(page)
        assert tab.evaluate("document.documentElement.scrollWidth") == 340
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(url.startswith("data:") for url in requests)
