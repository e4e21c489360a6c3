"""The experiments of `simulated`, with errors of many sizes, entered with `weights: unknown`.

Each point's error follows an input, the curve or neither, as a slope, a bowl or a step, and
scatters. The largest is 1 to 30 times the least. Half of the fits rescale their bars by the root of
the reduced χ².
"""

from functools import partial

from benchmarks import command
from benchmarks.curves.simulated import score

if __name__ == "__main__":
    command.simulated(__doc__, partial(score, weighted=True), 300)
