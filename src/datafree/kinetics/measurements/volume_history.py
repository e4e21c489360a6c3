"""Reading a volume history: the volume of a compression machine or a shock tube against time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datafree.kinetics.keys import VolumeHistory
from datafree.kinetics.units import to_si
from datafree.study.tables import read_table
from datafree.support.errors import InputError

MOST_ROWS = 100_000
ALIASES = {"time": ("t",), "volume": ("V", "v", "vol", "Vol")}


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
