"""The band of survival curves that are fitted to simulated trials, to three times the follow-up.

There are five forms and six plans of censoring, with one arm or two. The lifetimes seldom follow
the fitted curve, so there is no true curve to hold. Most of the plans are unlike the prior's.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np
from helpers.simulated_trials import CURVES, PLANS, fitted, trial

from benchmarks import command
from benchmarks.peers import one_closing_date
from benchmarks.scorer import Row, labelled, score_fit

TRIALS = list(product(CURVES, PLANS, (1, 2)))


def score(number: int) -> Iterator[Row]:
    rng, (form, plan, arms) = np.random.default_rng(number), TRIALS[number % len(TRIALS)]
    arm = rng.integers(arms, size=int(np.exp(rng.uniform(np.log(60), np.log(2000)))))
    model = CURVES[form] if arms == 2 else CURVES[form].replace(" + b*arm", "")
    case = None
    while case is None:
        with suppress(ValueError):  # A trial that cannot be fitted is drawn again.
            case = fitted(model, *trial(plan, arm, rng), arm)
    return labelled(score_fit(case, case["study"], one_closing_date), "survival curves", form)


if __name__ == "__main__":
    command.simulated(__doc__, score, 120)
