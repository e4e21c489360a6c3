"""The normal random-effects model against brute force, and the bare estimates that use it."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logit

import datafree
from datafree.combine.random_effects import PRIOR, Evidence, RandomEffects, _covariances
from datafree.support.moments import correlation

# Five trials of periodontal treatment (Berkey et al. 1998): two outcomes, each with its standard
# error, then their correlation and the patients.
BERKEY = [
    ("0.47", "0.087", "-0.32", "0.088", "0.39", 28),
    ("0.20", "0.075", "-0.60", "0.028", "0.42", 30),
    ("0.40", "0.046", "-0.12", "0.037", "0.41", 156),
    ("0.26", "0.054", "-0.31", "0.039", "0.43", 178),
    ("0.56", "0.122", "-0.39", "0.174", "0.34", 32),
]
BY_METAFOR = np.array([0.353, -0.339]), np.array([0.059, 0.088])
VALUES, ERRORS = np.array([row[2:4] for row in BERKEY], float).T  # of the second outcome
QUICK = {"chains": 1, "steps": 100}


def one_outcome(values, errors):
    return Evidence((errors**-2)[:, None, None], (values / errors**2)[:, None])


@pytest.mark.parametrize(("count", "tau"), [(3, 0.0), (10, 1.0), (400, 30.0)])
def test_one_coefficient_has_the_posterior_of_direct_integration(count, tau):
    rng = np.random.default_rng(count)
    errors = rng.uniform(0.3, 2, count)
    values = rng.normal(5, np.hypot(errors, tau))
    s = np.mean(errors**-2) ** -0.5
    scatter = np.sqrt(np.mean((values - np.average(values, weights=errors**-2)) ** 2))
    taus = np.linspace(0, PRIOR.reach * np.hypot(s, scatter), 8001)[:, None]
    weights = 1 / (errors**2 + taus**2)
    means, variances = weights @ values / weights.sum(axis=1), 1 / weights.sum(axis=1)
    logs = stats.norm.logpdf(values, means[:, None], weights**-0.5).sum(axis=1)
    logs += np.log(variances) / 2 - 2 * np.log(s + taus[:, 0])
    density = np.exp(logs - logs.max())

    def expected(function):
        return integrate.simpson(density * function) / integrate.simpson(density)

    found = RandomEffects(one_outcome(values, errors))
    mixture, sd = (
        found.along(np.ones(1)),
        expected(variances + (means - expected(means)) ** 2) ** 0.5,
    )
    assert mixture.mean == pytest.approx(expected(means), abs=0.002 * sd)
    assert mixture.sd == pytest.approx(sd, rel=0.005)
    below = expected(stats.norm.cdf(mixture.quantile(0.975), means, variances**0.5))
    assert below == pytest.approx(0.975, abs=0.001)
    assert found.weights @ found.between.ravel() ** 0.5 == pytest.approx(expected(taus[:, 0]), 0.01)


def test_every_correlation_between_studies_has_the_density_of_a_uniform_matrix():
    zeta = logit(np.random.default_rng(0).random((4000, 10)))
    correlations = correlation(_covariances(zeta, 4, 10.0))[:, *np.tril_indices(4, -1)]
    for column in correlations.T:
        assert stats.kstest((column + 1) / 2, stats.beta(2, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize("p", [2, 4])
def test_studies_of_one_precision_have_the_posterior_of_weighted_wishart_draws(p):
    """The whole covariance T has an inverse Wishart likelihood, and the mean's is T / count."""
    rng, count = np.random.default_rng(p), 150
    factor = np.tril(rng.uniform(0.5, 2, (p, p))) * 10.0 ** np.arange(p)[:, None]
    within = np.diag(100.0 ** np.arange(p)) / 4
    values = rng.multivariate_normal(np.zeros(p), factor @ factor.T + within, count)
    totals = stats.invwishart(count - p - 2, (count - 1) * np.cov(values.T)).rvs(20_000, rng)
    totals = totals[np.linalg.eigvalsh(totals - within)[:, 0] > 0]
    taus = np.sqrt(np.einsum("nii->ni", totals - within))
    prior = np.prod((np.sqrt(np.diag(within)) + taus) ** -2 * taus**-p, axis=1)
    found = RandomEffects(Evidence.of([np.eye(p)] * count, list(values), [within] * count))
    np.testing.assert_allclose(found.along(np.eye(p)).mean, values.mean(axis=0))
    np.testing.assert_allclose(found.covariance * count, np.average(totals, 0, prior), rtol=0.06)


def berkey(**keys):
    experiments = {
        f"trial {index}": {
            "model": ["PD", "AL"],
            "parameters": {
                "PD": {"value": row[0], "standard_error": row[1]},
                "AL": {"value": row[2], "standard_error": row[3]},
            },
            "correlations": [["PD", "AL", row[4]]],
            "points": row[5],
        }
        | keys
        for index, row in enumerate(BERKEY)
    }
    return {"experiments": experiments} | QUICK


@pytest.fixture(scope="module")
def two_outcomes():
    return datafree.infer(berkey(), cores=1)


def test_two_outcomes_are_near_metafors_with_the_uncertainty_of_tau(two_outcomes, tmp_path):
    means, errors = BY_METAFOR
    assert np.all(np.abs(two_outcomes.mean - means) < errors / 4)
    assert np.all((0.9 * errors < two_outcomes.sd) & (two_outcomes.sd < 1.3 * errors))
    own = two_outcomes.posterior["experiments"]["trial 1"]["fit_correlation"]["mean"]
    assert own[0][1] == pytest.approx(0.42, abs=0.005)
    assert two_outcomes.posterior["pooled"]["AL"]["heterogeneity"]["q"] == pytest.approx(
        np.sum((VALUES - np.average(VALUES, weights=ERRORS**-2)) ** 2 / ERRORS**2), rel=0.02
    )
    median = two_outcomes.predict(outcome="AL")[0.5].item()
    assert median == pytest.approx(two_outcomes.samples.AL.median(), abs=0.005)
    two_outcomes.save(tmp_path)
    assert "The meta-analysis of AL" in (tmp_path / "report.html").read_text()
    assert "I² = 94%" in repr(datafree.load(tmp_path))


def test_an_outcomes_unit_wide_bounds_and_the_form_of_the_model_change_nothing(two_outcomes):
    study = berkey(model="PD*(1-k) + AL*k", inputs={"k": {"levels": [0, 1]}})
    study["parameters"] = {"PD": {"bounds": [-5, 5]}}
    for each in study["experiments"].values():
        each["parameters"]["AL"] = {k: f"{v}e3" for k, v in each["parameters"]["AL"].items()}
    found, sd = datafree.infer(study, cores=1), np.array(two_outcomes.sd)
    assert np.all(np.abs(np.divide(found.mean, [1, 1000]) - two_outcomes.mean) < 0.05 * sd)
    np.testing.assert_allclose(np.divide(found.sd, [1, 1000]), sd, rtol=0.05)


def test_an_outcome_that_one_study_has_is_lost_without_it():
    study = berkey()
    for name in list(study["experiments"])[1:]:
        own = study["experiments"][name]
        own |= {"model": "PD", "correlations": []}
        del own["parameters"]["AL"]
    found = datafree.infer(study, cores=1).posterior
    assert found["comparison"]["trial 0"]["without"]["0.5"][1] is None
    assert found["comparison"]["trial 1"]["without"]["0.5"][1] == pytest.approx(-0.32, abs=0.05)
    assert found["pooled"]["AL"]["heterogeneity"] is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": ["PD", "CAL"]}, "must name each of the `parameters`"),
        ({"correlations": []}, "needs their `correlations`"),
    ],
)
def test_outcomes_that_are_ill_described_are_refused(keys, message):
    with pytest.raises(datafree.InputError, match=message):
        datafree.infer(berkey(**keys), cores=1)


@pytest.mark.parametrize("systematic", ["none", "inferred"])
def test_single_estimates_have_weights_that_give_their_pool(systematic):
    values, errors = np.array([1.0, 1.3, 0.9, 1.2]), np.array([0.1, 0.3, 0.2, 0.15])
    experiments = {
        str(value): {
            "model": "mu",
            "points": 900,
            "parameters": {"mu": f"{value:.3f}({100 * error:.0f}0)"},
        }
        for value, error in zip(values, errors, strict=True)
    }
    found = datafree.infer({"experiments": experiments, "systematic": systematic} | QUICK, cores=1)
    pooled = found.posterior["pooled"]["mu"]
    weights = np.array(list(pooled["weights"].values()))
    assert weights @ values == pytest.approx(found.mean[0], abs=0.05 * found.sd[0])
    if systematic == "none":
        np.testing.assert_allclose(weights, errors**-2 / np.sum(errors**-2), rtol=0.01)
    else:
        q = np.sum(((values - np.average(values, weights=errors**-2)) / errors) ** 2)
        assert pooled["heterogeneity"]["q"] == pytest.approx(q, rel=0.02)
    labels = [each.get_text() for each in found.plot()["prediction"].axes[0].get_yticklabels()]
    assert labels[4:] == ["pooled", "a new study"][: 1 + (systematic == "inferred")]


def test_outcomes_in_separate_experiments_each_have_their_own_tau():
    numbers = {"PD": ["0.33", "0.35", "0.37"], "AL": ["-0.60", "-0.12", "0.31"]}
    experiments = {
        f"{name} {value}": {
            "model": name,
            "points": 200,
            "parameters": {name: {"value": value, "standard_error": "0.050"}},
        }
        for name, values in numbers.items()
        for value in values
    }
    pooled = datafree.infer({"experiments": experiments} | QUICK, cores=1).posterior["pooled"]
    taus = {name: own["heterogeneity"]["tau"]["quantiles"]["0.5"] for name, own in pooled.items()}
    assert taus["PD"] < 0.05 and taus["AL"] > 0.25


@pytest.mark.parametrize("names", [["OS"], ["OS", "PFS"]])
def test_a_ratios_narrow_interval_follows_the_wide_ones_into_the_logarithm(names):
    ratios = [("0.80", "0.70", "0.91"), ("0.65", "0.42", "1.01"), ("0.92", "0.85", "1.00")]
    experiments = {
        str(index): {
            "model": names,
            "coverage": "95%",
            "points": 500,
            "parameters": {
                name: {"value": row[0], "interval": row[1:]}
                for name, row in zip(names, np.roll(ratios, index, 0).tolist(), strict=False)
            },
            "correlations": [[*names, "0.60"]] * (len(names) - 1),
        }
        for index in range(3)
    }
    pooled = datafree.infer({"experiments": experiments} | QUICK, cores=1).posterior["pooled"]
    logs = np.log(np.array(ratios, float))
    weights = (2 * 1.96 / (logs[:, 2] - logs[:, 1])) ** 2
    q = weights @ (logs[:, 0] - np.average(logs[:, 0], weights=weights)) ** 2
    for name in names:
        assert pooled[name]["logarithmic"]
        assert pooled[name]["heterogeneity"]["q"] == pytest.approx(q, rel=0.1)
