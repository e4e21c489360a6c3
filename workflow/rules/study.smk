# `datafree run --profile`: a user's own study.


include: "common.smk"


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
        anchor(),
    output:
        request_file=f"{WORK}/study/request.json",
    log:
        f"{WORK}/logs/study/request.log",
    conda:
        ENVIRONMENT
    params:
        **step("steps.request", {"request": TASK["request"]}),
    shell:
        RUN_STEP


rule publish_study:
    input:
        outcome_file=f"{WORK}/study/outcome.pickle",
    output:
        posterior_file="posterior.json",
    log:
        f"{WORK}/logs/study/publish.log",
    conda:
        ENVIRONMENT
    params:
        **step("steps.publish"),
    shell:
        RUN_STEP


rule report_study:
    input:
        outcome_file=f"{WORK}/study/outcome.pickle",
    output:
        report_file="report.html",
    log:
        f"{WORK}/logs/study/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + 3 * STUDIES["study"].parameters ** 2),
        runtime=grows(5),
    params:
        **step("steps.report"),
    shell:
        RUN_STEP


include: "inference.smk"
