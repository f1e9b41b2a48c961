import sys

import pytest

from amanet.exceptions import AmanetError
from amanet.live.sources.lsl import get_lsl_time
from amanet.utils.optional import import_extra


@pytest.fixture
def install_broken(tmp_path, monkeypatch):
    def install(module, failure):
        (tmp_path / f"{module}.py").write_text(f"raise {failure}('wrong\\nbuild')")
        monkeypatch.delitem(sys.modules, module, raising=False)
        monkeypatch.syspath_prepend(tmp_path)

    return install


@pytest.mark.parametrize("failure", ["ImportError", "OSError", "RuntimeError"])
def test_an_extra_that_cannot_load_is_blamed_in_one_line(install_broken, failure):
    install_broken("optional", failure)
    with pytest.raises(AmanetError, match=r"library optional .* fails to load .*wrong build.*\[baselines\]"):
        import_extra("optional", "baselines")


@pytest.mark.parametrize(
    ("failure", "advice"), [("RuntimeError", "liblsl"), ("ImportError", "library pylsl")]
)
def test_a_missing_liblsl_is_told_from_a_missing_pylsl(install_broken, failure, advice):
    install_broken("pylsl", failure)
    with pytest.raises(AmanetError, match=advice):
        get_lsl_time()


def test_a_missing_extra_gets_its_install_command():
    with pytest.raises(AmanetError, match=r"requires the 'export' extra.*pip install \".\[export\]\""):
        import_extra("not_installed", "export")
