"""Generates the reference's table of size limits from the code's constants.

`python tests/helpers/reference.py` rewrites it in its page.
"""

import re
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).parents[2] / "docs/reference/input-files.md"

# What is limited; and each limit's words, with the constant in `datafree` that sets it.
LIMITS = {
    "an experiment": {
        "fitted parameters": "study.schema:MOST_PARAMETERS",
        "inputs": "study.schema:MOST_INPUTS",
        "points": "study.inputs:MOST_SUBJECTS",
        "listed or surviving points": "study.inputs:MOST_POINTS",
        "rows of bars": "study.measurements:MOST_BARS",
        "levels of an input": "study.inputs:MOST_LEVELS",
    },
    "a regression": {
        "typed rows": "study.regression.coefficient_rows:MOST_ROWS",
        "correlations of inputs": "study.schema:MOST_CORRELATIONS",
        "similar subjects": "study.input_correlations:MOST_SIMILAR_SUBJECTS",
        "random effects": "study.groups:MOST_RANDOM_EFFECTS",
    },
    "a model": {
        "characters in a formula": "models.expression:LONGEST_FORMULA",
        "nested functions": "models.expression:DEEPEST_NESTING",
        "differential equations": "study.model:MOST_STATES",
        "times of doses": "study.model:MOST_DOSES",
    },
    "a combination": {
        "experiments": "study.experiments:MOST_EXPERIMENTS",
        "parameters": "study.experiments:MOST_SHARED",
    },
    "a dose-response table": {
        "studies": "dose_response.table:MOST_STUDIES",
        "categories in each": "dose_response.table:MOST_CATEGORIES",
    },
    "`rates`": {
        "rows": "kinetics.rates.columns:MOST_ROWS",
        "points in a fit": "kinetics.rates.table:MOST_POINTS",
        "samples": "kinetics.rates.api:MOST_SAMPLES",
    },
    "`propagate`": {
        "samples": "kinetics.propagation.conditions:MOST_SAMPLES",
        "states": "kinetics.propagation.conditions:MOST_STATES",
        "times": "kinetics.propagation.conditions:MOST_TIMES",
        "candidates": "kinetics.measurements.reading:MOST_CANDIDATES",
        "entries of a covariance": "kinetics.propagation.published:MOST_ENTRIES",
    },
    "measurements": {
        "rows in a table": "kinetics.measurements.table_columns:MOST_ROWS",
        "points in `constrain`": "kinetics.constraining.targets:MOST_POINTS",
        "rows in a volume history": "kinetics.measurements.volume_history:MOST_ROWS",
    },
    "a mechanism": {
        "species in a reactor": "kinetics.chemistry.setups:MOST_SPECIES",
        "in a flame": "kinetics.chemistry.setups:MOST_SPECIES_IN_FLAMES",
    },
    "a YAML file": {
        "MB": "study.yaml_files:MOST_MEGABYTES",
        "values": "study.yaml_files:MOST_VALUES",
        "levels of nesting": "study.yaml_files:MOST_DEPTH",
    },
    "a printed regression table": {
        "MB of text": "study.regression.grids:MOST_MEGABYTES",
        "lines": "study.regression.grids:MOST_LINES",
        "columns": "study.regression.grids:MOST_COLUMNS",
        "characters in a cell": "study.regression.grids:LONGEST_CELL",
    },
    "any other table": {
        "MB": "study.tables:MOST_MEGABYTES",
        "MB as an unpacked workbook": "study.tables.sheets:MOST_UNPACKED_MEGABYTES",
        "columns": "study.tables:MOST_COLUMNS",
        "rows above the header": "study.tables.headers:MOST_TITLE_ROWS",
    },
}


def table_of_limits():
    lines = ["| in | there may be at most |", "|---|---|"]
    for subject, constants in LIMITS.items():
        *first, last = (
            f"{resolve_name(f'datafree.{constant}'):,} {words}"
            for words, constant in constants.items()
        )
        lines.append(f"| {subject} | {', '.join(first)} and {last} |")
    return "\n".join(lines)


def regenerated():
    """The page's text, with the limits that the code has today."""
    before, _, after = re.split("<!-- (?:generated|end) -->", PAGE.read_text("utf-8"))
    return f"{before}<!-- generated -->\n\n{table_of_limits()}\n\n<!-- end -->{after}"


if __name__ == "__main__":
    PAGE.write_text(regenerated(), "utf-8")
