"""The surrogate's error against Cantera, on the paper's test mesh (§4)."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.paper.chemistry import one_step_log_delay
from datafree.support.files import load, save


def run(settings: dict[str, Any], surrogate_file: Path, errors_file: Path) -> None:
    polynomial = load(surrogate_file).polynomial
    kelvin, ln_a, ln_e = np.linspace(polynomial.low, polynomial.high, settings["test_mesh"]).T
    # ln A changes slowest along the mesh, and T fastest.
    mesh = np.array(np.meshgrid(ln_a, ln_e, kelvin, indexing="ij")).reshape(3, -1)[[2, 0, 1]].T
    exact = one_step_log_delay(settings["experiment"])(mesh)
    errors = polynomial(mesh) - exact
    relative_rms = np.linalg.norm(errors) / np.linalg.norm(exact)
    save(errors_file, {"exact": exact, "errors": errors, "relative_rms": relative_rms})
