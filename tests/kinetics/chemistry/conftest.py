from pathlib import Path

import pytest

from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.keys import Combustion

HYDROGEN = {
    "mechanism": "h2o2.yaml",
    "mixture": "H2:2, O2:1, N2:3.76",
    "reactor": "constant_volume",
    "ignition": {"temperature_rise": 400},
}


@pytest.fixture(scope="session")
def observable_with():
    """Hydrogen in air, with some keys changed."""
    return lambda **keys: set_up(Combustion.model_validate(HYDROGEN | keys), Path())


@pytest.fixture
def every_form(observable_with):
    return observable_with(mechanism=str(Path(__file__).with_name("every_form.yaml"))).mechanism
