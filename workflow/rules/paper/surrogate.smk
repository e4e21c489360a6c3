# §4: the polynomial that stands in for the one-step model, and its error.


rule surrogate:
    """Fit a polynomial chaos expansion to the one-step model's ignition delay."""
    input:
        summaries_file=f"{PAPER}reference.json",
    output:
        surrogate_file=f"{WORK}/paper/surrogate.pickle",
    log:
        f"{WORK}/logs/paper/surrogate.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700),
        runtime=grows(10),
    params:
        settings=as_json(
            experiment=CONFIG["experiment"],
            summaries=CONFIG["summaries"],
            order=CONFIG["surrogate"]["order"],
            reach=CONFIG["surrogate"]["reach"],
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:surrogate")


rule surrogate_test:
    """Measure the surrogate's error against Cantera, on a mesh."""
    input:
        surrogate_file=f"{WORK}/paper/surrogate.pickle",
    output:
        errors_file=f"{WORK}/paper/surrogate_test.pickle",
    log:
        f"{WORK}/logs/paper/surrogate_test.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700),
        runtime=grows(10),
    params:
        settings=as_json(
            experiment=CONFIG["experiment"], test_mesh=CONFIG["surrogate"]["test_mesh"]
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:surrogate_test")
