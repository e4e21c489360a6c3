# §4: what the chains did, their pooled posterior, and its convergence.


rule paths:
    input:
        problem_file=f"{WORK}/paper/problem.pickle",
        chain_files=chain_files("paper"),
    output:
        paths_file=f"{WORK}/paper/paths.pickle",
    log:
        f"{WORK}/logs/paper/paths.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + STUDIES["paper"].chain_mb),
        runtime=grows(5),
    params:
        **step("reproductions.paper.steps:paths"),
    shell:
        RUN_STEP


rule pools:
    input:
        reference_file=f"{WORK}/paper/reference.pickle",
        problem_file=f"{WORK}/paper/problem.pickle",
        chain_files=chain_files("paper"),
    output:
        pools_file=f"{WORK}/paper/pools.pickle",
    log:
        f"{WORK}/logs/paper/pools.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700 + CHAINS / 4),
        runtime=grows(5),
    params:
        **step("reproductions.paper.steps:pools"),
    shell:
        RUN_STEP


rule publish_paper:
    input:
        outcome_file=f"{WORK}/paper/outcome.pickle",
    output:
        posterior_file=f"{PAPER}posterior.json",
    log:
        f"{WORK}/logs/paper/publish_paper.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("steps:publish"),
    shell:
        RUN_STEP


rule convergence:
    input:
        problem_file=f"{WORK}/paper/problem.pickle",
        chain_files=chain_files("paper"),
    output:
        convergence_file=f"{WORK}/paper/convergence.pickle",
        table_file=f"{PAPER}table1.csv",
    log:
        f"{WORK}/logs/paper/convergence.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + CHAINS / 2),
        runtime=grows(5 + CONFIG["convergence"]["permutations"] / 5000),
    params:
        **step("reproductions.paper.steps:convergence", sections("seed") | CONFIG["convergence"]),
    shell:
        RUN_STEP


rule variants:
    input:
        reference_file=f"{WORK}/paper/reference.pickle",
        problem_files=expand(f"{WORK}/{{study}}/problem.pickle", study=PAPER_STUDIES),
        chain_files=[path for study in PAPER_STUDIES for path in chain_files(study)],
    output:
        variants_file=f"{WORK}/paper/variants.pickle",
    log:
        f"{WORK}/logs/paper/variants.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + CHAINS / 2),
        runtime=grows(5),
    params:
        **step(
            "reproductions.paper.steps:variants",
            {"studies": [(name, STUDIES[name].pool) for name in PAPER_STUDIES]},
        ),
    shell:
        RUN_STEP
