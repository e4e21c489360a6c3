# The paper, from chemistry to figures. The chains and their pool are in inference.smk.

from datafree.paper.plans import FIGURES, paper_studies

PAPER = "" if TASK else "results/paper/"
PAPER_STUDIES = paper_studies(CONFIG, f"{WORK}/paper/surrogate.pickle")
STUDIES |= {name: plan for name, (plan, _) in PAPER_STUDIES.items()}
CHAINS = CONFIG["outer"]["chains"]
PAPER_RESULTS = [
    f"{WORK}/paper/kernels.txt",
    *expand(f"{PAPER}{{name}}", name=["reference.json", "posterior.json", "table1.csv"]),
    *expand(f"{PAPER}figures/{{name}}.{{suffix}}", name=FIGURES, suffix=["png", "pdf"]),
    *expand(f"{PAPER}{{name}}", name=["claims.csv", "report.html"]),
]


localrules:
    request_paper,
    publish_paper,


# On a first run, this keeps a second core busy while the chemistry runs.
rule kernels:
    output:
        f"{WORK}/paper/kernels.txt",
    log:
        f"{WORK}/logs/paper/kernels.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(800),
        runtime=grows(10),
    params:
        step=step("steps.kernels"),
        settings=settings({}),
    shell:
        RUN_STEP


rule synthetic_data:
    input:
        ANCHOR,
    output:
        f"{WORK}/paper/data.pickle",
    log:
        f"{WORK}/logs/paper/synthetic_data.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5 + CONFIG["data"]["points"] / 20),
    params:
        step=step("paper.steps.data"),
        settings=settings(sections("experiment", "data")),
    shell:
        RUN_STEP


rule reference:
    input:
        f"{WORK}/paper/data.pickle",
    output:
        f"{WORK}/paper/reference.pickle",
        f"{PAPER}reference.json",
    log:
        f"{WORK}/logs/paper/reference.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(800 + CONFIG["reference"]["steps"] / 5000),
        runtime=grows(10),
    params:
        step=step("paper.steps.reference"),
        settings=settings(
            sections("seed", "experiment", "data", "reference")
            | {"levels": CONFIG["summaries"]["levels"], "variances": CONFIG["inner"]["variances"]}
        ),
    shell:
        RUN_STEP


rule surrogate:
    input:
        f"{PAPER}reference.json",
    output:
        f"{WORK}/paper/surrogate.pickle",
    log:
        f"{WORK}/logs/paper/surrogate.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700),
        runtime=grows(10),
    params:
        step=step("paper.steps.surrogate"),
        settings=settings(
            sections("experiment", "summaries")
            | {key: CONFIG["surrogate"][key] for key in ("order", "reach")}
        ),
    shell:
        RUN_STEP


rule surrogate_test:
    input:
        f"{WORK}/paper/surrogate.pickle",
    output:
        f"{WORK}/paper/surrogate_test.pickle",
    log:
        f"{WORK}/logs/paper/surrogate_test.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700),
        runtime=grows(10),
    params:
        step=step("paper.steps.surrogate_test"),
        settings=settings(sections("experiment") | {"test_mesh": CONFIG["surrogate"]["test_mesh"]}),
    shell:
        RUN_STEP


rule request_paper:
    input:
        f"{PAPER}reference.json",
    output:
        f"{WORK}/{{study}}/request.json",
    log:
        f"{WORK}/logs/{{study}}/request.log",
    wildcard_constraints:
        study="|".join(PAPER_STUDIES),
    priority: 1
    conda:
        ENVIRONMENT
    params:
        step=step("paper.steps.request"),
        settings=settings(
            lambda wildcards: sections("experiment", "summaries")
            | {"study": PAPER_STUDIES[wildcards.study][1]}
        ),
    shell:
        RUN_STEP


rule publish_paper:
    input:
        f"{WORK}/paper/outcome.pickle",
    output:
        f"{PAPER}posterior.json",
    log:
        f"{WORK}/logs/paper/publish_paper.log",
    conda:
        ENVIRONMENT
    params:
        step=step("steps.publish"),
        settings=settings({}),
    shell:
        RUN_STEP


rule convergence:
    input:
        problem_and_chains("paper"),
    output:
        f"{WORK}/paper/convergence.pickle",
        f"{PAPER}table1.csv",
    log:
        f"{WORK}/logs/paper/convergence.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + CHAINS / 2),
        runtime=grows(5 + CONFIG["convergence"]["permutations"] / 5000),
    params:
        step=step("paper.steps.convergence"),
        settings=settings(sections("seed") | CONFIG["convergence"]),
    shell:
        RUN_STEP


rule paths:
    input:
        problem_and_chains("paper"),
    output:
        f"{WORK}/paper/paths.pickle",
    log:
        f"{WORK}/logs/paper/paths.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + STUDIES["paper"].chain_mb),
        runtime=grows(5),
    params:
        step=step("paper.steps.paths"),
        settings=settings({}),
    shell:
        RUN_STEP


rule pools:
    input:
        f"{WORK}/paper/reference.pickle",
        problem_and_chains("paper"),
    output:
        f"{WORK}/paper/pools.pickle",
    log:
        f"{WORK}/logs/paper/pools.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(700 + CHAINS / 4),
        runtime=grows(5),
    params:
        step=step("paper.steps.pools"),
        settings=settings({}),
    shell:
        RUN_STEP


rule variants:
    input:
        f"{WORK}/paper/reference.pickle",
        [problem_and_chains(name) for name in PAPER_STUDIES],
    output:
        f"{WORK}/paper/variants.pickle",
    log:
        f"{WORK}/logs/paper/variants.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600 + CHAINS / 2),
        runtime=grows(5),
    params:
        step=step("paper.steps.variants"),
        settings=settings({"studies": [(name, STUDIES[name].pool) for name in PAPER_STUDIES]}),
    shell:
        RUN_STEP


rule figure:
    input:
        lambda wildcards: [
            f"{WORK}/paper/{name}.pickle" for name in FIGURES[wildcards.figure].reads
        ],
    output:
        multiext(f"{PAPER}figures/{{figure}}", ".png", ".pdf"),
    log:
        f"{WORK}/logs/paper/{{figure}}.log",
    wildcard_constraints:
        figure="|".join(FIGURES),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        step=lambda wildcards: step(f"paper.figures.{FIGURES[wildcards.figure].module}"),
        settings=settings({}),
    shell:
        RUN_STEP


rule report_paper:
    input:
        expand(
            f"{WORK}/paper/{{name}}.pickle",
            name="reference surrogate_test paths pools convergence variants outcome".split(),
        ),
        expand(f"{PAPER}figures/{{name}}.png", name=FIGURES),
    output:
        f"{PAPER}claims.csv",
        f"{PAPER}report.html",
    log:
        f"{WORK}/logs/paper/report_paper.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=grows(600),
        runtime=grows(5),
    params:
        step=step("paper.report.page"),
        settings=settings({key: CONFIG[key] for key in CONFIG if key != "slides"}),
    shell:
        RUN_STEP
