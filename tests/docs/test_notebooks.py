"""Each notebook runs from top to bottom, and shows what its text says."""

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from helpers.manual import ROOT

FOLDER = ROOT / "examples/notebooks"


@pytest.fixture
def run(monkeypatch):
    def names_after(name):
        notebook, names = nbformat.read(f"{name}.ipynb", as_version=4), {}
        nbformat.validate(notebook)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                assert not cell.outputs  # so no stored number can go out of date
                exec(cell.source, names)
        return names

    monkeypatch.chdir(FOLDER)
    yield names_after
    plt.close("all")


def test_the_recovered_band_is_near_that_of_the_data(run):
    names = run("curve")
    np.testing.assert_allclose(names["recovered"], names["from_data"], rtol=0.25)


def test_independent_draws_overstate_the_uncertainty_of_survival(run):
    years = run("survival")["years"]
    assert years.independent.std() > 1.2 * years.joint.std()


def test_measurements_narrow_the_band_of_a_mechanism(run):
    names = run("mechanism")
    assert names["constrained"].verdict == "consistent"
    for state in names["delays"]["states"]:
        assert state["joint"]["sd_ln"] < state["prior"]["sd_ln"]
