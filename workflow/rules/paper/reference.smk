# §2: noisy delays from the detailed model, and the one-step model's posterior given those data.


rule synthetic_data:
    """Simulate ignition delays with the detailed mechanism, and add noise (Eq. 1)."""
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
        settings=as_json(experiment=CONFIG["experiment"], data=CONFIG["data"]),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:data")


rule reference:
    """Sample the one-step model's posterior given the data, and write its summaries."""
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
        settings=as_json(
            seed=CONFIG["seed"],
            experiment=CONFIG["experiment"],
            data=CONFIG["data"],
            reference=CONFIG["reference"],
            levels=CONFIG["summaries"]["levels"],
            variances=CONFIG["inner"]["variances"],
        ),
        files=named_files,
    shell:
        call("datafree.reproductions.paper.steps:reference")
