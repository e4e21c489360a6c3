"""What a worker does with a job, whose file lies in its folder: check it, run it, or predict."""

import os
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import lxml.html
import numpy as np
from markupsafe import Markup

from datafree.api import load
from datafree.dose_response import api as dose_response
from datafree.dose_response import words as meta_words
from datafree.dose_response.table import read_dose_table
from datafree.page.forms import CURVE, REGRESSION, SURVIVAL, Form
from datafree.page.jobs import RESULTS, Answer, Job, Progress, Trial
from datafree.page.rows import Field
from datafree.page.workers import Tell
from datafree.posterior.parts import MEDIAN_AND_95
from datafree.posterior.single import Posterior
from datafree.preparation.gather import gather
from datafree.results import words
from datafree.results.page import render
from datafree.results.result import get_ready_to_report
from datafree.results.stored import POSTERIOR, REPORT, read_posterior
from datafree.run_task import run_task
from datafree.runs.task import Step
from datafree.study.experiments import LONE, Study, study_from
from datafree.study.printed import Printed
from datafree.study.schema import ExperimentSpec
from datafree.study.self_contained import check_self_contained
from datafree.study.yaml_files import parse_yaml
from datafree.support import files
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.formatting import listed, with_interval
from datafree.support.process import available_cores

HERE = Path(__file__).parent
PRELOADED = ("pandas", "xlsxwriter", "datafree.results.prediction", "datafree.models.formula")
STAGES = {"request_study": "Starting", "prepare": "Checking the fit", "chain": "Sampling"}
DRAWING = "Drawing the figures"
MARGIN = 0.01  # A band stops just short of its range's ends.
META_ANALYSIS = Path("meta_analysis.pickle")


def _example(form: Form) -> Job:
    """The job of a form's worked example."""
    job = form.lay_out(form.example()).job
    assert job
    return job


def get_ready() -> None:
    """Load the libraries, schemas and fonts that a run needs, but nothing that must be compiled."""
    for module in PRELOADED:
        import_module(module)
    get_ready_to_report()
    for form in (REGRESSION, SURVIVAL, CURVE):
        check_run(bool, _example(form))


def compile_kernels(tell: Tell) -> None:
    """Run the curve's example at low priority, so that the user's first curve finds its kernels.

    The other kinds of fit have little to compile but their own formulas.
    """
    os.nice(19)
    run_task(_study(_example(CURVE))).compute(None)


def _figures(*names: str) -> list[Markup]:
    """Those of the named figures that the job's report has, with their captions."""
    report = lxml.html.fromstring(Path(RESULTS, REPORT).read_text(encoding="utf-8"))
    found = (
        each
        for name in names
        for each in report.xpath("//figure[starts-with(img/@alt, $n)]", n=name)
    )
    return [Markup(lxml.html.tostring(figure, encoding="unicode")) for figure in found]


def _number(text: str, place: object) -> float:
    try:
        return Printed.parse(text).value
    except ValueError as error:
        raise InputError.at("", str(place), error) from None


def _with_interval(quantiles: Any, as_ratio: bool = False) -> str:
    """A row of quantiles as the median with its 95% interval."""
    if quantiles.isna().any():
        raise InputError("It has no value for some of the samples.")
    value, low, high = (np.log(quantiles) if as_ratio else quantiles)[[*MEDIAN_AND_95]]
    return f"{with_interval(value, low, high, as_ratio)}, as the median with its 95% interval."


def _if_beyond(name: str, value: Any, drawn: Floats) -> str:
    """A caution, if an input's `value` lies beyond those for which its band was `drawn`."""
    low, high = drawn.min(), drawn.max()
    margin = MARGIN * (high - low)
    if isinstance(value, str) or low - margin <= value <= high + margin:
        return ""
    return f" That {name} lies beyond the {low:.3g} to {high:.3g} of the band."


def _study(job: Job) -> Study:
    content = parse_yaml(job.text, job.file)
    check_self_contained(content, job.file)
    return study_from(content, job.file)


def check_run(tell: Tell, job: Job) -> str:
    """Check a study as far as that is quick, and return advice on what it lacks."""
    wanted = gather(_study(job).experiments[LONE]).advice_before_sampling()
    return f"It would help most to know {wanted}." if wanted else ""


def _trials(spec: ExperimentSpec, result: Posterior) -> tuple[Trial, ...]:
    """The fields for a prediction at a study's inputs, and for a formula in its parameters."""
    inputs = []
    for name, entry in spec.inputs.items():
        levels = entry.categories or (["0", "1"] if entry.levels == [0, 1] else [])
        options = tuple((each, each) for each in levels)
        inputs.append(Field(("predict", name), name, "list" if options else "line", options))
    difference = " - ".join(result.coefficients[:-3:-1]) or result.parameters[-1]
    example = f"exp({difference})" if result.ratio else difference
    contrast = Field(("derive",), "Contrast", example=example)
    names = listed([f"`{name}`" for name in result.parameters])
    whose = ", among subjects like the study's" if result.coefficients else ""
    return (
        Trial(f"Fill in every input for a prediction{whose}.", "predict", tuple(inputs)),
        Trial(f"Or type any formula in {names}.", "derive", (contrast,)),
    )


def run(tell: Tell, job: Job) -> Answer:
    """Run a study as `datafree run` does."""
    task, done = run_task(study := _study(job), available_cores()), count(1)
    total = sum(1 + step.replicates for step in task.steps)

    def tell_step(step: Step) -> None:
        tell(Progress(STAGES.get(step.name, "Pooling"), next(done) / total))

    task.on_progress = tell_step
    task.compute(None)
    result = task.outcome.posterior
    answer = Answer(render(HERE / "answer.html", result=result, words=words, figures=[]))
    tell(Progress(DRAWING, next(done) / total, answer))
    task.save(Path(RESULTS))
    if not result.is_consistent:
        return answer
    figures = _figures(
        *["survival"] if result.survival else ["dose response", "prediction", "bands"]
    )
    html = render(
        HERE / "answer.html", result=result, words=words, figures=figures or _figures("forest")
    )
    return Answer(html, _trials(study.experiments[LONE], result))


def predict(tell: Tell, given: dict[Field, str]) -> str:
    """Say what a study's model predicts at the `given` inputs."""
    inputs = {f.label: text if f.options else _number(text, f.label) for f, text in given.items()}
    found = load(RESULTS).predict(inputs, quantiles=MEDIAN_AND_95).iloc[0]
    result = read_posterior(Path(RESULTS, POSTERIOR))
    cautions = (_if_beyond(band.input, inputs[band.input], band.x) for band in result.bands)
    return f"Predicted {result.outcome}: {_with_interval(found)}{''.join(cautions)}"


def derive(tell: Tell, given: dict[Field, str]) -> str:
    """Say what the one `given` formula in a study's parameters comes to."""
    found = load(RESULTS).derive(*given.values(), quantiles=MEDIAN_AND_95).iloc[0]
    return f"It is {_with_interval(found)}"


def check_meta(tell: Tell, job: Job) -> str:
    """Read a dose-response table, and say how many of its studies can be used."""
    table = read_dose_table(Path(job.file), job.options.get("--coverage"))
    notes = [f"Study {each.id}: {note}." for each in table.listed for note in each.notes]
    read = f"{len(table.studies)} of the table's {len(table.listed)} studies can be used."
    return " ".join([read, *notes[: meta_words.MOST_FLAGS_SHOWN]])


def meta(tell: Tell, job: Job) -> Answer:
    """Pool a dose-response table as `datafree meta` does."""
    tell(Progress("Pooling the studies", 0.2))
    per = _number(job.options["--per"], "--per") if "--per" in job.options else None
    found = dose_response.meta(job.file, job.options.get("--coverage"), per=per)
    tell(Progress(DRAWING, 0.6))
    found.save(RESULTS)
    files.save(META_ANALYSIS, found)
    figures = _figures("curve", "forest")
    html = render(HERE / "meta_answer.html", result=found.result, words=meta_words, figures=figures)
    if not (curve := found.result.curve):
        return Answer(html)
    against = Field(("against",), "Against the dose", default=f"{curve.doses[0]:g}")
    about = "Fill in a dose for its ratio on the pooled curve."
    return Answer(html, (Trial(about, "predict_ratio", (Field(("dose",), "Dose"), against)),))


def predict_ratio(tell: Tell, given: dict[Field, str]) -> str:
    """Say what ratio a pooled curve has at one `given` dose, against another."""
    doses = [_number(text, field.label) for field, text in given.items()]
    pooled = files.load(META_ANALYSIS)
    ratio = _with_interval(pooled.predict(*doses).iloc[0], as_ratio=True)
    cautions = {_if_beyond("dose", dose, pooled.result.curve.doses) for dose in doses}
    return f"The ratio is {ratio}{''.join(cautions)}"
