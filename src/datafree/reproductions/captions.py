"""The captions of the figures and of Table 1, for `report.html` and for `snakemake --report`."""

from pathlib import Path

import jinja2
import yaml


def captions(target: str, config: object) -> dict[str, str]:
    """The figure captions of one reproduction, by figure, with values from `config` filled in.

    `target` names the reproduction: `paper`, `slides` or `hydrogen`.
    """
    texts = yaml.safe_load(Path(__file__).with_name("captions.yaml").read_bytes())[target]
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined)
    return {name: environment.from_string(texts[name]).render(config=config) for name in texts}
