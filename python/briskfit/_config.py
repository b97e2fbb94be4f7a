"""How this copy of briskfit was built, and what it runs on."""

import os

from briskfit import _briskfit
from briskfit._threads import default_threads

if _isa := os.environ.get("BRISKFIT_ISA"):
    _briskfit.use_isa(_isa)


def show_config() -> None:
    """Print the version, the compiler, the active instruction set and the default thread count."""
    print(
        f"briskfit {_briskfit.version}\n"
        f"compiler: {_briskfit.compiler}\n"
        f"instruction set: {_briskfit.active_isa()}"
        f" (available: {', '.join(_briskfit.available_isas())})\n"
        f"threads: {default_threads()}"
    )
