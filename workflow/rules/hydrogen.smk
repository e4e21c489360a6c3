# The hydrogen case study: a table of rates, six sets of assumptions, and their bands.


rule hydrogen:
    """Run the hydrogen case study: its table of rates, its bands and its figures."""
    input:
        f"{HYDROGEN}/report.html",
        f"{HYDROGEN}/table.csv",
        f"{HYDROGEN}/bands.csv",
        f"{HYDROGEN}/simulated_delays.csv",
        f"{HYDROGEN}/constrained.html",
        expand("{stem}.{suffix}", stem=HYDROGEN_FIGURES, suffix=["png", "pdf"]),


rule hydrogen_rates:
    """Write the table of published rates, and recover each fit's covariance."""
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
        settings=as_json(seed=CONFIG["seed"]),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:rates")


rule hydrogen_simulate:
    """Simulate ignitions or flames, with rates drawn under one set of assumptions."""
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
        settings=as_json(
            case=lambda wildcards: wildcards.case,
            experiments=hydrogen_experiments,
            seed=CONFIG["seed"],
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:simulate")


rule hydrogen_constrain:
    """Constrain the rates by simulated delays, whose true rates are known."""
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
        settings=as_json(seed=CONFIG["seed"], hydrogen=CONFIG["hydrogen"]),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:constrain")


rule hydrogen_gather:
    """Gather the bands of all the simulations in one table."""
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
        settings=as_json(seed=CONFIG["seed"], hydrogen=CONFIG["hydrogen"]),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:gather")


rule hydrogen_figure:
    """Draw one of the case study's figures."""
    input:
        study_file=HYDROGEN_STUDY,
    output:
        picture_files=[
            report(
                f"{HYDROGEN}/figures/{{name}}.png",
                caption="../report/hydrogen_figure.rst",
                category="Hydrogen",
                labels={"figure": "{name}"},
            ),
            f"{HYDROGEN}/figures/{{name}}.pdf",
        ],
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
        settings=as_json(name=lambda wildcards: wildcards.name),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:figure")


rule hydrogen_report:
    """Show the case study's figures and numbers on one page."""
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
        settings=as_json(seed=CONFIG["seed"], hydrogen=CONFIG["hydrogen"]),
        files=named_files,
    shell:
        call("datafree.reproductions.hydrogen.steps:report")
