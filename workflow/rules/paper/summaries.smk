# §2.2: each study keeps the reference's summaries and none of its data.


rule request_paper:
    """Discard the data: write a study that holds only the means and quantiles."""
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
        settings=as_json(
            experiment=CONFIG["experiment"],
            summaries=CONFIG["summaries"],
            study=lambda wildcards: PAPER_STUDIES[wildcards.study][1],
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:request")
