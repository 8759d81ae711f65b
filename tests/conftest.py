import pytest

from pyfastsub import _core


@pytest.fixture(params=_core.supported_instruction_sets())
def instruction_set(request, monkeypatch):
    """Runs a test under each set of vector instructions that this processor has."""
    monkeypatch.setenv("PYFASTSUB_SIMD", request.param)
