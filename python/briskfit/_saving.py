"""The version number in everything that briskfit saves."""

from typing import Any

# Raise this, and migrate in `without_version`, whenever saved state changes its meaning.
FORMAT_VERSION = 1
_KEY = "_briskfit_format"


def versioned(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, _KEY: FORMAT_VERSION}


def without_version(state: dict[str, Any], what: str) -> dict[str, Any]:
    state = dict(state)
    version = state.pop(_KEY, None)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"This {what} was saved in format {version}, but this briskfit reads format "
            f"{FORMAT_VERSION}. Upgrade briskfit to open it."
        )
    return state
