import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amanet.utils.formatting import format_command, show_as_options


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Set `rename='EEG 4=C4'`.", "Set --rename 'EEG 4=C4'."),
        ("`window=(0, 4)` or `name_pattern`", "--window 0 4 or --name-pattern"),
        ("`keep_rejected=True`, `adapt=False`", "--keep-rejected, --no-adapt"),
        ("`events=['-1=left', '1=right']`", "--events=-1=left --events 1=right"),
        ("`n_jobs`, `encoding=NAME`", "--jobs, --encoding NAME"),
    ],
)
def test_parameters_are_shown_as_options(message, expected):
    assert show_as_options(message) == expected


def test_a_parameter_without_an_option_keeps_its_name():
    assert show_as_options("`dropout` and `epochs`", known={"--epochs"}) == "dropout and --epochs"


@given(st.lists(st.text(min_size=1), min_size=1))
def test_a_posix_shell_recovers_every_word(words):
    assert shlex.split(format_command(words)) == words


def test_windows_commands_use_windows_quoting(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    words = ["amanet", r"C:\data\a.edf", "my run.edf", "T1=left,T2=right", "it's $HOME"]
    assert (
        format_command(words)
        == r"""amanet C:\data\a.edf "my run.edf" "T1=left,T2=right" 'it''s $HOME' """.strip()
    )
