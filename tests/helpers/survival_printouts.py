"""Real printouts of survival fits as studies, and how far a result is from its package's band."""

from pathlib import Path

import numpy as np
import yaml

FIXTURE = Path(__file__).parents[1] / "fits/survival/printouts.yaml"
FOLLOW_UPS = np.array([0.1, 0.3, 1, 3])


def read_cases(path=FIXTURE):
    return yaml.load(path.read_text("utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def study_of(case, folder):
    (folder / "printout.txt").write_text(case["printout"], "utf-8")
    return {"regression": str(folder / "printout.txt"), "inputs": case["inputs"]}


def band_ratios(case, result):
    """The width of the predicted band of ln(-ln S) over the package's, (subjects, times)."""
    times, ratios = FOLLOW_UPS * case["inputs"]["t"]["range"][1], []
    for subject in case["band"]:
        ends = result.predict(t=times, **subject["at"]).to_numpy()[:, [0, -1]]
        ratios.append(np.ptp(np.log(-np.log(ends)), axis=1) / np.ptp(subject["ends"], axis=1))
    return np.array(ratios)
