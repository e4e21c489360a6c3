"""The kind of fit for a curve that is run by the DFI paper's own algorithm."""

from datafree.experiment.family import Family
from datafree.experiment.nominal import NominalFit
from datafree.fits.curve.kind import CurveFit
from datafree.fits.curve.pilot import predictive_pilot
from datafree.fits.kind import TypicalScales
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.sampler import PreparedSampler, ReproducedSummaries
from datafree.study.schema import ExperimentSpec
from datafree.support.randomness import stream

# So many data sets of the default method show where the pool will lie.
TRIAL_DESIGNS = 16


class PaperFit(CurveFit):
    """A curve whose data sets are sampled by the paper's single-site Metropolis chain."""

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study asks for the DFI paper's own algorithm, by `method: paper`."""
        return study.method == "paper"

    def check_summaries(self) -> None:
        """Raise an `InputError` for anything in the study that the DFI paper's chain cannot use.

        That is a statistic such as R², a discrete input, weights, or a burn-in that leaves no
        steps.
        """
        study, inputs = self.study, self.input_space.inputs
        if study.paper.burn_in is not None and study.paper.burn_in > study.length - 4:
            raise study.error("paper.burn_in", "leaves no steps to keep")
        unused = [f"the {row.name} of {row.subject}" for row in self.summaries.statistics]
        unused += [f"the levels of {each.name}" for each in inputs if each.levels.size]
        unused += ["weights"] if study.weights or study.has_lost_weights else []
        if unused:
            raise study.error(
                "method", f"the paper's chain cannot use {unused[0]}; leave `method` out"
            )

    @property
    def is_best_fit(self) -> bool:
        """Whether the summaries count as a best fit's, with no prior on the parameters.

        They never do here, since the DFI paper's algorithm presumes a flat prior.
        """
        return False

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the DFI paper's sampler of data sets, from a pilot run of the default method.

        The chain cannot tell that summaries conflict, so the pilot's data sets decide that.
        """
        from datafree.fits.paper.sampler import paper_allowance
        from datafree.fits.paper.setup import paper_sampler

        pilot, rng = predictive_pilot(self, nominal, data_posterior, typical), stream(0, "map")
        sets = pilot.sets or pilot.sampler.sample(TRIAL_DESIGNS, TRIAL_DESIGNS, 1, rng).sets
        allowance = paper_allowance(self.study.paper.delta)
        conflicts = self.summaries.conflicts(
            *ReproducedSummaries.of(sets), typical.errors, allowance
        )
        paper = paper_sampler(self, nominal, pilot._replace(sets=sets))
        return PreparedSampler(
            paper, paper.strata[0].data_posterior, [], sets if conflicts.any() else []
        )
