# `datafree rates`: a table of fits to covariances.

from math import ceil

from datafree.rates import outputs


include: "common.smk"


ROWS = TASK["rows"]
# A batch takes a few seconds, which outweighs a job's start-up. A fitted n costs ten rows.
ROWS_A_BATCH = 27
BATCHES = range(ceil((ROWS + 9 * TASK["rows_with_fitted_n"]) / ROWS_A_BATCH))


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
        **step("rates.steps.read", TASK["reading"]),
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
        **step("rates.steps.infer", {"seed": TASK["seed"]}),
    shell:
        RUN_STEP


rule export_rates:
    input:
        cells_file=f"{WORK}/rates/cells.pickle",
        outcome_files=expand(f"{WORK}/rates/outcomes/{{batch}}.pickle", batch=BATCHES),
    output:
        results_file=outputs.RATES[0],
        table_file=outputs.RATES[1],
        covariance_file=outputs.RATES[2],
        factors_file=outputs.RATES[3],
        samples_file=outputs.RATES[4],
    log:
        f"{WORK}/logs/export_rates.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(300 + ROWS / 20),
        runtime=grows(2 + ROWS * (100 + TASK["samples"]) / 2e6),
    params:
        **step(
            "rates.steps.export",
            TASK["reading"] | {"seed": TASK["seed"], "samples": TASK["samples"]},
        ),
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
        **step("rates.reports.rates"),
    shell:
        RUN_STEP
