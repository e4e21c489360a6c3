# §3: any study in `STUDIES`, from `WORK/{study}/request.json` to its pooled outcome.


rule prepare:
    """Find a study's nominal fit, and set up all that its chains share."""
    input:
        request_file=f"{WORK}/{{study}}/request.json",
        surrogate_files=lambda wildcards: STUDIES[wildcards.study].surrogate,
    output:
        problem_file=f"{WORK}/{{study}}/problem.pickle",
    log:
        f"{WORK}/logs/{{study}}/prepare.log",
    # Every chain waits for this.
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(lambda wildcards: STUDIES[wildcards.study].prepare_mb),
        runtime=grows(lambda wildcards: STUDIES[wildcards.study].prepare_minutes),
    params:
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.steps:prepare")


rule chain:
    """Run one chain over the data sets that are consistent with the summaries."""
    input:
        problem_file=f"{WORK}/{{study}}/problem.pickle",
    output:
        chain_file=f"{WORK}/{{study}}/chains/{{index}}.npz",
    log:
        f"{WORK}/logs/{{study}}/chains/{{index}}.log",
    group:
        lambda wildcards: STUDIES[wildcards.study].chain_group
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(lambda wildcards: STUDIES[wildcards.study].chain_mb),
        runtime=grows(lambda wildcards: STUDIES[wildcards.study].chain_minutes),
    params:
        settings=as_json(index=lambda wildcards: int(wildcards.index)),
        files=named_files,
    shell:
        call("datafree.steps:chain")


rule pool:
    """Judge a study's chains, and pool their data posteriors into one."""
    input:
        problem_file=f"{WORK}/{{study}}/problem.pickle",
        chain_files=lambda wildcards: chain_files(wildcards.study),
    output:
        outcome_file=f"{WORK}/{{study}}/outcome.pickle",
    log:
        f"{WORK}/logs/{{study}}/pool.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(lambda wildcards: STUDIES[wildcards.study].pool_mb),
        runtime=grows(lambda wildcards: STUDIES[wildcards.study].pool_minutes),
    params:
        settings=as_json(
            chains=lambda wildcards: STUDIES[wildcards.study].chains,
            pooling=lambda wildcards: STUDIES[wildcards.study].pooling,
        ),
        files=named_files,
    shell:
        call("datafree.steps:pool")
