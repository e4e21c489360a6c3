"""Whole studies, against the posteriors of the raw data that they were made from."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import curve_fit

import datafree
from datafree.study.yaml_files import read_yaml

HYDROGEN = Path(__file__).parents[2] / "examples" / "several" / "hydrogen"
LINE, DECAY = "a + b * x", "a * exp(-b * x)"
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def line(x, a, b):
    return a + b * x


def decay(x, a, b):
    return a * np.exp(-b * x)


def plain_product(**experiments):
    return {"experiments": experiments, "systematic": "none"}


def assert_on_grid(result, log_density, within=0.02):
    """Both marginals and the correlation, by quadrature over a box around the samples."""
    samples = result.samples[["a", "b"]].to_numpy()
    centres, sds = np.median(samples, axis=0), samples.std(axis=0)
    axes = centres[:, None] + sds[:, None] * np.linspace(-10, 10, 301)
    grid = np.meshgrid(*axes, indexing="ij")
    logs = log_density(*grid)
    mass = np.exp(logs - logs.max())
    for axis, marginal, draws in zip(axes, (mass.sum(1), mass.sum(0)), samples.T, strict=True):
        below = (np.cumsum(marginal) - marginal / 2) / marginal.sum()
        found = np.interp(np.quantile(draws, LEVELS), axis, below)
        assert found == pytest.approx(LEVELS, abs=within)
    exact = np.cov([each.ravel() for each in grid], aweights=mass.ravel())
    correlation = exact[0, 1] / np.sqrt(exact[0, 0] * exact[1, 1])
    assert np.corrcoef(samples.T)[0, 1] == pytest.approx(correlation, abs=0.03)


def as_points(raw, model, name):
    """A study in which all of these points survive, out of three more."""
    np.savetxt(name, np.column_stack([raw.x, raw.y]), "%.8f", ",", header="x,y", comments="")
    return {
        "model": model,
        "inputs": {"x": {"range": [raw.x.min(), raw.x.max()]}},
        "data": {"file": name},
        "points": len(raw.x) + 3,
        "chains": 2,
        "parameters": {"a": {"guess": 1}, "b": {"guess": 1}},
    }


def two_experiments(measure, function):
    first = measure(function, [3, 0.7], np.linspace(0, 2, 7), 0.25)
    second = measure(function, [3, 0.7], np.linspace(1, 4, 12), 0.15)
    return first, second, lambda a, b: first.log_posterior(a, b) + second.log_posterior(a, b)


def test_the_plain_product_of_linear_fits_is_the_raw_datas_posterior(measure):
    first, second, exact = two_experiments(measure, line)
    study = plain_product(first=first.study(LINE, "ab"), second=second.study(LINE, "ab"))
    assert_on_grid(datafree.infer(study), exact)


def test_the_plain_product_of_curved_posteriors_is_exact_given_their_points(measure):
    first, second, exact = two_experiments(measure, decay)
    study = plain_product(
        one=as_points(first, DECAY, "1.csv"), two=as_points(second, DECAY, "2.csv")
    )
    assert_on_grid(datafree.infer(study), exact)


def test_a_wide_prior_leaves_a_curved_fit_as_it_was(measure):
    study = measure(decay, [3, 0.7], np.linspace(0, 3, 8), 0.3).study(DECAY, "ab")
    alone = datafree.infer(study)
    study["parameters"]["b"]["prior"] = {"mean": 0.7, "sd": 100}
    quantiles = datafree.infer(study).samples.quantile(LEVELS).to_numpy()
    below = (alone.samples.to_numpy()[:, None] < quantiles).mean(axis=0)
    assert pytest.approx(np.array([LEVELS, LEVELS]), abs=0.01) == below.T


def test_curved_fits_miss_only_what_their_lost_residuals_held(measure):
    """A curved posterior depends on the residuals' direction, which no summary records."""
    first, second, exact = two_experiments(measure, decay)

    def log_jeffreys(a, b):
        information = 0
        for raw in (first, second):
            slope = np.exp(-b[..., None] * raw.x)
            rows = np.stack([slope, -a[..., None] * raw.x * slope], axis=-1)
            information += rows.mT @ rows / np.var(raw.y - decay(raw.x, *raw.theta), ddof=2)
        return np.linalg.slogdet(information)[1] / 2

    study = plain_product(first=first.study(DECAY, "ab"), second=second.study(DECAY, "ab"))
    assert_on_grid(datafree.infer(study), lambda a, b: exact(a, b) + log_jeffreys(a, b), 0.04)


def test_a_prior_on_a_long_curved_ridge_multiplies_its_posterior(measure):
    raw = measure(decay, [3, 0.7], np.linspace(1, 3, 8), 0.15)
    study = as_points(raw, DECAY, "points.csv") | {"chains": 4}
    study["parameters"]["a"]["prior"] = {"mean": 3, "sd": 1}
    prior = stats.norm(3, 1)
    assert_on_grid(datafree.infer(study), lambda a, b: raw.log_posterior(a, b) + prior.logpdf(a))


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ({"mean": 0.6, "sd": 0.1}, stats.norm(0.6, 0.1)),
        ({"median": 0.6, "factor": 2, "coverage": "2 sigma"}, stats.lognorm(np.log(2) / 2, 0, 0.6)),
    ],
)
def test_a_prior_multiplies_the_raw_datas_posterior(prior, density, measure):
    raw = measure(line, [3, 0.7], np.linspace(0, 2, 7), 0.4)
    study = raw.study(LINE, "ab")
    study["parameters"]["b"]["prior"] = prior
    result = datafree.infer(study)
    assert_on_grid(result, lambda a, b: raw.log_posterior(a, b) + density.logpdf(b))
    band = result.bands[0]["joint"]
    assert band["0.95"][0] == pytest.approx(result.quantiles["0.95"][0], abs=0.03)


def test_a_log_normal_prior_holds_where_the_fit_straddles_zero(measure):
    raw = measure(line, [3, -0.1], np.linspace(0, 2, 9), 0.4)
    study = raw.study(LINE, "ab")
    study["parameters"]["b"]["prior"] = {"median": 0.1, "factor": 5, "coverage": "2 sigma"}
    logs = np.linspace(-8, 1, 900)
    mass = np.exp(raw.log_posterior(*np.meshgrid(np.linspace(0, 6, 300), np.exp(logs)))).sum(axis=1)
    below = np.cumsum(mass * stats.norm.pdf(logs, np.log(0.1), np.log(5) / 2))
    found = np.log(datafree.infer(study).samples.b.quantile(LEVELS))
    assert np.interp(found, logs, below / below[-1]) == pytest.approx(LEVELS, abs=0.03)


@pytest.fixture
def borrower(measure):
    """A line fitted with c = 0.5 in a + b x + c x², and how it moves with c."""
    raw = measure(lambda x, a, b: a + b * x + 0.5 * x**2, [1, 2], np.linspace(0, 3, 12), 0.2)
    return raw, -np.polyfit(raw.x, raw.x**2, 1)[::-1]


def with_borrowed(raw, c, **keys):
    study = raw.study("a + b * x + c * x^2", "ab", **keys)
    study["parameters"]["c"] = {"value": 0.5} | c
    return study


def assert_moves_with_c(result, raw, slopes, mean, variance):
    moves = np.append(slopes, 1)
    covariance = np.pad(raw.posterior_covariance, (0, 1)) + variance * np.outer(moves, moves)
    sds = np.sqrt(np.diag(covariance))
    samples = result.samples[["a", "b", "c"]].to_numpy()
    shift = samples.mean(axis=0) - np.append(raw.theta, 0.5) - moves * (mean - 0.5)
    assert shift / sds == pytest.approx(0, abs=0.04)
    assert (np.cov(samples.T) - covariance) / np.outer(sds, sds) == pytest.approx(0, abs=0.05)


def test_a_borrowed_parameter_matches_the_closed_form(borrower):
    raw, slopes = borrower
    result = datafree.infer(with_borrowed(raw, {"sd": 0.1, "borrowed": True}))
    assert_moves_with_c(result, raw, slopes, 0.5, 0.01)


def test_bars_that_include_the_borrowed_share_do_not_count_it_twice(borrower):
    raw, slopes = borrower
    widened = raw._replace(covariance=raw.covariance + 0.01 * np.outer(slopes, slopes))
    study = with_borrowed(widened, {"sd": 0.1, "borrowed": True}, bars_include_borrowed=True)
    assert_moves_with_c(datafree.infer(study), raw, slopes, 0.5, 0.01)


@pytest.mark.parametrize("role", [{"borrowed": "later"}, {"fixed": True}])
def test_dependent_parameters_follow_a_revised_value(role, borrower, measure):
    raw, slopes = borrower
    later = measure(lambda x, c: c * x, [0.8], np.linspace(1, 2, 15), 0.4)
    study = plain_product(early=with_borrowed(raw, role), later=later.study("c * x", "c"))
    result = datafree.infer(study)
    assert_moves_with_c(result, raw, slopes, later.theta[0], later.posterior_covariance[0, 0])
    assert [(row["by"], row["from"]) for row in result.borrowed] == [("early", ["later"])]
    assert result.borrowed[0]["lender"] == role.get("borrowed")
    middle = result.predict(x=2, experiment="later")[0.5].item()
    assert middle == pytest.approx(2 * result.samples.c.median())
    with pytest.raises(datafree.InputError, match="give `experiment` as one of early, later"):
        result.predict(x=2)


def test_a_curved_dependence_matches_refitting(measure, rng):
    def held_at(c):
        return lambda x, a, b: a * np.exp(-b * x**c)

    raw = measure(held_at(1.0), [10, 0.5], np.linspace(0.2, 6, 20), 0.1)
    study = raw.study("a * exp(-b * x^c)", "ab")
    study["parameters"]["c"] = {"value": 1.0, "sd": 0.12, "borrowed": True}
    values = stats.norm.ppf((np.arange(400) + 0.5) / 400, 1, 0.12)
    refits = np.array([curve_fit(held_at(c), raw.x, raw.y, raw.theta)[0] for c in values])
    sds = np.sqrt(refits.var(axis=0) + np.diag(raw.posterior_covariance))
    result = datafree.infer(study)
    assert result.sd == pytest.approx([*sds, 0.12], rel=0.05)
    assert (result.mean - np.append(refits.mean(axis=0), 1)) / result.sd == pytest.approx(
        0, abs=0.06
    )


def test_a_table_of_one_row_measures_the_model_there(measure):
    raw = measure(decay, [3, 0.7], np.linspace(0, 1, 9), 0.15)
    Path("row.csv").write_text("x,y,error\n3,0.400,0.0500\n")
    row = {
        "model": DECAY,
        "error_bars": {
            "file": "row.csv",
            "describe": "data",
            "coverage": "1 sigma",
            "bars": "scatter",
        },
        "points": 6,
        "parameters": {"a": {"guess": 1}, "b": {"guess": 1}},
    }
    result = datafree.infer(plain_product(fit=raw.study(DECAY, "ab"), row=row))
    mean = stats.t(5, 0.4, 0.05 / np.sqrt(6))
    assert_on_grid(
        result, lambda a, b: raw.log_posterior(a, b) + mean.logpdf(decay(3, a, b)), within=0.03
    )
    with pytest.raises(datafree.InputError, match="together they do not determine a and b"):
        datafree.infer(plain_product(row=row, again=row))


@pytest.mark.parametrize(("stated", "shape"), [("5%", "gain"), ("0.3", "constant")])
def test_a_stated_error_adds_its_variance(stated, shape, measure):
    raw = measure(line, [3, 0.7], np.linspace(0, 2, 12), 0.1)
    result = datafree.infer(raw.study(LINE, "ab", systematic={"sd": stated, "tilt": 0}))
    move = 0.05 * raw.theta if shape == "gain" else np.array([0.3, 0])
    assert result.covariance == pytest.approx(
        raw.posterior_covariance + np.outer(move, move), rel=0.1
    )


def test_three_laboratories_combine_and_their_disagreement_is_reported():
    result = datafree.infer(HYDROGEN / "study.yaml")
    assert 0.04 < (np.log(result.samples.A) - result.samples.E / 1480).std() < 0.2
    compared = result.comparison
    assert compared["pirraglia"]["disagrees"] and "pirraglia" in result.notes[0]
    assert compared["hong"]["offset"]["0.5"] < 0 < compared["pirraglia"]["offset"]["0.5"]
    result.save("out")
    assert Path("out/report.html").read_text().count("<img") == 3
    predicted = datafree.load("out").predict(T=1480)[0.5].item()
    assert predicted == pytest.approx(
        (result.samples.A * np.exp(-result.samples.E / 1480)).median()
    )


def test_a_conflict_withholds_the_answer_and_names_its_sides():
    sides = {"<hong>": HYDROGEN / "hong.yaml", "pirraglia": read_yaml(HYDROGEN / "pirraglia.yaml")}
    result = datafree.infer(plain_product(**sides) | {"chains": 2})
    assert result.verdict == "inconsistent" and "mean" not in result.posterior
    assert all(name in result.reasons[0] for name in sides)
    result.save("out")
    page = Path("out/report.html").read_text()
    assert page.count("<img") == 1 and "<hong>" not in page


def test_a_slip_of_units_is_no_systematic_error():
    hong = read_yaml(HYDROGEN / "hong.yaml") | {"chains": 2}
    in_si = {"A": {"value": "1.119e8", "standard_error": "8.0e6"}}
    slipped = hong | {"parameters": hong["parameters"] | in_si}
    result = datafree.infer({"experiments": {"hong": hong, "slipped": slipped}})
    assert result.verdict == "inconsistent" and "same units" in result.reasons[0]


def test_a_prior_narrows_a_parameter_that_few_points_determined():
    parameters = {
        "a": {"value": "1.000", "standard_error": "0.14"},
        "b": {"value": "2.000", "standard_error": "0.025"},
        "c": {"value": "0.500", "standard_error": "0.710", "prior": {"mean": 0.5, "sd": 0.71}},
    }
    inputs = {"x": {"range": [0, 10]}, "z": {"levels": [0, 1], "counts": [198, 2]}}
    result = datafree.infer(
        {"model": f"{LINE} + c * z", "inputs": inputs, "parameters": parameters}
    )
    assert result.samples["c"].std() == pytest.approx(0.71 / np.sqrt(2), rel=0.03)
