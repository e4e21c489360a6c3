"""What `datafree.infer` and `datafree.load` return. Each library is imported when it is needed."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from datafree.plotting.style_context import drawing
from datafree.posterior.combined import posterior_from
from datafree.posterior.parts import VerdictName
from datafree.posterior.single import Posterior
from datafree.results import words
from datafree.results.stored import POSTERIOR, REPORT, STUDY_RESULTS, write_posterior
from datafree.runs.folder import OutputFolder
from datafree.support.arrays import Floats
from datafree.support.files import user_path, writable_cache, write_text
from datafree.support.global_state import preserve_global_state
from datafree.support.process import HandOver

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from datafree.results.prediction import Predictor

# An object of `posterior.json`, as a plain dict. docs/reference/results.md lists the keys of each.
JsonObject = dict[str, Any]


class Figures(dict[str, "Figure"]):
    """Matplotlib figures by name. A notebook shows them all."""

    @drawing()
    def _repr_html_(self) -> str:
        from datafree.results.page import embedded

        return "".join(f'<p><img src="{embedded(figure)}"></p>' for figure in self.values())


@preserve_global_state()
def _for_arviz(**groups: dict[str, Floats]) -> Any:
    """Build ArviZ's container from groups of draws, each by name as (chains, draws)."""
    if not find_spec("arviz"):
        raise ModuleNotFoundError("to_arviz() needs ArviZ: pip install arviz", name="arviz")
    with writable_cache(), warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz  # Version 0.23 warns of the next.

    filled: dict[str, Any] = {name: draws for name, draws in groups.items() if draws}
    is_before_1 = arviz.__version__.startswith("0.")
    return arviz.from_dict(**filled) if is_before_1 else arviz.from_dict(filled)


@drawing()
def get_ready_to_report() -> None:
    """Load the libraries, templates and fonts of a report ahead, so that it is drawn sooner.

    A second process calls this while the chains run.
    """
    from datafree.plotting import style
    from datafree.results import page, report

    for name in ("page.html", "study.html"):
        page.templates(Path(report.__file__).parent).get_template(name)
    figure, axes = style.new_figure()
    axes.set_yscale("log")
    page.embedded(figure)


@drawing()
def _report(posterior: Posterior, samples: Floats | None) -> str:
    """The HTML of a result's report, drawn in the package's style."""
    from datafree.results.report import report_page

    return report_page(posterior, samples)


class Result:
    """A study's verdict and posterior. Every key of `posterior.json` is an attribute.

    Lists follow the order of `parameters`. Only a `consistent` result has a `mean`, an `sd` and
    the rest of a posterior, or can be sampled, plotted or used to predict.
    """

    posterior: JsonObject
    verdict: VerdictName
    reasons: list[str]
    unusual: bool
    notes: list[str]
    parameters: list[str]
    summaries: list[JsonObject]
    diagnostics: JsonObject
    provenance: JsonObject
    mean: list[float]
    sd: list[float | None]  # None where the posterior has no finite sd
    covariance: list[list[float | None]]
    correlation: list[list[float]]
    quantiles: dict[str, list[float]]  # by level, such as "0.05"
    normal_form: dict[str, list[Any]]
    fit_correlation: dict[str, list[list[float]]]
    fit_covariance: list[list[float]]
    noise: JsonObject
    contrasts: list[JsonObject]

    def __init__(
        self,
        posterior: Posterior,
        samples: Floats | None,
        traces: Mapping[str, Floats],
        predictor: "Predictor | None" = None,
    ) -> None:
        self.posterior = posterior.as_json()
        self._samples = samples
        self._traces = traces
        self._predictor = predictor

    @property
    def _typed(self) -> Posterior:
        """The `posterior` dict as a validated `Posterior`.

        The dict is the user's to change, as by adding a note, so it is read each time.
        """
        return posterior_from(self.posterior)

    def _joint_samples(self) -> Floats:
        """The samples (n, p). Raises a ValueError that gives the verdict if there are none."""
        if self._samples is None:
            raise ValueError(f"there are no samples.\n{self}")
        return self._samples

    @property
    @preserve_global_state()
    def samples(self) -> "pd.DataFrame":
        """The joint posterior samples, with a column for each parameter.

        Raises a ValueError unless the verdict is `consistent`.
        """
        import pandas as pd

        return pd.DataFrame(self._joint_samples(), columns=self.parameters, copy=True)

    @preserve_global_state()
    def predict(
        self,
        table: "Mapping[str, ArrayLike] | pd.DataFrame | None" = None,
        /,
        *,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        experiment: str | None = None,
        new: bool = False,
        **inputs: ArrayLike,
    ) -> "pd.DataFrame":
        """The model's quantiles over the joint samples; with `new`, those of one new measurement.

        Give each input a number, a category's name or a list, by its name or as a column of
        `table`. The answer is on the outcome's scale, such as a probability. It is indexed by the
        inputs, and has a column for each quantile. Where a study's experiments have different
        models or baselines, `experiment` names the one to use.

        A mixed model predicts for the typical group, and with `new` for a new one. A Cox fit with a
        baseline survival has further columns, such as `risk 0.05`, for the risk by that time.
        A regression warns of a covariate that lies far outside the subjects of its study.
        """
        import pandas as pd

        from datafree.results.far_inputs import far_input_warnings
        from datafree.results.prediction import Predictor
        from datafree.study.bare_estimates import NO_INPUT

        samples = self._joint_samples()
        self._predictor = self._predictor or Predictor.from_settings(self._typed)
        predictor = self._predictor.of(experiment, new)
        given = predictor.used_columns({} if table is None else dict(table)) | inputs
        if predictor.inputs == [NO_INPUT]:
            given = {NO_INPUT: 0} | inputs
        x = predictor.points(given)
        columns = dict(zip(predictor.inputs, x.T, strict=True))
        for warning in far_input_warnings(columns, self._predictor.covariates):
            warnings.warn(warning, stacklevel=3)  # The decorator is one level.
        rows = pd.DataFrame(predictor.index_columns(x, given))
        index = rows.set_index(list(rows)).index
        found = pd.DataFrame(predictor.quantiles(x, samples, quantiles, new), index, [*quantiles])
        if predictor.absolute_risk:
            risks = predictor.risk_quantiles(x, samples, quantiles)
            found[[f"risk {level:g}" for level in quantiles]] = risks
        return found

    @preserve_global_state()
    def derive(
        self, formulas: str | Mapping[str, str], *, quantiles: Sequence[float] = (0.05, 0.5, 0.95)
    ) -> "pd.DataFrame":
        """The quantiles of a formula in the parameters, or of each in a dict, a row for each."""
        import pandas as pd

        from datafree.results.prediction import derived_quantiles

        named = formulas if isinstance(formulas, Mapping) else {formulas: formulas}
        samples = self._joint_samples()
        rows = [
            derived_quantiles(formula, self.parameters, samples, quantiles)
            for formula in named.values()
        ]
        return pd.DataFrame(rows, list(named), list(quantiles))

    @drawing()
    def plot(self) -> Figures:
        """The report's figures: `corner`, `prediction`, `correlations` and others that apply."""
        from datafree.results.report import draw_figures

        return Figures(draw_figures(self._typed, self._joint_samples()))

    @preserve_global_state()
    def write(self, folder: Path, hand_over: HandOver | None = None) -> None:
        """Write the result files and the report to a folder that this run already owns.

        With `hand_over`, another process may draw the report meanwhile. Users call `save`.
        """
        draw = partial(_report, self._typed, self._samples)
        report = hand_over(draw) if hand_over else draw
        write_posterior(folder / POSTERIOR, self._typed, self._samples, self._traces)
        write_text(folder / REPORT, report())

    @preserve_global_state()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `datafree run` writes. It replaces earlier results, and nothing else."""
        with OutputFolder(user_path(folder), "run", STUDY_RESULTS).local_run() as owned:
            self.write(owned)

    def to_arviz(self) -> Any:
        """Export the chains' draws to ArviZ in their order, so that its diagnostics equal ours.

        Any other quantity in `diagnostics["mixing"]` is under `sample_stats`. ArviZ 1 gives a
        `DataTree`, and ArviZ 0.23 an `InferenceData`.
        """
        samples = self._joint_samples()
        traces = dict(self._traces)
        # The chains' draws are those of the linear pool.
        is_linear = self._typed.provenance.settings.get("pooling") == "linear"
        if is_linear and traces.keys() >= set(self.parameters):
            draws = {name: traces.pop(name) for name in self.parameters}
            return _for_arviz(posterior=draws, sample_stats=traces)
        warnings.warn(
            "this result's samples are not in the order of its chains, so ArviZ's R-hat and"
            " effective size of them mean nothing; see its `diagnostics`",
            stacklevel=2,
        )
        return _for_arviz(posterior=dict(zip(self.parameters, samples.T[:, None], strict=True)))

    if not TYPE_CHECKING:  # An editor should flag a misspelt attribute.

        def __getattr__(self, key: str) -> Any:
            """Give each key of `posterior.json` as an attribute, such as `result.mean`."""
            posterior = vars(self).get("posterior", {})
            if key in posterior:
                return posterior[key]
            verdict = posterior.get("verdict")
            raise AttributeError(f"this result, which is {verdict}, has no {key!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.posterior]

    def __getitem__(self, key: str) -> Any:
        return self.posterior[key]

    def __getstate__(self) -> dict[str, object]:
        """The state to pickle, without the cached model, which may hold a user's own function."""
        return vars(self) | {"_predictor": None}  # A user's function may not pickle.

    @preserve_global_state()
    def __repr__(self) -> str:
        return words.describe(self._typed)

    @preserve_global_state()
    def _repr_html_(self) -> str:
        """The result's summary as HTML, which a notebook displays."""
        from datafree.results.page import render

        return render(Path(__file__).with_name("result.html"), result=self._typed, words=words)
