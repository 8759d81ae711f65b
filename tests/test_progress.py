import sys

import pytest
from datasets import correlated

from pyfastsub import Ridge
from pyfastsub._runtime import progress


@pytest.mark.parametrize(
    ("option", "is_terminal", "quiet_seconds", "is_shown"),
    [
        (True, False, 1e9, True),
        (False, True, -1, False),
        ("auto", True, -1, True),
        ("auto", True, 1e9, False),
        ("auto", False, -1, False),
    ],
)
def test_when_the_bar_shows(option, is_terminal, quiet_seconds, is_shown, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    Ridge(progress=option).fit(*correlated(30, 5))
    assert ("Cross-validating" in capsys.readouterr().err) == is_shown
