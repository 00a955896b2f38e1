"""The format version that pickle, joblib and skops store with every estimator."""

from typing import Any

FORMAT_VERSION = 1


class Format:
    """Stored ahead of the attributes, so that a newer format is refused before any is read."""

    def __getstate__(self) -> dict[str, int]:
        return {"version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, int]) -> None:
        if state["version"] > FORMAT_VERSION:
            raise ValueError(
                f"This model is stored in format {state['version']}, and this release of "
                f"swarmlearn reads formats up to {FORMAT_VERSION}. Upgrade swarmlearn."
            )


class Stored:
    """Adds the `Format` to what is stored."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": Format(), **vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "format"})
