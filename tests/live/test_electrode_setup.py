import math
import webbrowser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet import AmanetError, run_live
from amanet.data.channels import get_grid_position, standardize_channel_names
from amanet.data.selection import Selection
from amanet.live.electrode_setup import LAYOUTS, SITES, add_renames, assign_site
from amanet.live.options import Page, Source

LABELS = ("EEG 1", "c3.", "T3", "Ch 4")


def read_names(source):
    return standardize_channel_names(LABELS, Selection(rename=source.rename).parse_renames(), "")


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["C3", "C4", "Cz", "T7"])), max_size=8))
def test_the_suggested_rename_reproduces_any_assignment(assignments):
    source = Source(rename="Ch 4=cz")
    names = old_names = read_names(source)
    for index, site in assignments:
        names = assign_site(names, index, site)
    positions = list(filter(None, map(get_grid_position, names)))
    assert len(set(positions)) == len(positions)
    assert read_names(add_renames(source, old_names, names)) == names


def test_every_layout_is_on_the_diagram():
    assert {site for sites in LAYOUTS.values() for site in sites} <= set(SITES)


@pytest.mark.parametrize("browser", [False, True])
def test_without_a_browser_the_error_gives_the_rename(monkeypatch, browser):
    pytest.importorskip("aiohttp")
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    source = Source(simulate=True, speed=5 if browser else math.inf, rename="C3=A,C4=B", channels="A,B")
    with pytest.raises(AmanetError, match="`rename='A=C3,B=C4'`"):
        run_live(source=source, page=Page(port=0, browser=browser))
