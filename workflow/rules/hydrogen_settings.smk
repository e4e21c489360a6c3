# The hydrogen case study's paths, and what each of its cases asks of a job.

from datafree.reproductions.hydrogen import cases as hydrogen_cases

HYDROGEN = "hydrogen" if TASK else "results/hydrogen"
HYDROGEN_OUTCOMES = f"{WORK}/hydrogen/outcomes.pickle"
HYDROGEN_RESULTS = f"{WORK}/hydrogen/{{observed}}/{{case}}.json"
HYDROGEN_STUDY = f"{WORK}/hydrogen/study.pickle"
HYDROGEN_FIGURES = expand(f"{HYDROGEN}/figures/{{name}}", name=hydrogen_cases.FIGURES)


def hydrogen_experiments(wildcards):
    """The conditions of the ignitions or of the flames, as `datafree propagate` takes them."""
    return hydrogen_cases.experiments(wildcards.observed, SETTINGS.hydrogen)


def hydrogen_minutes(wildcards):
    """The time to ask for. A flame takes about a tenth of a second, and an ignition far less."""
    return 5 + sum(each["samples"] for each in hydrogen_experiments(wildcards)) / 100
