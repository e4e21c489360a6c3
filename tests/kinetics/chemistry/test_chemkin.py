"""Exported Chemkin files, as a program that reads 80 columns sees them."""

from pathlib import Path

import cantera as ct
import numpy as np
import pytest
from cantera import ck2yaml

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import Mechanism, Scaling, load_gas
from datafree.kinetics.chemistry.writing import UnwritableError, write_mechanism

EVERY_FORM = Path(__file__).with_name("every_form.yaml").read_text()
# Chemkin has none of the forms from this reaction on.
CHEMKIN_FORMS = EVERY_FORM.partition("- equation: 2 O (+M)")[0]
LUMPED = """\
- equation: H2 + O2 => {}
  rate-constant: {{A: 1.0e+11, b: 0, Ea: 3.0e+4}}
"""
PRODUCTS = "0.5 H + 0.25 H2 + 0.25 H2O + 0.25 OH + 0.25 HO2 + O"
MANY_PRODUCTS = (
    "0.760497 H + 0.101234 H2 + 0.123456 H2O + 0.222222 H2O2 + 0.111111 HO2 + 0.766668 O"
    " + 0.104321 O2 + 0.234568 OH"
)


def mechanism_of(folder, text):
    if text:
        (folder / "own.yaml").write_text(text)
    return Mechanism(load_gas("own.yaml" if text else "gri30.yaml", folder, None, True))


def rates(gas):
    gas.TPX = 1100, 3e5, {name: 1 + len(name) for name in gas.species_names}
    return gas.forward_rates_of_progress, gas.reverse_rates_of_progress


@pytest.mark.parametrize(
    "text", ["", CHEMKIN_FORMS + LUMPED.format(PRODUCTS)], ids=["gri30", "forms"]
)
def test_a_file_cut_at_column_80_gives_the_same_rates(tmp_path, text):
    mechanism = mechanism_of(tmp_path, text)
    changes = {
        RatePart(n): Scaling(np.pi / 3, 1 / 70, 100 / 7) for n in range(len(mechanism.channels))
    }
    write_mechanism(mechanism, changes, tmp_path / "a.inp", "a test")
    lines = (tmp_path / "a.inp").read_bytes().splitlines()
    assert max(map(len, lines)) == 80
    assert not any(line.startswith(b"! date") for line in lines)
    (tmp_path / "cut.inp").write_bytes(b"\n".join(line[:80] for line in lines))
    ck2yaml.convert(tmp_path / "cut.inp", out_name=tmp_path / "cut.yaml", quiet=True)
    np.testing.assert_allclose(
        rates(ct.Solution(tmp_path / "cut.yaml")), rates(mechanism.gas), 1e-4
    )


def test_an_equation_that_no_line_can_hold_is_refused(tmp_path):
    mechanism = mechanism_of(tmp_path, CHEMKIN_FORMS + LUMPED.format(MANY_PRODUCTS))
    with pytest.raises(UnwritableError, match=r"over 80 columns: H2\+O2=>0.760497H"):
        write_mechanism(mechanism, {}, tmp_path / "a.inp", "a test")
    assert not (tmp_path / "a.inp").exists()
