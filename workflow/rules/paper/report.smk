# The 17 figures, and each of the paper's claims beside our result.


rule figure:
    """Draw one of the paper's figures."""
    input:
        result_files=lambda wildcards: expand(
            f"{WORK}/paper/{{name}}.pickle", name=FIGURES[wildcards.figure].reads
        ),
    output:
        picture_files=[
            report(
                f"{PAPER}figures/{{figure}}.png",
                caption="../../report/paper_figure.rst",
                category="Paper",
                subcategory="Figures",
                labels=figure_labels,
            ),
            f"{PAPER}figures/{{figure}}.pdf",
        ],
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
        settings=as_json(name=lambda wildcards: FIGURES[wildcards.figure].function),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:figure")


rule report_paper:
    """Check each of the paper's claims, and show them with the figures on one page."""
    input:
        result_files=expand(
            f"{WORK}/paper/{{name}}.pickle",
            name=[
                "reference",
                "surrogate_test",
                "paths",
                "pools",
                "convergence",
                "variants",
                "outcome",
            ],
        ),
        picture_files=expand(f"{PAPER}figures/{{name}}.png", name=FIGURES),
    output:
        claims_file=report(
            f"{PAPER}claims.csv",
            caption="../../report/claims.rst",
            category="Paper",
            subcategory="Tables",
            labels={"table": "The claims"},
        ),
        report_file=f"{PAPER}report.html",
    log:
        f"{WORK}/logs/paper/report_paper.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        settings=as_json(**{key: CONFIG[key] for key in PaperSettings.model_fields}),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:report")
