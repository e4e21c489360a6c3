# §2: noisy delays from the detailed model, and the one-step model's posterior given those data.


rule synthetic_data:
    input:
        origin,
    output:
        data_file=f"{WORK}/paper/data.pickle",
    log:
        f"{WORK}/logs/paper/synthetic_data.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5 + CONFIG["data"]["points"] / 20),
    params:
        **step("reproductions.paper.steps:data", sections("experiment", "data")),
    shell:
        RUN_STEP


rule reference:
    input:
        data_file=f"{WORK}/paper/data.pickle",
    output:
        reference_file=f"{WORK}/paper/reference.pickle",
        summaries_file=f"{PAPER}reference.json",
    log:
        f"{WORK}/logs/paper/reference.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(800 + CONFIG["reference"]["steps"] / 5000),
        runtime=grows(10),
    params:
        **step(
            "reproductions.paper.steps:reference",
            sections("seed", "experiment", "data", "reference")
            | {"levels": CONFIG["summaries"]["levels"], "variances": CONFIG["inner"]["variances"]},
        ),
    shell:
        RUN_STEP
