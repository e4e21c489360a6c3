"""The quantiles of a study's model over its joint samples, at any inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from datafree.experiment.noise import FORMS
from datafree.models.build import build_model
from datafree.results.posterior import CombinedPosterior, Posterior
from datafree.study.experiments import Study, study_from
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.parallel import progress_bar

# A model that is integrated, or called point by point, gets only this many of the samples. A 5%
# quantile then has a Monte Carlo error of 0.07 of the prediction's sd.
SAMPLES_IF_COSTLY = 1000
# Points in one call of a quick model, which bounds the memory.
BATCH = 100


class Predictor:
    """The models of a study's experiments."""

    def __init__(self, study: Study, posterior: Posterior) -> None:
        names = posterior.parameters
        if list(study.shared) != names:
            raise study.error("parameters", f"the result has {', '.join(names)}")
        own = dict.fromkeys(study.experiments, posterior)
        if isinstance(posterior, CombinedPosterior):
            own = posterior.experiments
        if list(own) != list(study.experiments):
            raise study.error("experiments", f"the result has {', '.join(own)}")
        self.curves = {
            name: ExperimentModel(spec, names, own[name])
            for name, spec in study.experiments.items()
        }
        self.is_one_curve = len(set(map(study.curve_of, study.experiments))) == 1

    @classmethod
    def from_settings(cls, posterior: Posterior) -> "Predictor":
        """From what a result records of its study, if that holds the whole model."""
        advice = "open the result with datafree.load(folder, study)"
        try:
            study = study_from(posterior.provenance.settings, "its settings")
            if all(spec.model.formulas for spec in study.experiments.values()):
                return cls(study, posterior)
        except InputError as error:
            advice += f" ({error})"
        raise InputError(f"predict: the model is not stored in the result; {advice}")

    def of(self, experiment: str | None) -> "ExperimentModel":
        if experiment is None and self.is_one_curve:
            return next(iter(self.curves.values()))
        if experiment not in self.curves:
            raise InputError(f"predict: give `experiment` as one of {', '.join(self.curves)}")
        return self.curves[experiment]


def _typical_inputs(posterior: Posterior) -> Floats:
    """(points, inputs): where the experiment may have measured."""
    if posterior.data_sets:
        return posterior.data_sets.x[0]
    return np.vstack([band.places(posterior.inputs) for band in posterior.bands])


class ExperimentModel:
    """An experiment's own model, and never its surrogate, so that it holds beyond its range."""

    def __init__(self, spec: ExperimentSpec, names: list[str], own: Posterior) -> None:
        """`names` are the samples' columns, and `own` is the experiment's own posterior."""
        whole = spec.released([name for name in spec.parameters if name in names])
        self.columns = [names.index(name) for name in whole.fitted]
        self.inputs = own.inputs
        self.transform = whole.transform
        # As it was fitted, and so already compiled.
        self.gives_logarithm = FORMS[spec.noise_form].in_logarithm
        self.model = build_model(whole, self.inputs, _typical_inputs(own), self.gives_logarithm)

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
        used = samples[: SAMPLES_IF_COSTLY if self.model.is_costly else None, self.columns]
        theta = self.transform.coordinates(used).T.copy()
        rows = 1 if self.model.is_costly else BATCH
        result = np.empty((len(x), len(levels)))
        with progress_bar(len(x), "predicting") as bar:
            for start in range(0, len(x), rows):
                values = self.model.values(x[start : start + rows], theta)
                f = np.exp(values) if self.gives_logarithm else values
                result[start : start + rows] = np.quantile(f, levels, axis=1).T
                bar.update(len(values))
        return result
