# `datafree rates`: a table of fits to covariances.

from datafree.kinetics.rates import outputs


include: "common.smk"


ROWS = TASK["rows"]
BATCHES = range(TASK["batches"])


rule rates:
    input:
        outputs.RATES,
        outputs.REPORT,


rule read_rates:
    input:
        anchor(),
    output:
        cells_file=f"{WORK}/rates/cells.pickle",
        batch_files=expand(f"{WORK}/rates/fits/{{batch}}.pickle", batch=BATCHES),
    log:
        f"{WORK}/logs/read_rates.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(300 + ROWS / 100),
        runtime=grows(2 + ROWS / 20_000),
    params:
        **step("kinetics.rates.steps.read", TASK["reading"]),
    shell:
        RUN_STEP


rule infer_rates:
    input:
        fits_file=f"{WORK}/rates/fits/{{batch}}.pickle",
    output:
        outcomes_file=f"{WORK}/rates/outcomes/{{batch}}.pickle",
    log:
        f"{WORK}/logs/infer_rates/{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(15),
    params:
        **step("kinetics.rates.steps.infer", {"seed": TASK["settings"]["seed"]}),
    shell:
        RUN_STEP


rule export_rates:
    input:
        cells_file=f"{WORK}/rates/cells.pickle",
        outcome_files=expand(f"{WORK}/rates/outcomes/{{batch}}.pickle", batch=BATCHES),
    output:
        outputs.RATES[1:],
        results_file=outputs.RATES[0],
    log:
        f"{WORK}/logs/export_rates.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(300 + ROWS / 20),
        runtime=grows(2 + ROWS * (100 + TASK["settings"]["samples"]) / 2e6),
    params:
        **step("kinetics.rates.steps.export", TASK["settings"]),
    shell:
        RUN_STEP


rule report_rates:
    input:
        results_file=outputs.RATES[0],
    output:
        report_file=outputs.REPORT,
    log:
        f"{WORK}/logs/report_rates.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(400 + ROWS / 20),
        runtime=grows(2 + ROWS / 5_000),
    params:
        **step("kinetics.rates.report"),
    shell:
        RUN_STEP
