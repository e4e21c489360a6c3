"""The synthetic data (§2.1), and the detailed model's curve through them."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.paper.chemistry import detailed_delays_s, noisy
from datafree.support.files import save


def run(settings: dict[str, Any], data_file: Path) -> None:
    experiment, data = settings["experiment"], settings["data"]
    coldest, hottest = experiment["temperatures_K"]
    kelvin = np.linspace(coldest, hottest, data["points"])
    exact = detailed_delays_s(experiment, kelvin)
    result = {
        "kelvin": kelvin,
        "detailed_s": exact,
        "measured_s": noisy(exact, data["noise_variance"], data["noise_seed"]),
    }
    save(data_file, result)
