from pathlib import Path

import pytest

from datafree.kinetics.chemistry.mechanism import Mechanism, load_gas
from datafree.kinetics.measurements.reading import MeasurementEntries, read_measurements
from datafree.study.documents import Section, check


class Targets(Section):
    measurements: MeasurementEntries


@pytest.fixture(scope="session")
def hydrogen_mechanism():
    return Mechanism(load_gas("h2o2.yaml", Path(), None, transport=False))


@pytest.fixture
def read(tmp_path, hydrogen_mechanism):
    def read(entries, files={}, **renamed):  # noqa: B006
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        checked = check(Targets, {"measurements": entries}, "targets.yaml").measurements
        return read_measurements(checked, tmp_path, hydrogen_mechanism, renamed, cores=1)

    return read
