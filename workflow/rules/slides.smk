# The demonstrations of the slides. The chains and their pool are in inference.smk.

from datafree.reproductions.slides import studies as slides_studies

SLIDES = "slides" if TASK else "results/slides"
SLIDES_DATA = f"{WORK}/slides/data.pickle"
SLIDES_STUDIES = slides_studies.studies(SETTINGS.slides, SETTINGS.seed)
SLIDES_TABLES = [f"{SLIDES}/tables/{name}" for name in slides_studies.TABLES]
STUDIES |= {f"slides_{name}": slides_studies.plan(SETTINGS.slides) for name in SLIDES_STUDIES}
SLIDES_REQUESTS = slides_studies.requests(SLIDES_STUDIES, f"{SLIDES}/tables")
SLIDES_COMPARED = f"{WORK}/slides/compared/{{demonstration}}.pickle"
SLIDES_FIGURES = expand(f"{SLIDES}/figures/{{name}}", name=slides_studies.FIGURES)


wildcard_constraints:
    demonstration="|".join(SLIDES_STUDIES),


localrules:
    request_slides,


rule slides:
    """Reproduce the slides: their figures, tables and a check of each claim."""
    input:
        f"{SLIDES}/report.html",
        f"{SLIDES}/claims.csv",
        expand("{stem}.{suffix}", stem=SLIDES_FIGURES, suffix=["png", "pdf"]),
        SLIDES_TABLES,


rule slides_data:
    """Simulate the raw data, and write the tables that would be published of them."""
    input:
        origin,
    output:
        data_file=SLIDES_DATA,
        on_data_file=SLIDES_TABLES[0],
        on_fit_file=SLIDES_TABLES[1],
        surviving_file=SLIDES_TABLES[2],
    log:
        f"{WORK}/logs/slides/data.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        settings=as_json(**slides_studies.data_settings(SETTINGS.slides)),
        files=named_files,
    shell:
        call("datafree.reproductions.slides.steps:data")


rule request_slides:
    """Write one demonstration as a study, which sees only the published tables."""
    input:
        SLIDES_TABLES,
    output:
        request_file=f"{WORK}/slides_{{demonstration}}/request.json",
    log:
        f"{WORK}/logs/slides_{{demonstration}}/request.log",
    conda:
        ENVIRONMENT
    params:
        settings=as_json(request=lambda wildcards: SLIDES_REQUESTS[wildcards.demonstration]),
        files=named_files,
    shell:
        call("datafree.steps:request")


rule slides_compare:
    """Compare one demonstration's pools with the posterior of the raw data."""
    input:
        data_file=SLIDES_DATA,
        outcome_file=f"{WORK}/slides_{{demonstration}}/outcome.pickle",
        problem_file=f"{WORK}/slides_{{demonstration}}/problem.pickle",
        chain_files=lambda wildcards: chain_files(f"slides_{wildcards.demonstration}"),
    output:
        comparison_file=SLIDES_COMPARED,
    log:
        f"{WORK}/logs/slides_{{demonstration}}/compare.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(900 + 35 * CONFIG["slides"]["chains"]),
        runtime=grows(10),
    params:
        settings=as_json(name=lambda wildcards: wildcards.demonstration),
        files=named_files,
    shell:
        call("datafree.reproductions.slides.steps:compare")


rule slides_figure:
    """Draw one of the slides' figures."""
    input:
        data_file=SLIDES_DATA,
        comparison_files=lambda wildcards: expand(
            SLIDES_COMPARED, demonstration=slides_studies.FIGURES[wildcards.name]
        ),
    output:
        picture_files=[
            report(
                f"{SLIDES}/figures/{{name}}.png",
                caption="../report/slides_figure.rst",
                category="Slides",
                subcategory="Figures",
                labels={"figure": "{name}"},
            ),
            f"{SLIDES}/figures/{{name}}.pdf",
        ],
    log:
        f"{WORK}/logs/slides/{{name}}.log",
    wildcard_constraints:
        name="|".join(slides_studies.FIGURES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        settings=as_json(name=lambda wildcards: wildcards.name),
        files=named_files,
    shell:
        call("datafree.reproductions.slides.steps:figure")


rule slides_report:
    """Check each of the slides' claims, and show them with the figures on one page."""
    input:
        data_file=SLIDES_DATA,
        comparison_files=expand(SLIDES_COMPARED, demonstration=SLIDES_STUDIES),
        picture_files=expand("{stem}.png", stem=SLIDES_FIGURES),
    output:
        claims_file=report(
            f"{SLIDES}/claims.csv",
            caption="../report/claims.rst",
            category="Slides",
            subcategory="Tables",
            labels={"table": "The claims"},
        ),
        report_file=f"{SLIDES}/report.html",
    log:
        f"{WORK}/logs/slides/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        settings=as_json(seed=CONFIG["seed"], slides=CONFIG["slides"]),
        files=named_files,
    shell:
        call("datafree.reproductions.slides.steps:report")
