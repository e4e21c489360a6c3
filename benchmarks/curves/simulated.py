"""How often the 90% band holds the true curve, in simulated experiments.

Six models are measured at 8 to 100 points, in five kinds of layout, and are fitted by SciPy. The
bars and the range are rounded to two digits, and the values to their bars' place. Half of the
studies give the residual sd.
"""

from collections.abc import Iterator

from helpers.simulated_curves import simulate_curve

from benchmarks import command
from benchmarks.peers import even_design
from benchmarks.scorer import Row, labelled, score_fit


def score(number: int, weighted: bool = False) -> Iterator[Row]:
    case = simulate_curve(number, weighted)
    return labelled(score_fit(case, case["study"], even_design), "curves", case["layout"])


if __name__ == "__main__":
    command.simulated(__doc__, score, 600)
