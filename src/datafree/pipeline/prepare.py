"""Assemble a study's `Problem`, one stratum for each number of points."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.errors import InputError, SimulationError
from datafree.models.build import build_model, needs_surrogate
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.preparation.adequacy import misfit_notes
from datafree.preparation.box import FittedSurrogate, fit_surrogate, prior_box
from datafree.preparation.evidence import Evidence, gather
from datafree.preparation.leeway import presumed_ranges, widened, with_input_rounding
from datafree.preparation.nominal import Nominal, Scales, locate, scales, trial_inputs
from datafree.preparation.strata import Conflict, StratumBuilder
from datafree.samplers.data_sets import SamplingError
from datafree.samplers.layout import Layout
from datafree.samplers.problem import Problem, Refusal, Stratum
from datafree.study.counts import MOST_POINTS
from datafree.study.measurements import Bar
from datafree.study.schema import Study


class Checked(NamedTuple):
    evidence: Evidence
    model: Model
    slow: bool
    nominal: Nominal
    scales: Scales  # at the smallest count, where the posterior is widest


def check_study(study: Study, model: Model | None = None) -> Checked:
    """All that can be found wrong in a second or two. `model` replaces the study's own."""
    evidence = gather(study)
    x = trial_inputs(evidence, 9)
    model = model or build_model(study, evidence.layout.names, x)
    slow = needs_surrogate(study, model, x)
    try:
        nominal = locate(evidence, model, slow)
        evidence = with_input_rounding(evidence, model, nominal)
        return Checked(
            evidence, model, slow, nominal, scales(evidence, model, nominal, min(evidence.counts))
        )
    except SimulationError as error:
        raise study.error("model.cantera", error) from None


def _side_counts(evidence: Evidence) -> list[int]:
    """Half and twice a known count, to show how the answer moves with it."""
    if len(evidence.counts) > 1 or evidence.kind == "imputation" or 0 in evidence.counts:
        return []
    (count,) = evidence.counts
    p, settings = len(evidence.study.fitted), len(evidence.layout.settings)
    if evidence.kind == "repeats":
        return [
            n
            for n in (count // 2, 2 * count)
            if n > 1 and p + 2 < evidence.points(n) <= MOST_POINTS
        ]
    least = p + 3 + len(evidence.surviving.y)
    return [n for n in (count // 2, 2 * count) if least <= n <= 2000 and n % settings == 0]


def _shown(evidence: Evidence) -> Floats:
    def ends(bar: Bar) -> tuple[float, float]:
        y, low, high = bar.y.value, bar.low.value, bar.high.value
        return (y / low, y * high) if bar.form == "factor" else (y - low, y + high)

    x, y = evidence.surviving
    y = np.exp(y) if evidence.study.noise == "lognormal" else y
    table = np.array([[*bar.x, bar.y.value, *ends(bar)] for bar in evidence.bars])
    return np.vstack([table.reshape(-1, x.shape[1] + 3), np.column_stack([x, y, y, y])])


def _only_bars_conflict(evidence: Evidence, refusal: Refusal | None) -> bool:
    """No range of inputs can bring a table's values onto the model."""
    if refusal is None or refusal.conflicts is None:
        return False
    rows = zip(evidence.summaries, refusal.conflicts, strict=True)
    return not any(conflict and row.name == "y" for row, conflict in rows)


def _range_note(layout: Layout, wider: bool) -> str:
    ends = zip(layout.names, layout.low, layout.high, strict=True)
    where = ", ".join(f"{name} from {low:.4g} to {high:.4g}" for name, low, high in ends)
    if wider:
        return f"The bars need data from beyond the table, so the range was presumed to be {where}."
    return f"If the lost data reached far beyond the table ({where}), give a range under `inputs`."


def prepare(
    study: Study, surrogate: FittedSurrogate | None = None, side_counts: bool = True
) -> Problem:
    """`surrogate` is one that is already built, to stand in for the study's model."""

    def compiled(fitted: FittedSurrogate) -> Model:
        inputs = len(fitted.polynomial.low) - len(study.fitted)
        return fitted.polynomial.compiled(inputs, bool(fitted.sign), fitted.sign)

    evidence, model, slow, nominal, typical = check_study(study, surrogate and compiled(surrogate))
    if slow and not surrogate:
        assert isinstance(model, CallbackModel)
        surrogate = fit_surrogate(evidence, model, nominal, typical)
        model = compiled(surrogate)
    box = surrogate.box if surrogate else prior_box(evidence, nominal, typical)
    builder, notes = StratumBuilder(evidence, model, nominal, box), list(evidence.notes)

    counts = list(evidence.counts)
    bend = builder.bend(counts[len(counts) // 2])
    strata, refusal = list[Stratum](), None
    sides = dict.fromkeys(_side_counts(evidence) if side_counts else [], 0.0)
    for count, weight in (evidence.counts | sides).items():
        if not (weight or strata):
            break
        try:
            strata.append(builder.stratum(count, weight, bend))
        except Conflict as conflict:
            refusal = refusal or Refusal(
                "inconsistent", [], conflict.attainable, conflict.conflicts
            )
        except (SamplingError, np.linalg.LinAlgError) as error:
            refusal = refusal or Refusal("unconverged", [str(error)])
    if not strata and _only_bars_conflict(evidence, refusal) and presumed_ranges(evidence):
        with suppress(InputError):  # The model need not hold beyond the table.
            wider = prepare(widened(evidence), None if slow else surrogate, side_counts)
            if not wider.refusal:
                return replace(wider, notes=[*wider.notes, _range_note(wider.layout, True)])
        notes.append(_range_note(evidence.layout, False))
    if strata:
        typical_stratum = min(strata, key=lambda s: abs(s.count - counts[len(counts) // 2]))
        notes += misfit_notes(typical_stratum, evidence.bars, study.noise)
    if evidence.kind == "imputation" and study.pooling_rule == "logarithmic":
        notes.append(
            "The logarithmic pool counts the imputed points as measured, so it is narrower than"
            " the surviving points justify. Multiple imputation is `pooling: linear`."
        )
    total = sum(stratum.weight for stratum in strata)
    if lost := [n for n in counts if strata and n not in {stratum.count for stratum in strata}]:
        notes.append(
            f"No data set of {' or '.join(map(str, lost))} points gave the summaries, so the"
            " answer is over the other counts."
        )
    return Problem(
        list(study.fitted),
        np.array([bool(entry.factor) for entry in study.fitted.values()]),
        study.noise,
        "predictive" if evidence.kind != "summaries" else study.method,
        model,
        evidence.layout,
        nominal.theta,
        evidence.summaries,
        [replace(stratum, weight=stratum.weight / total) for stratum in strata],
        None if strata else refusal,
        box.causes,
        surrogate.summary if surrogate else None,
        notes,
        _shown(evidence),
    )
