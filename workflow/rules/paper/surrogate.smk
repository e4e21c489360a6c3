# §4: the polynomial that stands in for the one-step model, and its error.


rule surrogate:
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
        **step(
            "reproductions.paper.steps:surrogate",
            sections("experiment", "summaries")
            | {key: CONFIG["surrogate"][key] for key in ("order", "reach")},
        ),
    shell:
        RUN_STEP


rule surrogate_test:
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
        **step(
            "reproductions.paper.steps:surrogate_test",
            sections("experiment") | {"test_mesh": CONFIG["surrogate"]["test_mesh"]},
        ),
    shell:
        RUN_STEP
