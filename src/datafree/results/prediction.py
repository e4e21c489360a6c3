"""Quantiles over a study's joint samples: of its model at any inputs, or of any formula."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from datafree.experiment.family import NewPrediction
from datafree.experiment.noise import FORMS, FormulaWeights, Noise
from datafree.models.build import build_model, weights_model
from datafree.posterior.combined import CombinedPosterior, ExperimentComparison
from datafree.posterior.single import Baseline, Posterior
from datafree.results.far_inputs import plausible_covariates
from datafree.study.experiments import Study, study_from
from datafree.study.inputs import variable_name
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.parallel import progress_bar
from datafree.support.randomness import stream

# A model that is integrated, or called point by point, gets only this many of the samples. A 5%
# quantile then has a Monte Carlo error of 0.07 of the prediction's sd.
SAMPLES_IF_COSTLY = 1000
# Points in one call of a quick model, which bounds the memory.
BATCH = 100
# New measurements simulated at each point. Their noise then adds 0.01 sd to a 5% quantile's error.
MEASUREMENTS = 40_000


def _check_levels(caller: str, levels: Sequence[float]) -> None:
    """Raise an `InputError`, in the name of `caller`, for a quantile level outside (0, 1)."""
    if not all(0 < level < 1 for level in levels):
        raise InputError.at(caller, "quantiles", "each must lie between 0 and 1")


def derived_quantiles(
    formula: str, names: list[str], samples: Floats, levels: Sequence[float]
) -> Floats:
    """The quantiles (levels,) of a formula in the parameters, over their `samples` (n, p).

    They are NaN if the formula is NaN for any sample.
    """
    import sympy

    from datafree.models.expression import parse, real_symbols

    _check_levels("derive", levels)
    symbols = real_symbols("p", len(names))
    try:
        tree = parse(str(formula), dict(zip(names, symbols, strict=True)))
    except ValueError as error:
        raise InputError(f"derive: {error}. The parameters are {', '.join(names)}") from None
    with np.errstate(all="ignore"):
        return np.quantile(sympy.lambdify(symbols, tree, ["scipy", "numpy"])(*samples.T), levels)


class Predictor:
    """The models of a study's experiments, ready to predict from its result's samples."""

    def __init__(self, study: Study, posterior: Posterior) -> None:
        """Build each experiment's model from the study, in order to predict from its `posterior`.

        Raises an `InputError` if the posterior's parameters or experiments are not the study's.
        """
        names = posterior.parameters
        own, recoded = dict.fromkeys(study.experiments, posterior), {}
        if isinstance(posterior, CombinedPosterior):
            own = posterior.experiments
            recoded = {name: row for name, row in posterior.comparison.items() if row.recoding}
        published = {name for each in own.values() for name in each.parameters}
        if not (published <= study.shared.keys() if recoded else list(study.shared) == names):
            raise study.error("parameters", f"the result has {', '.join(names)}")
        if list(own) != list(study.experiments):
            raise study.error("experiments", f"the result has {', '.join(own)}")
        self.curves = {
            name: ExperimentModel(spec, names, own[name], recoded.get(name))
            for name, spec in study.experiments.items()
        }
        # What a model lacks of its linear predictor is each experiment's own.
        kinds = {
            (study.curve_of(name), each.family.name, each.baseline and name)
            for name, each in own.items()
        }
        self.is_one_curve = len(kinds) == 1 and not recoded
        self.covariates = [
            covariate
            for name, spec in study.experiments.items()
            for covariate in plausible_covariates(spec, own[name])
        ]

    @classmethod
    def from_settings(cls, posterior: Posterior) -> "Predictor":
        """Build a predictor from the study that a result records, if its models are formulas."""
        advice = "open the result with datafree.load(folder, study)"
        try:
            study = study_from(posterior.provenance.settings, "its settings")
            if all(spec.model.formulas for spec in study.experiments.values()):
                return cls(study, posterior)
        except InputError as error:
            advice += f" ({error})"
        raise InputError(f"predict: the model is not stored in the result; {advice}")

    def of(self, experiment: str | None, new: bool = False) -> "ExperimentModel":
        """The model to predict with: the named experiment's, or the first if the choice is moot.

        `experiment` may be None if all experiments have one curve in common. For a `new`
        measurement, which has its own experiment's noise, it may be None only if there is just one.
        """
        if experiment is None and (len(self.curves) == 1 if new else self.is_one_curve):
            return next(iter(self.curves.values()))
        if experiment not in self.curves:
            raise InputError(f"predict: give `experiment` as one of {', '.join(self.curves)}")
        return self.curves[experiment]


def _typical_inputs(posterior: Posterior) -> Floats:
    """Rows of inputs (points, inputs) at which the experiment may have measured."""
    if posterior.data_sets:
        return posterior.data_sets.x[0]
    transects = [band.places(posterior.inputs) for band in posterior.bands]
    return np.vstack(transects or [np.ones(len(posterior.inputs))])


def _indicators(name: str, categories: list[str], given: Any) -> dict[str, Floats]:
    """Convert the category names given for a categorical input into its 0/1 dummy variables.

    The number 2 or 2.0 names the category "2". An unknown category raises an `InputError`.
    """
    values = np.asarray(given, object)
    texts = [
        f"{each:.15g}" if isinstance(each, float) and str(each) not in categories else str(each)
        for each in values.flat
    ]
    if unknown := set(texts).difference(categories):
        raise InputError(f"predict: {name} is one of {', '.join(categories)}, not {min(unknown)!r}")
    named = np.reshape(texts, values.shape)
    return {variable_name(name, each): np.where(named == each, 1.0, 0.0) for each in categories}


class ExperimentModel:
    """One experiment's model, which turns a result's samples into predictions at any inputs.

    It is never the surrogate, so that it holds beyond the experiment's range.
    """

    def __init__(
        self,
        spec: ExperimentSpec,
        names: list[str],
        own: Posterior,
        row: ExperimentComparison | None = None,
    ) -> None:
        """Build one experiment's model for predicting, and find its parameters in the samples.

        Args:
            spec: The experiment as the user described it.
            names: The parameters in the samples' columns.
            own: The experiment's own posterior.
            row: Its comparison with the combination, if its levels were recoded there, so that
                the samples lack them.
        """
        self.recoding: tuple[list[int], Floats] | None = None
        if row and row.recoding:
            self.recoding = [names.index(name) for name in row.fitted], row.recoding.matrix
            names = own.parameters
        whole = spec.released([name for name in spec.parameters if name in names])
        self.columns = [names.index(name) for name in whole.fitted]
        self.spec, self.inputs, self.noise = spec, own.inputs, own.noise_draws
        self.categories = {
            name: list(entry.categories) for name, entry in spec.inputs.items() if entry.categories
        }
        self.family, self.baseline = own.family, own.baseline
        self.absolute_risk = own.absolute_risk
        self.own_columns = [names.index(name) for name in own.parameters if own.baseline]
        self.transform, self.parameters = whole.transform, list(whole.fitted)
        # As it was fitted, and so already compiled.
        self.gives_logarithm = FORMS[spec.noise_form].for_bars(False).in_logarithm
        self.model = build_model(whole, self.inputs, _typical_inputs(own), self.gives_logarithm)

    def _category_variables(self, name: str, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        """Turn what the user gave `predict` for one categorical input into its dummy variables.

        The user gives either category names, or the dummy variables themselves, of which one may be
        left out. Those may be proportions that add up to 1.
        """
        categories = self.categories[name]
        variables = [variable_name(name, each) for each in categories]
        own = {each: np.asarray(given[each], float) for each in variables if each in given}
        if name in given and not own:
            return _indicators(name, categories, given[name])
        missing = [each for each in variables if each not in own]
        if name in given or len(missing) > 1:
            raise InputError(
                f"predict: give either {name}, as one of {', '.join(categories)},"
                f" or all but one of {', '.join(variables)}"
            )
        if missing:
            own[missing[0]] = np.asarray(1 - sum(own.values()))
        proportions = np.array(np.broadcast_arrays(*own.values()))
        if (proportions < -1e-9).any() or (abs(proportions.sum(axis=0) - 1) > 1e-9).any():
            cause = "must add up to 1, with none negative"
            raise InputError(f"predict: {', '.join(variables)} {cause}")
        return own

    def used_columns(self, table: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        """The columns of a user's table that the model reads.

        A column of categories' names is preferred to their 0/1 variables.
        """
        names = {
            variable_name(name, each): name
            for name, categories in self.categories.items()
            for each in categories
            if name in table
        }
        wanted = [names.get(variable, variable) for variable in self.inputs]
        return {name: table[name] for name in wanted if name in table}

    def points(self, stated: Mapping[str, ArrayLike]) -> Floats:
        """Check the user's inputs, and broadcast them into rows (points, inputs) for the model.

        Each input is a number, a category's name or a list.
        """
        given = {name: value for name, value in stated.items() if name not in self.categories}
        for name in self.categories:
            try:
                given |= self._category_variables(name, stated)
            except InputError:
                raise
            except (TypeError, ValueError):
                cause = "a number, or equally many"
                raise InputError(f"predict: give each variable of {name} {cause}") from None
        if set(given) != set(self.inputs):
            names = self.used_columns(dict.fromkeys([*self.inputs, *self.categories], 0))
            raise InputError(
                f"predict: the model's inputs are {', '.join(names)},"
                f" but was given {', '.join(stated) or 'none'}"
            )
        try:
            columns = np.broadcast_arrays(*(np.asarray(given[name], float) for name in self.inputs))
        except (TypeError, ValueError):
            raise InputError("predict: give each input a number, or equally many") from None
        x = np.column_stack([column.ravel() for column in columns])
        if not np.isfinite(x).all():
            raise InputError("predict: an input is missing or infinite")
        return x

    def index_columns(self, x: Floats, stated: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        """The columns of inputs that label each row of the table of predictions at `x`.

        A categorical input is shown by its categories' names if the user `stated` it so, and
        otherwise by its dummy variables.
        """
        columns = dict(zip(self.inputs, x.T, strict=True))
        for name in self.categories.keys() & stated.keys():
            own = [columns[variable_name(name, each)] for each in self.categories[name]]
            columns[name] = np.array(self.categories[name])[np.argmax(own, axis=0)]
        return self.used_columns(columns)

    def _check_baseline(self) -> None:
        """Refuse to predict from a regression whose unprinted intercept cannot be recovered.

        Such a fit predicts relative to the average subject, so this raises an `InputError` if
        nothing says what values some covariate typically takes.
        """
        for name, entry in self.spec.inputs.items():
            if self.baseline and not (entry.is_located or entry.mean or entry.median):
                raise InputError(
                    f"predict: a fit without a printed intercept predicts from its mean subject,"
                    f" but nothing is known of {name}; give its mean and sd, or its levels, under"
                    " `inputs`. `derive` gives ratios without them"
                )

    def _check_noise(self) -> None:
        """Raise an `InputError` that says why, if the noise of a new measurement is not known."""
        spec = self.spec
        is_listed = isinstance(spec.weights, list) or FORMS[spec.noise_form].weighs_by_bars
        causes = {
            "the points' own errors are lost": spec.has_lost_weights,
            "only the old points have weights; give `weights` as a formula": is_listed,
            "a weighted count has no distribution": spec.weights and self.family.has_link,
            "it depends on the covariates of `adjusted_for`": spec.unprinted_covariates,
            "this result does not hold it; run the study again": not self.noise,
        }
        if cause := next((text for text, holds in causes.items() if holds), None):
            raise InputError(f"predict: new: a new measurement's noise is not known: {cause}")

    def _new_measurements(self, request: NewPrediction, f: Floats) -> Floats:
        """Simulate new measurements (points, measurements) at some inputs, with their noise.

        `f` (points, samples) is the linear predictor for the result's first samples, in their
        order.
        """
        assert self.noise
        noise, x = Noise(self.gives_logarithm, self.noise.level), request.x
        rows = np.arange(MEASUREMENTS) % min(f.shape[1], len(self.noise.nuisance))
        f = f[:, rows]
        widths = noise.widths(f, self.noise.shares.take(rows, mode="wrap"))
        if self.spec.weights:
            weights = FormulaWeights(weights_model(self.spec, self.inputs))
            widths /= weights.sqrt_weights(x, noise.observable(np.median(f, axis=1)))[:, None]
        nuisance = self.noise.nuisance[rows] + np.log(widths)
        try:
            f = self.family.new_predictors(request, f, stream(0, "new group"))
            return noise.observable(self.family.new_outcomes(f, nuisance, stream(0, "new")))
        except ValueError as error:
            raise InputError(f"predict: new: {error}") from None

    def _used(self, samples: Floats) -> tuple[Floats, Floats]:
        """The samples (n, p) that are predicted from, and their coordinates (p, n) in the model."""
        self._check_baseline()
        used = samples[: SAMPLES_IF_COSTLY if self.model.is_costly else None]
        if self.recoding:
            columns, matrix = self.recoding
            used = used[:, columns] @ matrix.T
        return used, self.transform.coordinates(used[:, self.columns]).T.copy()

    def _predictors(
        self, x: Floats, samples: Floats, baseline: Baseline | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rows of `x` in batches, each with its linear predictor (points, samples)."""
        used, theta = self._used(samples)
        constant = baseline.given(used[:, self.own_columns]) if baseline else 0.0
        rows = 1 if self.model.is_costly else BATCH
        with progress_bar(len(x), "predicting") as bar:
            for start in range(0, len(x), rows):
                batch = x[start : start + rows]
                yield batch, self.model.values(batch, theta) + constant
                bar.update(len(batch))

    def quantiles(
        self, x: Floats, samples: Floats, levels: Sequence[float], new: bool = False
    ) -> Floats:
        """The posterior quantiles (points, levels) of the prediction at each row of `x`.

        A row is NaN if the model is NaN for any sample there: the rest would be a biased lot.

        Args:
            x: The inputs (points, inputs).
            samples: The result's joint samples (n, p), in random order.
            levels: The quantiles' levels.
            new: Whether to predict one new measurement, with its noise, and not the mean.
        """
        _check_levels("predict", levels)
        if new:
            theta = self._used(samples)[1]
            request = NewPrediction(self.spec, self.model, self.parameters, self.inputs, x, theta)
            try:
                if (exact := self.family.new_quantiles(request, levels)) is not None:
                    return exact
            except ValueError as error:
                raise InputError(f"predict: {error}") from None
            self._check_noise()
        parts = [np.empty((0, len(levels)))]
        for batch, f in self._predictors(x, samples, self.baseline):
            if new:
                with np.errstate(all="ignore"):
                    y = self._new_measurements(request._replace(x=batch), f)
            else:
                y = np.exp(f) if self.gives_logarithm else self.family.mean(f)
            method: Any = "inverted_cdf" if new else "linear"  # Counts stay whole.
            parts.append(np.quantile(y, levels, axis=1, method=method).T)
        return np.vstack(parts)

    def risk_quantiles(self, x: Floats, samples: Floats, levels: Sequence[float]) -> Floats:
        """The quantiles (points, levels) of the risk by the time of the baseline survival."""
        assert self.absolute_risk
        batches = self._predictors(x, samples, self.absolute_risk.log_cumulative_hazard)
        parts = [np.quantile(f, levels, axis=1).T for _, f in batches]
        return self.absolute_risk.at(np.vstack([np.empty((0, len(levels))), *parts]))
