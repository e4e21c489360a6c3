"""`config.yaml`, checked as a whole before any job starts."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from datafree.reproductions.hydrogen.settings import Hydrogen
from datafree.reproductions.paper.settings import MethaneExperiment, PaperSettings
from datafree.reproductions.paper.studies import ONE_STEP
from datafree.reproductions.slides.settings import Slides
from datafree.study.documents import check
from datafree.study.yaml_files import read_yaml


def _can_ignite(experiment: MethaneExperiment) -> MethaneExperiment:
    """Check that the configured methane mixture can ignite, and return the experiment unchanged.

    The detailed and the one-step mechanism must both accept the mixture, and it must burn hotter
    than `ignition_K`, the temperature that marks ignition. Otherwise this raises a ValueError.
    """
    import cantera as ct

    from datafree.kinetics.chemistry.mechanism import cantera_message

    coldest, pressure_pa = experiment.temperatures_K[0], experiment.pressure_atm * ct.one_atm
    key = "mechanism"
    try:
        files = (experiment.mechanism, ONE_STEP)
        gases = [ct.Solution(file, transport_model=None) for file in files]
        key = "mixture"
        for gas in gases:
            gas.TPX = coldest, pressure_pa, experiment.mixture
        gases[0].equilibrate("HP")
    except ct.CanteraError as error:
        raise ValueError(f"{key}: {cantera_message(error)[:200]}") from None
    if experiment.ignition_K >= gases[0].T:
        raise ValueError(f"ignition_K: the mixture burns at only {gases[0].T:.0f} K")
    return experiment


class Config(PaperSettings):
    """The whole of `config.yaml`: the paper's sections, and one for each other target."""

    # This check loads Cantera, so it runs here once, and not in each step that takes the section.
    experiment: Annotated[MethaneExperiment, AfterValidator(_can_ignite)]
    slides: Slides
    hydrogen: Hydrogen


def _merged(base: Any, changes: Any) -> Any:
    """The YAML content `base` with `changes` laid over it, key by key at every depth."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), change) for key, change in changes.items()}


def read_config(defaults: Path, changes: Path | None = None) -> Config:
    """Read the default configuration with a user's changes, and check it. Raises `InputError`.

    A mechanism is first looked for beside the file of changes.
    """
    content = _merged(read_yaml(defaults), read_yaml(changes) if changes else {})
    if changes and isinstance(content["experiment"], dict):
        beside = changes.parent / str(content["experiment"].get("mechanism"))
        if beside.is_file():
            content["experiment"]["mechanism"] = str(beside.resolve())
    return check(Config, content, changes or defaults)
