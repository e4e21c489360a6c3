# The hydrogen case study: a table of rates, six sets of assumptions, and their bands.


rule hydrogen:
    input:
        f"{HYDROGEN}/report.html",
        f"{HYDROGEN}/table.csv",
        f"{HYDROGEN}/bands.csv",
        f"{HYDROGEN}/simulated_delays.csv",
        f"{HYDROGEN}/constrained.html",
        expand("{stem}.{suffix}", stem=HYDROGEN_FIGURES, suffix=["png", "pdf"]),


rule hydrogen_rates:
    input:
        origin,
    output:
        table_file=f"{HYDROGEN}/table.csv",
        outcomes_file=HYDROGEN_OUTCOMES,
    log:
        f"{WORK}/logs/hydrogen/rates.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(10),
    params:
        **step("reproductions.hydrogen.steps:rates", sections("seed")),
    shell:
        RUN_STEP


rule hydrogen_simulate:
    input:
        outcomes_file=HYDROGEN_OUTCOMES,
    output:
        results_file=HYDROGEN_RESULTS,
    log:
        f"{WORK}/logs/hydrogen/{{observed}}/{{case}}.log",
    wildcard_constraints:
        observed="|".join(hydrogen_cases.OBSERVED),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(hydrogen_minutes),
    params:
        **step("reproductions.hydrogen.steps:simulate", hydrogen_case),
    shell:
        RUN_STEP


rule hydrogen_constrain:
    input:
        outcomes_file=HYDROGEN_OUTCOMES,
    output:
        table_file=f"{HYDROGEN}/simulated_delays.csv",
        page_file=f"{HYDROGEN}/constrained.html",
        recovery_file=f"{WORK}/hydrogen/recovery.pickle",
    log:
        f"{WORK}/logs/hydrogen/constrain.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(800),
        runtime=grows(15),
    params:
        **step("reproductions.hydrogen.steps:constrain", sections("seed", "hydrogen")),
    shell:
        RUN_STEP


rule hydrogen_gather:
    input:
        outcomes_file=HYDROGEN_OUTCOMES,
        recovery_file=rules.hydrogen_constrain.output.recovery_file,
        results_files=expand(
            HYDROGEN_RESULTS, observed=hydrogen_cases.OBSERVED, case=hydrogen_cases.CASES
        ),
    output:
        study_file=HYDROGEN_STUDY,
        bands_file=f"{HYDROGEN}/bands.csv",
    log:
        f"{WORK}/logs/hydrogen/gather.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        **step("reproductions.hydrogen.steps:gather", sections("seed", "hydrogen")),
    shell:
        RUN_STEP


rule hydrogen_figure:
    input:
        study_file=HYDROGEN_STUDY,
    output:
        picture_files=multiext(f"{HYDROGEN}/figures/{{name}}", ".png", ".pdf"),
    log:
        f"{WORK}/logs/hydrogen/{{name}}.log",
    wildcard_constraints:
        name="|".join(hydrogen_cases.FIGURES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        **step("reproductions.hydrogen.steps:figure", lambda wildcards: {"name": wildcards.name}),
    shell:
        RUN_STEP


rule hydrogen_report:
    input:
        study_file=HYDROGEN_STUDY,
        picture_files=expand("{stem}.png", stem=HYDROGEN_FIGURES),
    output:
        report_file=f"{HYDROGEN}/report.html",
    log:
        f"{WORK}/logs/hydrogen/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        **step("reproductions.hydrogen.steps:report", sections("seed", "hydrogen")),
    shell:
        RUN_STEP
