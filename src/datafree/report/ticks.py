"""Logarithmic axes that are labelled with plain numbers."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter


def plain_log_ticks(axis: Axis) -> None:
    decades = np.ptp(np.log10(axis.get_view_interval()))
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
