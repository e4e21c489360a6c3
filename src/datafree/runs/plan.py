"""What the workflow must know of a study before it runs: its jobs and their size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Plan:
    pool: dict[str, Any]  # `chains`, `pooling` and other settings that no chain depends on
    points: int
    parameters: int
    steps: int
    surrogate: Sequence[str] = ()  # the file of one that is built apart
    inner_steps: int = 0  # of the nested chain, if it is the solver
    python_call_s: float = 0.0  # of one evaluation, if the model is a Python function

    @property
    def chain_mb(self) -> float:
        return 1e-4 * self.steps * self.points

    @property
    def chain_seconds(self) -> float:
        """An upper fit to CPU times measured with 2 to 6 parameters and 8 to 1000 points."""
        solve = self.parameters**2 * (1.3e-6 + 2000 * self.python_call_s)
        nested = self.inner_steps * (2e-6 + self.points * (2e-8 + 2 * self.python_call_s))
        return 1 + self.steps * (4e-4 + self.points * (solve + nested))

    @property
    def chain_minutes(self) -> float:
        """What to ask a scheduler for: enough to compile, on a slow node."""
        return 3 + 4 * self.chain_seconds / 60

    @property
    def prepare_minutes(self) -> float:
        """The pilot costs up to two chains of 500 steps, however long the real ones are."""
        return 2 * replace(self, steps=500, inner_steps=0).chain_minutes

    @property
    def pool_minutes(self) -> float:
        """A linear pool runs chains that have not mixed again, at 4 and 16 times the effort."""
        again_s = 20 * self.chain_seconds if self.pool.get("pooling") != "logarithmic" else 0
        return 5 + self.pool["chains"] * (1 + again_s) / 60

    @property
    def pool_mb(self) -> float:
        """Each chain leaves 1.3 MB with two parameters and 4 MB with six; the pool copies them."""
        return 1.5 * self.parameters * self.pool["chains"]

    @property
    def has_short_chains(self) -> bool:
        """Whether starting a cluster job for each would cost about as much as the chain."""
        return self.chain_seconds < 15
