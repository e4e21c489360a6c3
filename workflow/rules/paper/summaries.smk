# §2.2: each study keeps the reference's summaries and none of its data.


rule request_paper:
    input:
        summaries_file=f"{PAPER}reference.json",
    output:
        request_file=f"{WORK}/{{study}}/request.json",
    log:
        f"{WORK}/logs/{{study}}/request.log",
    wildcard_constraints:
        study="|".join(PAPER_STUDIES),
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "reproductions.paper.steps:request",
            lambda wildcards: sections("experiment", "summaries")
            | {"study": PAPER_STUDIES[wildcards.study][1]},
        ),
    shell:
        RUN_STEP
