"""What the workflow must know of a study before it runs: its jobs and their size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Plan:
    pool: dict[str, Any]  # `chains`, `pooling` and other settings that no chain depends on
    points: int
    parameters: int
    steps: int
    surrogate: Sequence[str] = ()  # the file of one that is built apart
    side_counts: bool = True  # whether to show how the answer moves with the number of points
    inner_steps: int = 0  # of the nested chain, if it is the solver

    @property
    def chain_mb(self) -> float:
        return 1e-4 * self.steps * self.points

    @property
    def has_short_chains(self) -> bool:
        return self.chain_minutes < 1

    @property
    def chain_minutes(self) -> float:
        nested = 2e-8 * self.inner_steps * self.points
        return self.steps * self.points * (2e-6 * self.parameters**2 + nested)
