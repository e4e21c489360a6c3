"""Checking a measured point's volume history against what a rapid compression machine does."""

import math
from contextlib import suppress

import cantera as ct

from datafree.kinetics.chemistry.reactors import Compression
from datafree.kinetics.keys import VolumeHistory
from datafree.kinetics.measurements.series import Point
from datafree.kinetics.measurements.translation import NotSimulatedError

# Generous bounds on real machines, beyond which a file is taken to be mislabelled.
RATIOS, STROKES_S = (2, 100), (1e-3, 2.0)
HOTTEST_CHARGE_K = 500  # No gas is preheated beyond this, and none is compressed to less.
HOTTEST_K, HIGHEST_PA = 2000, 3e7
NO_COMPRESSION = 1.02  # Below this ratio, a history starts at the end of compression.
CHECK_UNIT = "check the unit of the history's times, as many published files label seconds as ms"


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
    assert history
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
        Compression.of_history(history).compress(gas)
        kelvin, pascals = gas.TP
    if is_preheated or not (HOTTEST_CHARGE_K < kelvin < HOTTEST_K and pascals < HIGHEST_PA):
        raise NotSimulatedError(
            f"the volume history takes {point.temperature_k:.0f} K and"
            f" {point.pressure_pa / 1e5:.3g} bar to {kelvin:.0f} K and {pascals / 1e5:.3g} bar;"
            " give the temperature and pressure at the start of the history, before compression"
        )
    return kelvin, pascals
