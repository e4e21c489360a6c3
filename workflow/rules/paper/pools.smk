# §4: what the chains did, their pooled posterior, and its convergence.


rule paths:
    """Thin the paths of the chains, for Figures 7 to 11."""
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
        mem_mb=grows(600 + STUDIES["paper"].path_mb),
        runtime=grows(5),
    params:
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:paths")


rule pools:
    """Pool ever more steps and chains, for Figures 12 to 16."""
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
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:pools")


rule publish_paper:
    """Write the pooled posterior, with its samples, means and covariance."""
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
        settings=as_json(),
        files=named_files,
    shell:
        call("datafree.steps:publish")


rule convergence:
    """Measure how the divergence between pools falls with the number of chains (Table 1)."""
    input:
        problem_file=f"{WORK}/paper/problem.pickle",
        chain_files=chain_files("paper"),
    output:
        convergence_file=f"{WORK}/paper/convergence.pickle",
        table_file=report(
            f"{PAPER}table1.csv",
            caption="../../report/table1.rst",
            category="Paper",
            subcategory="Tables",
            labels={"table": "Table 1"},
        ),
    log:
        f"{WORK}/logs/paper/convergence.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + CHAINS / 2),
        runtime=grows(
            5
            + CONFIG["convergence"]["permutations"] / 5000
            + CONFIG["convergence"]["groups"] / 500
        ),
    params:
        settings=as_json(seed=CONFIG["seed"], **CONFIG["convergence"]),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:convergence")


rule variants:
    """Compare the pools of other numbers of points, and of the default method."""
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
        settings=as_json(
            studies=[
                (name, {"chains": size.chains, "pooling": size.pooling})
                for name, (size, _) in PAPER_STUDIES.items()
            ]
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:variants")
