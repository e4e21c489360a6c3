"""The kind of fit for a least-squares curve, which takes any study that no other kind suits."""

from collections.abc import Callable
from dataclasses import replace

from datafree.experiment.family import Family
from datafree.experiment.nominal import NominalFit
from datafree.fits.curve.pilot import predictive_pilot
from datafree.fits.kind import TypicalScales
from datafree.fits.published_fit import PublishedFit
from datafree.fits.regression.exclusive_inputs import possible_dummies
from datafree.fits.regression.kind import keys_that_need_data_sets
from datafree.inference.data_posterior import DataPosterior, with_best_map
from datafree.inference.problem import Problem
from datafree.inference.sampler import PreparedSampler
from datafree.study.schema import ExperimentSpec
from datafree.support.randomness import stream

# A fit is run as a regression if the chance that some 0/1 inputs exclude each other exceeds this.
LIKELY_DUMMIES = 0.25


class CurveFit(PublishedFit):
    """A curve's fit, whose designs come from `CurveDesignPrior` and are solved by SMC."""

    uses_design_smc = True

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Accept any study, since a curve is the kind of fit for all that no other kind takes."""
        return True

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the curve's sampler by a pilot run, and choose how data posteriors are drawn.

        The pilot makes data sets only where the summaries are of a posterior. Otherwise they are
        of a least-squares fit, and the data posterior takes Jeffreys's prior.
        """
        sampler, sets = predictive_pilot(self, nominal, data_posterior, typical)
        data_posterior = sampler.calculator.data_posterior
        if sets:
            one = sets[len(sets) // 2]
            data_posterior = replace(data_posterior, start=one.start)
            data_posterior = with_best_map(data_posterior, one.data, stream(0, "map"))
        else:
            # A least-squares fit presumes no prior, so we take the one whose bands are calibrated.
            data_posterior = replace(data_posterior, unbent=True, flat_in_predictions=True)
        return PreparedSampler(sampler, data_posterior, [])

    def advice_of_kind(self) -> str | None:
        """Name the inputs' correlations, where several were observed and have a mean and an sd."""
        observed = sum(bool(each.moments) for each in self.input_space.inputs)
        if observed > 1 and not keys_that_need_data_sets(self.study):
            return (
                "the inputs' correlations (`input_correlations`), or else each term's crude"
                " estimate (`crude`), or the inputs of another cohort (`similar_subjects`)"
            )
        return None

    def as_another_kind(self, prepare: Callable[[ExperimentSpec], Problem]) -> Problem | None:
        """Prepare the study as a regression, if some of its 0/1 inputs probably exclude each other.

        Such inputs are the dummies of one factor, which a curve's design prior cannot draw. Returns
        None if the study should stay a curve.
        """
        study = self.study
        # A parameter that is held may have been borrowed, which a regression cannot do.
        is_suited = study.model.expression and len(study.fitted) == len(study.parameters)
        if not (self.is_best_fit and is_suited and possible_dummies(self.input_space)):
            return None
        if keys_that_need_data_sets(study):
            return None
        from datafree.fits.regression.sampler import MixtureSampler

        # Saying that the model lacks no intercept changes nothing but the kind of fit.
        problem = prepare(study.model_copy(update={"intercept": "none"}))
        sampler = problem.sampler
        has_dummies = (
            isinstance(sampler, MixtureSampler) and sampler.chance_of_dummies > LIKELY_DUMMIES
        )
        return problem if has_dummies else None
