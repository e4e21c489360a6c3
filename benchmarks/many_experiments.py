"""What large studies cost: many experiments, and many parameters among them."""

from typing import Any

import numpy as np
from laboratories import ARRHENIUS, LINE, cpu_seconds, laboratory, simulated


def one_rate(count: int = 100) -> dict[str, Any]:
    """Arrhenius fits of one rate, by laboratories that each have a systematic error."""
    return simulated(ARRHENIUS, count, 1, np.random.default_rng(0))


def one_slope(count: int = 40) -> dict[str, Any]:
    """Lines that share their slope, and each have an intercept of their own."""
    rng, experiments = np.random.default_rng(0), {}
    for index in range(count):
        line = LINE._replace(truth=(rng.uniform(2, 20), 1))
        fit = laboratory(line, np.array([0.2, 0.1]), 1, rng)
        intercept, slope = fit["parameters"].values()
        own = {"model": f"a{index} + b * x", "parameters": {f"a{index}": intercept, "b": slope}}
        experiments[f"lab{index}"] = fit | own
    return {"experiments": experiments}


if __name__ == "__main__":
    cpu_seconds(one_rate(2))  # Imports and compiles.
    print(f"100 experiments: {cpu_seconds(one_rate()):.1f} CPU-s")
    print(f"41 parameters among 40 experiments: {cpu_seconds(one_slope()):.1f} CPU-s")
