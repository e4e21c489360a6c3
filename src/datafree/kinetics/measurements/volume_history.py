"""The volume history of a rapid compression machine, and the state to which it brings a gas."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import cantera as ct
import numpy as np

from datafree.kinetics.keys import Combustion, VolumeHistory
from datafree.kinetics.measurements.series import Point
from datafree.kinetics.measurements.translation import NotSimulatedError, to_si
from datafree.study.tables import read_table
from datafree.support.errors import InputError
from datafree.support.files import user_path

MOST_ROWS = 100_000
ALIASES = {"time": ("t",), "volume": ("V", "v", "vol", "Vol")}
# Generous bounds on real machines, beyond which a file is taken to be mislabelled.
RATIOS, STROKES_S = (2, 100), (1e-3, 2.0)
HOTTEST_CHARGE_K = 500  # No gas is preheated beyond this, and none is compressed to less.
HOTTEST_K, HIGHEST_PA = 2000, 3e7
NO_COMPRESSION = 1.02  # Below this ratio, a history starts at the end of compression.
CHECK_UNIT = "check the unit of the history's times, as many published files label seconds as ms"


def volume_history(
    times_s: Sequence[float], volumes: Sequence[float], is_compression: bool = True
) -> VolumeHistory:
    """Check a table of times and volumes, and count its times from where a delay starts.

    That is the first least volume of a compression machine, and the first row of a shock tube.
    Raises a ValueError.
    """
    if not 2 <= len(times_s) <= MOST_ROWS:
        raise ValueError(f"needs from 2 to {MOST_ROWS:,} times, and has {len(times_s):,}")
    times = np.array(times_s)
    if not (rises := np.diff(times) > 0).all():
        before, after = times[rises.argmin() :][:2]
        raise ValueError(f"the times must rise, but {after:g} s follows {before:g} s")
    least = int(np.argmin(volumes))
    if not volumes[least] > 0:
        raise ValueError(f"the volume at {times[least]:g} s must be positive")
    if is_compression and least == len(times) - 1:
        raise ValueError(
            "the volume is least in the last row, so no delay follows the compression;"
            " for a shock tube's steady compression, give a pressure_rise"
        )
    start_s = times[least if is_compression else 0]
    return VolumeHistory(times_s=(times - start_s).tolist(), volumes=tuple(volumes))


def read_volume_history(path: Path) -> VolumeHistory:
    """Read a compression machine's table of times and volumes. Time 0 becomes the least volume."""
    table = read_table(path, tuple(ALIASES), ALIASES, MOST_ROWS)
    table.require(*ALIASES)
    try:
        unit_s = to_si(1.0, table.unit("time"), "s")
    except ValueError:
        raise table.error("time", "needs a unit of time in the header, like 'time (ms)'") from None
    times_s = [row.number("time").value * unit_s for row in table.rows]
    volumes = [row.number("volume").value for row in table.rows]
    try:
        return volume_history(times_s, volumes)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


Experiment = TypeVar("Experiment", bound=Combustion)


def with_history(experiment: Experiment, folder: Path) -> Experiment:
    """A copy of an experiment in which the name of a volume history is replaced by its content."""
    if not experiment.volume_history:
        return experiment
    history = read_volume_history(folder / user_path(experiment.volume_history))
    return experiment.model_copy(update={"volume_history": history})


def compressed_state(gas: ct.Solution, history: VolumeHistory) -> tuple[float, float]:
    """The temperature in K and pressure in Pa at time 0, to which `history` compresses `gas`.

    The compression is isentropic and without reaction. `gas` is left in that state.
    """
    ratio = np.interp(0.0, history.times_s, history.volumes) / history.volumes[0]
    gas.SV = gas.s, gas.v * ratio
    return gas.T, gas.P


def check_duration(point: Point, history: VolumeHistory) -> None:
    """Raise a `NotSimulatedError` if a point's volume history ends before its measurement."""
    time_s = point.time_s if point.species else point.value
    if history.times_s[-1] < time_s:
        raise NotSimulatedError(
            f"the volume history lasts {1e3 * history.times_s[-1]:.3g} ms from where times are"
            f" counted, and the measurement is at {1e3 * time_s:.3g} ms; {CHECK_UNIT}"
        )


def checked_compression(point: Point, gas: ct.Solution) -> tuple[float, float]:
    """The temperature in K and pressure in Pa to which a point's volume history compresses it.

    Raises a `NotSimulatedError` for a history or a state that no compression machine has.
    """
    history = point.apparatus.volume_history
    assert isinstance(history, VolumeHistory)
    check_duration(point, history)
    ratio, stroke_s = history.volumes[0] / min(history.volumes), -history.times_s[0]
    if ratio > NO_COMPRESSION:
        if not RATIOS[0] <= ratio <= RATIOS[1]:
            raise NotSimulatedError(
                f"the volume history compresses by a factor of {ratio:.3g}, unlike a rapid"
                " compression machine; for a shock tube, give a pressure_rise"
            )
        if not STROKES_S[0] <= stroke_s <= STROKES_S[1]:
            raise NotSimulatedError(f"the compression takes {1e3 * stroke_s:.3g} ms; {CHECK_UNIT}")
    gas.TPX = point.temperature_k, point.pressure_pa, point.mixture
    is_preheated = ratio > NO_COMPRESSION and point.temperature_k > HOTTEST_CHARGE_K
    kelvin, pascals = math.nan, math.nan
    with suppress(ct.CanteraError):  # far beyond the range of the thermodynamic data
        kelvin, pascals = compressed_state(gas, history)
    if is_preheated or not (HOTTEST_CHARGE_K < kelvin < HOTTEST_K and pascals < HIGHEST_PA):
        raise NotSimulatedError(
            f"the volume history takes {point.temperature_k:.0f} K and"
            f" {point.pressure_pa / 1e5:.3g} bar to {kelvin:.0f} K and {pascals / 1e5:.3g} bar;"
            " give the temperature and pressure at the start of the history, before compression"
        )
    return kelvin, pascals
