# Data-Free Inference: the paper by default, the slides, or the task of a `datafree` command.

from pathlib import Path


configfile: Path(workflow.basedir, "config.yaml")


include: "workflow/rules/common.smk"


if TASK.get("kind") in ("rates", "propagate"):

    include: "workflow/rules/rates.smk"

elif TASK.get("kind") == "study":

    include: "workflow/rules/study.smk"

else:
    CONFIG = checked_config()

    include: "workflow/rules/paper.smk"
    include: "workflow/rules/slides.smk"

    rule paper:
        default_target: True
        input:
            PAPER_RESULTS,


include: "workflow/rules/inference.smk"
