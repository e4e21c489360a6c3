"""The quantiles of a study's model over its joint samples, at any inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.experiment.noise import FORMS
from datafree.models.build import build_model
from datafree.progress import progress_bar
from datafree.study.schema import Study, study_from

# A model that is integrated, or called point by point, gets only this many of the samples. A 5%
# quantile then has a Monte Carlo error of 0.07 of the prediction's sd.
SAMPLES_IF_COSTLY = 1000
# Points in one call of a quick model, which bounds the memory.
BATCH = 100


class Predictor:
    """A study's own model, and never its surrogate, so that it holds beyond the study's range."""

    def __init__(self, study: Study, posterior: dict[str, Any]) -> None:
        if list(study.fitted) != posterior["parameters"]:
            raise study.error("parameters", f"the result has {', '.join(posterior['parameters'])}")
        self.inputs: list[str] = posterior["inputs"]
        self.logarithmic = [bool(entry.factor) for entry in study.fitted.values()]
        typical_x = np.array(posterior["data_sets"]["x"][0], float)
        # As it was fitted, and so already compiled.
        self.gives_logarithm = FORMS[study.noise_form].in_logarithm
        self.model = build_model(study, self.inputs, typical_x, self.gives_logarithm)

    @classmethod
    def from_settings(cls, posterior: dict[str, Any]) -> "Predictor":
        """From what a result records of its study, if that holds the whole model."""
        advice = "open the result with datafree.load(folder, study)"
        try:
            study = study_from(posterior["provenance"]["settings"], "its settings")
            if not (study.model.python or study.model.cantera):
                return cls(study, posterior)
        except InputError as error:
            advice += f" ({error})"
        raise InputError(f"predict: the model is not stored in the result; {advice}")

    def points(self, given: Mapping[str, ArrayLike]) -> Floats:
        """(points, inputs), from a number or a list for each input."""
        if set(given) != set(self.inputs):
            raise InputError(
                f"predict: the model's inputs are {', '.join(self.inputs)},"
                f" but was given {', '.join(given) or 'none'}"
            )
        try:
            columns = np.broadcast_arrays(*(np.asarray(given[name], float) for name in self.inputs))
        except (TypeError, ValueError):
            raise InputError("predict: give each input a number, or equally many") from None
        x = np.column_stack([column.ravel() for column in columns])
        if not np.isfinite(x).all():
            raise InputError("predict: an input is missing or infinite")
        return x

    def quantiles(self, x: Floats, samples: Floats, levels: Sequence[float]) -> Floats:
        """(points, levels), from x (points, inputs) and samples (n, p) in random order.

        A row is NaN if the model is NaN for any sample there: the rest would be a biased lot.
        """
        if not all(0 < level < 1 for level in levels):
            raise InputError("predict: quantiles: each must lie between 0 and 1")
        theta = samples[: SAMPLES_IF_COSTLY if self.model.is_costly else None].T.copy()
        theta[self.logarithmic] = np.log(theta[self.logarithmic])
        rows = 1 if self.model.is_costly else BATCH
        result = np.empty((len(x), len(levels)))
        with progress_bar(len(x), "predicting") as bar:
            for start in range(0, len(x), rows):
                values = self.model.values(x[start : start + rows], theta)
                f = np.exp(values) if self.gives_logarithm else values
                result[start : start + rows] = np.quantile(f, levels, axis=1).T
                bar.update(len(values))
        return result
