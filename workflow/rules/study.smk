# `datafree run`: a user's own study.

STUDIES["study"] = Plan(**TASK["plan"])


localrules:
    request_study,
    publish_study,


rule study:
    input:
        "posterior.json",
        "report.html",


rule request_study:
    input:
        ANCHOR,
    output:
        f"{WORK}/study/request.json",
    log:
        f"{WORK}/logs/study/request.log",
    conda:
        ENVIRONMENT
    params:
        step=step("steps.request"),
        settings=settings({"request": TASK["request"]}),
    shell:
        RUN_STEP


rule publish_study:
    input:
        f"{WORK}/study/outcome.pickle",
    output:
        "posterior.json",
    log:
        f"{WORK}/logs/study/publish.log",
    conda:
        ENVIRONMENT
    params:
        step=step("steps.publish"),
        settings=settings({}),
    shell:
        RUN_STEP


rule report_study:
    input:
        f"{WORK}/study/outcome.pickle",
    output:
        "report.html",
    log:
        f"{WORK}/logs/study/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + 3 * STUDIES["study"].parameters ** 2),
        runtime=grows(5),
    params:
        step=step("steps.report"),
        settings=settings({}),
    shell:
        RUN_STEP
