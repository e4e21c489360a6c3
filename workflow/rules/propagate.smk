# `datafree propagate`: the covariances of rates to what a mechanism predicts.

from datafree.kinetics.rates import outputs


include: "common.smk"


ROWS = TASK["rows"]
BATCHES = range(TASK["batches"])
BATCH_S = TASK["seconds"] / TASK["batches"]
PLAN_MB = 600 + ROWS / 20 + TASK["species"] ** 2 / 1e4 + TASK["slopes"] / 1e4


def share_of_batch(wildcards):
    return {"index": int(wildcards.batch), "count": len(BATCHES)}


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
    log:
        f"{WORK}/logs/prepare_trials.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB),
        runtime=grows(5 + BATCH_S / 10),
    params:
        **step("kinetics.propagation.steps.prepare", TASK["files"]),
    shell:
        RUN_STEP


rule simulate_trials:
    input:
        plan_file=f"{WORK}/propagate/plan.pickle",
    output:
        batch_file=f"{WORK}/propagate/delays/{{batch}}.pickle",
    log:
        f"{WORK}/logs/simulate_trials/{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB),
        runtime=grows(5 + BATCH_S / 10),
    params:
        **step("kinetics.propagation.steps.simulate", share_of_batch),
    shell:
        RUN_STEP


rule summarise_delays:
    input:
        plan_file=f"{WORK}/propagate/plan.pickle",
        batch_files=expand(f"{WORK}/propagate/delays/{{batch}}.pickle", batch=BATCHES),
    output:
        outputs.DELAYS[1:],
        results_file=outputs.DELAYS[0],
    log:
        f"{WORK}/logs/summarise_delays.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(PLAN_MB + TASK["results"] / 2_000),
        runtime=grows(2 + (TASK["results"] + TASK["slopes"]) / 1e5),
    params:
        **step("kinetics.propagation.steps.summarise", TASK["files"]),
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
        **step("kinetics.propagation.steps.mechanisms"),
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
        **step("kinetics.propagation.steps.report"),
    shell:
        RUN_STEP
