"""The surrogate of ln τ over the inner prior's box (§4), and its error on the test mesh."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.errors import InputError
from datafree.files import read_json, save
from datafree.models.ignition import IgnitionError
from datafree.models.surrogate import build_surrogate
from datafree.paper.chemistry import one_step_log_delay
from datafree.paper.studies import chosen_summaries, inner_box
from datafree.preparation.box import Box, FittedSurrogate


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    experiment, options, reference = (
        settings["experiment"],
        settings["surrogate"],
        read_json(inputs[0]),
    )
    low, high = map(
        np.array, inner_box(chosen_summaries(settings["summaries"], reference), options["reach"])
    )
    coldest, hottest = experiment["temperatures_K"]
    corners = np.append(coldest, low), np.append(hottest, high)
    log_delay = one_step_log_delay(experiment)

    # The paper's order of the mesh: ln A slowest, T fastest.
    kelvin, ln_a, ln_e = np.linspace(*corners, options["test_mesh"]).T
    mesh = np.array(np.meshgrid(ln_a, ln_e, kelvin, indexing="ij")).reshape(3, -1)[[2, 0, 1]].T
    try:
        polynomial = build_surrogate(log_delay, *corners, options["order"])
        exact = log_delay(mesh)
    except IgnitionError as error:
        raise InputError(f"surrogate.reach: the box is too wide: {error}") from None
    errors = polynomial(mesh) - exact
    box = Box(low, high, [("the inner prior", "the inner prior")] * 2)
    over_noise = float(np.sqrt(np.mean(errors**2))) / reference["noise"]["mean"][0]
    save(outputs[0], FittedSurrogate(polynomial, 1.0, box, over_noise))
    relative_rms = np.linalg.norm(errors) / np.linalg.norm(exact)
    save(outputs[1], {"exact": exact, "errors": errors, "relative_rms": relative_rms})
