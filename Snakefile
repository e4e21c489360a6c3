# Data-Free Inference: the paper, section by section. `slides`, `hydrogen` and `accuracy` are
# targets too.

from pathlib import Path


configfile: Path(workflow.basedir, "config.yaml")
configfile: Path(workflow.basedir, "workflow/accuracy.yaml")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/paper/settings.smk"
# §2: synthetic ignition delays, and the reference posterior that they give.
include: "workflow/rules/paper/reference.smk"
# §2.2: the data are discarded, and only the posterior's summaries are kept.
include: "workflow/rules/paper/summaries.smk"
# §4: a surrogate of the ignition delay.
include: "workflow/rules/paper/surrogate.smk"
# §3: outer chains over the data sets that agree with the summaries.
include: "workflow/rules/inference.smk"
# §4: the pooled posterior, and its convergence with the number of chains.
include: "workflow/rules/paper/pools.smk"
# The figures, and a check of each claim.
include: "workflow/rules/paper/report.smk"
# The slides: error bars on data and on fits, and partly surviving data.
include: "workflow/rules/slides.smk"
# A case study of our own: correlations between rates, in hydrogen ignition and flames.
include: "workflow/rules/hydrogen_settings.smk"
include: "workflow/rules/hydrogen.smk"
# The accuracy of the method, beside that of its peers.
include: "workflow/rules/accuracy_settings.smk"
include: "workflow/rules/accuracy.smk"


rule paper:
    """Reproduce the paper: its posterior, its 17 figures, Table 1 and a check of each claim."""
    default_target: True
    input:
        reference=f"{PAPER}reference.json",
        posterior=f"{PAPER}posterior.json",
        table=f"{PAPER}table1.csv",
        figures=expand(f"{PAPER}figures/{{name}}.{{suffix}}", name=FIGURES, suffix=["png", "pdf"]),
        claims=f"{PAPER}claims.csv",
        report=f"{PAPER}report.html",
