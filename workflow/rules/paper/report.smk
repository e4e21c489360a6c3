# The 17 figures, and each of the paper's claims beside our result.


rule figure:
    input:
        result_files=lambda wildcards: expand(
            f"{WORK}/paper/{{name}}.pickle", name=FIGURES[wildcards.figure].reads
        ),
    output:
        picture_files=[f"{PAPER}figures/{{figure}}.{suffix}" for suffix in ("png", "pdf")],
    log:
        f"{WORK}/logs/paper/{{figure}}.log",
    wildcard_constraints:
        figure="|".join(FIGURES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        **step(lambda wildcards: f"reproductions.paper.figures.{FIGURES[wildcards.figure].module}"),
    shell:
        RUN_STEP


rule report_paper:
    input:
        reference_file=f"{WORK}/paper/reference.pickle",
        errors_file=f"{WORK}/paper/surrogate_test.pickle",
        paths_file=f"{WORK}/paper/paths.pickle",
        pools_file=f"{WORK}/paper/pools.pickle",
        convergence_file=f"{WORK}/paper/convergence.pickle",
        variants_file=f"{WORK}/paper/variants.pickle",
        outcome_file=f"{WORK}/paper/outcome.pickle",
        picture_files=expand(f"{PAPER}figures/{{name}}.png", name=FIGURES),
    output:
        claims_file=f"{PAPER}claims.csv",
        report_file=f"{PAPER}report.html",
    log:
        f"{WORK}/logs/paper/report_paper.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        **step("reproductions.paper.report.page", {key: CONFIG[key] for key in CONFIG if key != "slides"}),
    shell:
        RUN_STEP
