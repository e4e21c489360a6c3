# `datafree rates`: a table of fits to covariances. `datafree propagate`: those to delays.

from math import ceil

from datafree.rates import outputs

ROWS = TASK["rows"]


rule rates:
    input:
        outputs.RATES,
        outputs.REPORT,


rule propagate:
    input:
        outputs.DELAYS,
        outputs.MECHANISMS,
        outputs.REPORT,


if TASK["kind"] == "rates":
    # A batch takes a few seconds, which outweighs a job's start-up. A fitted n costs ten rows.
    ROWS_A_BATCH = 27
    BATCHES = range(ceil((ROWS + 9 * TASK["rows_with_fitted_n"]) / ROWS_A_BATCH))

    rule read_rates:
        input:
            ANCHOR,
        output:
            f"{WORK}/rates/cells.pickle",
            expand(f"{WORK}/rates/fits/{{batch}}.pickle", batch=BATCHES),
        log:
            f"{WORK}/logs/read_rates.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(300 + ROWS / 100),
            runtime=grows(2 + ROWS / 20_000),
        params:
            step=step("rates.steps.read"),
            settings=settings(TASK["reading"]),
        shell:
            RUN_STEP

    rule infer_rates:
        input:
            f"{WORK}/rates/fits/{{batch}}.pickle",
        output:
            f"{WORK}/rates/outcomes/{{batch}}.pickle",
        log:
            f"{WORK}/logs/infer_rates/{{batch}}.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(600),
            runtime=grows(15),
        params:
            step=step("rates.steps.infer"),
            settings=settings({"seed": TASK["seed"]}),
        shell:
            RUN_STEP

    rule export_rates:
        input:
            f"{WORK}/rates/cells.pickle",
            expand(f"{WORK}/rates/outcomes/{{batch}}.pickle", batch=BATCHES),
        output:
            outputs.RATES,
        log:
            f"{WORK}/logs/export_rates.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(300 + ROWS / 20),
            runtime=grows(2 + ROWS * (100 + TASK["samples"]) / 2e6),
        params:
            step=step("rates.steps.export"),
            settings=settings(TASK["reading"] | {"seed": TASK["seed"], "samples": TASK["samples"]}),
        shell:
            RUN_STEP

    rule report_rates:
        input:
            outputs.RATES[0],
        output:
            outputs.REPORT,
        log:
            f"{WORK}/logs/report_rates.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(400 + ROWS / 20),
            runtime=grows(2 + ROWS / 5_000),
        params:
            step=step("rates.reports.rates"),
            settings=settings({}),
        shell:
            RUN_STEP


if TASK["kind"] == "propagate":
    # An ignition takes 35 ms with 53 species, and grows about as their square.
    IGNITIONS = TASK["trials"] * TASK["states"]
    SECONDS = IGNITIONS * 0.035 * (TASK["species"] / 53) ** 2
    BATCHES = range(min(max(2, ceil(SECONDS / 10)), TASK["trials"] - 1, 200))
    PLAN_MB = 500 + ROWS / 20 + TASK["species"] ** 2 / 1e4 + TASK["trials"] * TASK["used"] / 1e4

    rule prepare_trials:
        input:
            ANCHOR,
        output:
            f"{WORK}/propagate/plan.pickle",
            expand(f"{WORK}/propagate/trials/{{batch}}.pickle", batch=BATCHES),
        log:
            f"{WORK}/logs/prepare_trials.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(PLAN_MB),
            runtime=grows(5 + SECONDS / TASK["trials"] / 10),
        params:
            step=step("rates.steps.prepare"),
            settings=settings(TASK["files"]),
        shell:
            RUN_STEP

    rule ignite_trials:
        input:
            f"{WORK}/propagate/plan.pickle",
            f"{WORK}/propagate/trials/{{batch}}.pickle",
        output:
            f"{WORK}/propagate/delays/{{batch}}.pickle",
        log:
            f"{WORK}/logs/ignite_trials/{{batch}}.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(PLAN_MB),
            runtime=grows(5 + SECONDS / len(BATCHES) / 10),
        params:
            step=step("rates.steps.ignite"),
            settings=settings({}),
        shell:
            RUN_STEP

    rule summarise_delays:
        input:
            f"{WORK}/propagate/plan.pickle",
            expand(f"{WORK}/propagate/delays/{{batch}}.pickle", batch=BATCHES),
        output:
            outputs.DELAYS,
        log:
            f"{WORK}/logs/summarise_delays.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(500 + ROWS / 20 + IGNITIONS / 2_000),
            runtime=grows(2 + IGNITIONS / 1e6),
        params:
            step=step("rates.steps.summarise"),
            settings=settings(TASK["files"]),
        shell:
            RUN_STEP

    rule write_mechanisms:
        input:
            f"{WORK}/propagate/plan.pickle",
        output:
            directory(outputs.MECHANISMS),
        log:
            f"{WORK}/logs/write_mechanisms.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(PLAN_MB),
            runtime=grows(5 + TASK["mechanisms"] * TASK["species"] / 5_000),
        params:
            step=step("rates.steps.mechanisms"),
            settings=settings({}),
        shell:
            RUN_STEP

    rule report_delays:
        input:
            outputs.DELAYS[0],
        output:
            outputs.REPORT,
        log:
            f"{WORK}/logs/report_delays.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(500 + ROWS / 100),
            runtime=grows(3),
        params:
            step=step("rates.reports.delays"),
            settings=settings({}),
        shell:
            RUN_STEP
