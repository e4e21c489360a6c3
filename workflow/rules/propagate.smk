# `datafree propagate`: the covariances of rates to ignition delays.

from math import ceil

from datafree.rates import outputs


include: "common.smk"


ROWS = TASK["rows"]
# An ignition takes 35 ms with 53 species, and grows about as their square.
IGNITIONS = TASK["trials"] * TASK["states"]
SECONDS = IGNITIONS * 0.035 * (TASK["species"] / 53) ** 2
BATCHES = range(min(max(2, ceil(SECONDS / 10)), TASK["trials"] - 1, 200))
PLAN_MB = 500 + ROWS / 20 + TASK["species"] ** 2 / 1e4 + TASK["trials"] * TASK["used"] / 1e4


rule propagate:
    input:
        outputs.DELAYS,
        outputs.MECHANISMS,
        outputs.REPORT,


rule prepare_trials:
    input:
        anchor(),
    output:
        plan_file=f"{WORK}/propagate/plan.pickle",
        batch_files=expand(f"{WORK}/propagate/trials/{{batch}}.pickle", batch=BATCHES),
    log:
        f"{WORK}/logs/prepare_trials.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB),
        runtime=grows(5 + SECONDS / TASK["trials"] / 10),
    params:
        **step("rates.steps.prepare", TASK["files"]),
    shell:
        RUN_STEP


rule ignite_trials:
    input:
        plan_file=f"{WORK}/propagate/plan.pickle",
        trials_file=f"{WORK}/propagate/trials/{{batch}}.pickle",
    output:
        delays_file=f"{WORK}/propagate/delays/{{batch}}.pickle",
    log:
        f"{WORK}/logs/ignite_trials/{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB),
        runtime=grows(5 + SECONDS / len(BATCHES) / 10),
    params:
        **step("rates.steps.ignite"),
    shell:
        RUN_STEP


rule summarise_delays:
    input:
        plan_file=f"{WORK}/propagate/plan.pickle",
        batch_files=expand(f"{WORK}/propagate/delays/{{batch}}.pickle", batch=BATCHES),
    output:
        results_file=outputs.DELAYS[0],
        delays_file=outputs.DELAYS[1],
        matches_file=outputs.DELAYS[2],
    log:
        f"{WORK}/logs/summarise_delays.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(500 + ROWS / 20 + IGNITIONS / 2_000),
        runtime=grows(2 + IGNITIONS / 1e6),
    params:
        **step("rates.steps.summarise", TASK["files"]),
    shell:
        RUN_STEP


rule write_mechanisms:
    input:
        plan_file=f"{WORK}/propagate/plan.pickle",
    output:
        mechanisms_folder=directory(outputs.MECHANISMS),
    log:
        f"{WORK}/logs/write_mechanisms.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB),
        runtime=grows(5 + TASK["mechanisms"] * TASK["species"] / 5_000),
    params:
        **step("rates.steps.mechanisms"),
    shell:
        RUN_STEP


rule report_delays:
    input:
        results_file=outputs.DELAYS[0],
    output:
        report_file=outputs.REPORT,
    log:
        f"{WORK}/logs/report_delays.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(500 + ROWS / 100),
        runtime=grows(3),
    params:
        **step("rates.reports.delays"),
    shell:
        RUN_STEP
