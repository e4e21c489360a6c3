"""Making Cantera's gases in such a way that those no longer in use are freed."""

import gc
from typing import Any

import cantera as ct


class GasMaker:
    """The maker of Cantera's gases, which sees to it that those no longer in use are freed.

    Each gas refers to itself, so only Python's garbage collector frees it. The collector does not
    know that one may hold many megabytes, and would let thousands pile up.
    """

    MOST_UNCOLLECTED = 50_000  # species and reactions, which take about 100 MB

    def __init__(self) -> None:
        self._uncollected = 0

    def __call__(self, *arguments: Any, **keys: Any) -> ct.Solution:
        """A new `Solution`, from the arguments that it takes."""
        if self._uncollected > self.MOST_UNCOLLECTED:
            gc.collect()
            self._uncollected = 0
        gas = ct.Solution(*arguments, **keys)
        self._uncollected += gas.n_species + gas.n_reactions
        return gas


new_gas = GasMaker()
