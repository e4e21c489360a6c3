# `datafree run --profile`: a user's own study.


include: "common.smk"


EXPERIMENTS = {name: TASK["experiments"][name] for name in TASK["order"]}
STUDIES.update({name: StudySize(**each["plan"]) for name, each in EXPERIMENTS.items()})
PARAMETERS = sum(plan.parameters for plan in STUDIES.values())
# A plain study has nothing to combine, and its one experiment's outcome is the result.
OUTCOME = f"{WORK}/combined.pickle" if "request" in TASK else f"{WORK}/study/outcome.pickle"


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
        request_file=f"{WORK}/{{study}}/request.json",
    log:
        f"{WORK}/logs/{{study}}/request.log",
    conda:
        ENVIRONMENT
    params:
        settings=as_json(request=lambda wildcards: EXPERIMENTS[wildcards.study]["request"]),
        files=named_files,
    shell:
        call("datafree.steps:request")


rule combine:
    input:
        problem_files=[f"{WORK}/{name}/problem.pickle" for name in EXPERIMENTS],
        outcome_files=[f"{WORK}/{name}/outcome.pickle" for name in EXPERIMENTS],
    output:
        outcome_file=f"{WORK}/combined.pickle",
    log:
        f"{WORK}/logs/study/combine.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(1200 + 10 * PARAMETERS),
        runtime=grows(10 + len(EXPERIMENTS)),
    params:
        settings=as_json(request=TASK.get("request")),
        files=named_files,
    shell:
        call("datafree.steps:combine")


rule publish_study:
    input:
        outcome_file=OUTCOME,
    output:
        posterior_file="posterior.json",
    log:
        f"{WORK}/logs/study/publish.log",
    conda:
        ENVIRONMENT
    params:
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.steps:publish")


rule report_study:
    input:
        outcome_file=OUTCOME,
    output:
        report_file="report.html",
    log:
        f"{WORK}/logs/study/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + 3 * min(PARAMETERS, 21) ** 2),
        runtime=grows(5),
    params:
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.steps:report")


include: "inference.smk"
