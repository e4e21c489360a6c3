# config.yaml, checked, and the studies that it describes.

from datafree.reproductions.captions import captions
from datafree.reproductions.config import Config
from datafree.study.documents import check
from datafree.support.errors import ExitStatus, InputError
from datafree.reproductions.paper.plans import FIGURES, paper_studies
from datafree.reproductions.paper.settings import PaperSettings
from datafree.runs.rules import stop


def checked(model, content, default_file):
    """Check settings against their `model`, or stop with a message that names their file."""
    files = [path for path in workflow.overwrite_configfiles if not TASK] or [default_file]
    try:
        return check(model, content, files[-1])
    except InputError as error:
        stop(error, ExitStatus.BAD_INPUT)


def origin(wildcards):
    """The input of each first rule. An edit to a mechanism of the user's changes every result."""
    HOOKS.check_triggers()
    return anchor(Path(CONFIG["experiment"]["mechanism"]))


def figure_labels(wildcards):
    """The columns under which `snakemake --report` lists one of the paper's figures."""
    shows = FIGURES[wildcards.figure].function.replace("_", " ")
    return {"figure": wildcards.figure.removeprefix("fig"), "shows": shows}


# The typed settings are for Python functions, and the plain ones for the rules' `params`.
SETTINGS = checked(
    Config, {key: config[key] for key in config if key not in ("task", "accuracy")}, "config.yaml"
)
CONFIG = SETTINGS.model_dump(mode="json")
# For the files in workflow/report/. As `params`, an edit to a caption would rerun its job.
config["captions"] = {name: captions(name, CONFIG) for name in ("paper", "slides", "hydrogen")}
HOOKS.preload = "datafree.steps:preload"
PAPER = "" if TASK else "results/paper/"
PAPER_STUDIES = paper_studies(SETTINGS, f"{WORK}/paper/surrogate.pickle")
STUDIES |= {name: plan for name, (plan, _) in PAPER_STUDIES.items()}
CHAINS = CONFIG["outer"]["chains"]
