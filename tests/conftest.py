import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from briskfit import _briskfit

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

DATA = Path(os.environ.get("BRISKFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(params=_briskfit.available_isas())
def isa(request):
    """Runs the test once on each instruction set that this CPU has."""
    before = _briskfit.active_isa()
    _briskfit.use_isa(request.param)
    yield request.param
    _briskfit.use_isa(before)


@pytest.fixture(scope="session")
def data_folder():
    """The optional real data sets; see docs/development.md."""
    if not DATA.is_dir():
        pytest.skip("the data folder is absent")
    return DATA


def pytest_sessionstart():
    # A shell starts background jobs with SIGINT ignored, and the Ctrl-C tests would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
