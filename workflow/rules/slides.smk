# The demonstrations of the slides. The chains and their pool are in inference.smk.

from datafree.slides import studies as slides_studies

SLIDES = "slides" if TASK else "results/slides"
SLIDES_DATA = f"{WORK}/slides/data.pickle"
SLIDES_STUDIES = slides_studies.studies(CONFIG["slides"], CONFIG["seed"])
SLIDES_TABLES = [f"{SLIDES}/tables/{name}" for name in slides_studies.TABLES]
STUDIES |= {f"slides_{name}": slides_studies.plan(CONFIG["slides"]) for name in SLIDES_STUDIES}
SLIDES_REQUESTS = slides_studies.requests(SLIDES_STUDIES, f"{SLIDES}/tables")
SLIDES_COMPARED = f"{WORK}/slides/compared/{{demonstration}}.pickle"
SLIDES_FIGURES = expand(f"{SLIDES}/figures/{{name}}", name=slides_studies.FIGURES)


wildcard_constraints:
    demonstration="|".join(SLIDES_STUDIES),


localrules:
    request_slides,


rule slides:
    input:
        f"{SLIDES}/report.html",
        f"{SLIDES}/claims.csv",
        expand("{stem}.{suffix}", stem=SLIDES_FIGURES, suffix=["png", "pdf"]),
        SLIDES_TABLES,


rule slides_data:
    input:
        ANCHOR,
    output:
        SLIDES_DATA,
        SLIDES_TABLES,
    log:
        f"{WORK}/logs/slides/data.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        step=step("slides.steps.data"),
        settings=settings(slides_studies.data_settings(CONFIG["slides"])),
    shell:
        RUN_STEP


rule request_slides:
    input:
        SLIDES_TABLES,
    output:
        f"{WORK}/slides_{{demonstration}}/request.json",
    log:
        f"{WORK}/logs/slides_{{demonstration}}/request.log",
    conda:
        ENVIRONMENT
    params:
        step=step("steps.request"),
        settings=settings(lambda wildcards: {"request": SLIDES_REQUESTS[wildcards.demonstration]}),
    shell:
        RUN_STEP


rule slides_compare:
    input:
        SLIDES_DATA,
        f"{WORK}/slides_{{demonstration}}/outcome.pickle",
        lambda wildcards: problem_and_chains(f"slides_{wildcards.demonstration}"),
    output:
        SLIDES_COMPARED,
    log:
        f"{WORK}/logs/slides_{{demonstration}}/compare.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(900 + 35 * CONFIG["slides"]["chains"]),
        runtime=grows(10),
    params:
        step=step("slides.steps.compare"),
        settings=settings(lambda wildcards: {"name": wildcards.demonstration}),
    shell:
        RUN_STEP


rule slides_figure:
    input:
        SLIDES_DATA,
        lambda wildcards: expand(
            SLIDES_COMPARED, demonstration=slides_studies.FIGURES[wildcards.name]
        ),
    output:
        multiext(f"{SLIDES}/figures/{{name}}", ".png", ".pdf"),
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
        step=step("slides.steps.figure"),
        settings=settings(lambda wildcards: {"name": wildcards.name}),
    shell:
        RUN_STEP


rule slides_report:
    input:
        SLIDES_DATA,
        expand(SLIDES_COMPARED, demonstration=SLIDES_STUDIES),
        expand("{stem}.png", stem=SLIDES_FIGURES),
    output:
        f"{SLIDES}/claims.csv",
        f"{SLIDES}/report.html",
    log:
        f"{WORK}/logs/slides/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        step=step("slides.steps.report"),
        settings=settings({"seed": CONFIG["seed"], "slides": CONFIG["slides"]}),
    shell:
        RUN_STEP
