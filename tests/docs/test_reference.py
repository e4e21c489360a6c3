"""The reference's tables have the code's keys, defaults, columns, options and files, and no others.

A table is found by its page and its first header. Its keys are the code in its first column.
"""

import argparse
import re

import pytest
import yaml
from helpers.manual import ROOT
from helpers.reference import regenerated

from datafree import cli
from datafree.dose_response.columns import OTHER_NAMES
from datafree.dose_response.results import MetaResult
from datafree.fits.families import FAMILIES
from datafree.kinetics import outputs
from datafree.kinetics.constraining.results import Constrained
from datafree.kinetics.measurements import table_columns
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.results import Delays, PredictedState
from datafree.kinetics.rates import columns
from datafree.kinetics.rates.outcome import STATUSES
from datafree.kinetics.rates.results import RESULT_COLUMNS
from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.single import BandUncertainty, Diagnostics, Posterior
from datafree.posterior.survival import SurvivalSummary
from datafree.reproductions.paper.settings import PaperSettings
from datafree.results.stored import STUDY_RESULTS
from datafree.study import measurements
from datafree.study.regression import tidy
from datafree.study.regression.coefficient_rows import CoefficientRow
from datafree.study.regression.questions import MEANINGS
from datafree.study.schema import experiment_from

TEXTS = {page.stem: page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md")}
SCHEMAS = {kind: cli.schema_of(kind) for kind in ("study", "conditions", "targets")}
SECTIONS = {**SCHEMAS["study"]["$defs"], **SCHEMAS["conditions"]["$defs"], **SCHEMAS}

# The section of an input file that each table describes.
KEY_TABLES = {
    ("study-file", "key"): "ExperimentSpec",
    ("study-file", "key of a parameter"): "Parameter",
    ("study-file", "key under `fit`"): "FitStatistics",
    ("study-file", "key of an input"): "InputSpec",
    ("study-file", "key under `model`"): "FitModel",
    ("study-file", "key under `ode`"): "Ode",
    ("study-file", "key under `cantera`"): "CanteraModel",
    ("configuration", "key under `paper`"): "PaperMethod",
    ("regressions", "key under `groups`"): "GroupsSpec",
    ("regression-tables", "key under `regression`"): "RegressionTable",
    ("regression-tables", "key of a row"): "CoefficientRow",
    ("error-bars", "key under `error_bars`"): "ErrorBars",
    ("several", "key beside `experiments`"): "CombinationSpec",
    ("propagate", "key"): "conditions",
    ("propagate", "key under `ignition`"): "Ignition",
    ("constrain", "key"): "targets",
    ("measurements", "key of a file"): "FileEntry",
    ("measurements", "key of a correlation"): "CorrelationEntry",
}
# A study with `experiments` is of another section. A correlation inherits a key that it refuses.
NOT_AS_IN_THE_SCHEMA = {"ExperimentSpec": {"experiments"}, "CorrelationEntry": {"residence_time"}}


def fields(model):
    return {*model.model_fields, *model.model_computed_fields}


# What each of the other tables must list.
LISTS = {
    ("results", "key"): fields(Posterior),
    ("results", "key of `open`"): fields(BandUncertainty),
    ("results", "key of `survival`"): fields(SurvivalSummary),
    ("results", "key of `diagnostics`"): fields(Diagnostics),
    ("several", "key of the result"): fields(CombinedPosterior) - fields(Posterior),
    ("meta", "key of `meta.json`"): fields(MetaResult),
    ("propagate", "key of `delays.json`"): fields(Delays),
    ("propagate", "key of a state"): fields(PredictedState),
    ("constrain", "key of `constraint.json`"): fields(Constrained),
    ("configuration", "section"): fields(PaperSettings),
    ("regressions", "`family`"): {family.name for family in FAMILIES},
    ("regression-tables", "column"): {*tidy.COLUMNS} - fields(CoefficientRow),
    ("regression-tables", "answer"): {*MEANINGS},
    ("error-bars", "column"): {*measurements.RESERVED} - {"y"},
    # These two stand for a regression table's headers, and are no headers themselves.
    ("meta", "column"): {*OTHER_NAMES} - {"estimate", "ci"},
    ("rates", "column"): {*columns.NAMES},
    ("rates", "status"): {*STATUSES},
    ("measurements", "column"): {*table_columns.COLUMNS},
    ("results", "file"): {*STUDY_RESULTS},
    ("rates", "file"): {*outputs.RATES},
    ("propagate", "file"): {*outputs.DELAYS, outputs.CANDIDATES, f"{outputs.MECHANISMS}/"},
    ("constrain", "file"): {*outputs.CONSTRAINT, outputs.OPTIMISED},
}


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def named_in(text):
    return set(re.findall(r"\w+", " ".join(code_in(re.sub(r"(?s)```.*?```", "", text)))))


def rows_of(page, first_header):
    """The rows of the page's tables that have this first header, as {key: {header: cell}}."""
    rows = {}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", TEXTS[page]):
        header, _, *body = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in table.splitlines()
        )
        if header[0] == first_header:
            for cells in body:
                row = dict(zip(header, cells, strict=True))
                rows |= dict.fromkeys(code_in(cells[0]), row)
    return rows


def mapping_of(section):
    """A section's schema as a mapping, and not as the shorthand that it may also take."""
    schema = SECTIONS[section]
    return schema if "properties" in schema else schema["anyOf"][0]


def keys_in(schema):
    if isinstance(schema, list):
        return set().union(*map(keys_in, schema))
    if isinstance(schema, dict):
        return set(schema.get("properties", ())) | keys_in(list(schema.values()))
    return set()


def stated_default(cell):
    """The value in a cell of defaults, or None if the cell is empty or has words."""
    literal = re.fullmatch(r"`([^`]+)`|([\d.,]+)", cell)
    return literal and yaml.safe_load(literal[1] or literal[2].replace(",", ""))


def defaults_set_by_code():
    """The defaults that the schemas do not show, by section."""
    line = {"model": "a * x", "inputs": {"x": {"range": [0, 1]}}, "parameters": {"a": "1.0(1)"}}
    study = experiment_from(line)
    state = {"mixture": "H2: 2, O2: 1", "temperatures": 1000, "pressures": "1 atm"}
    reactor = {"reactor": "constant_volume", "ignition": "steepest_temperature"}
    conditions = Conditions.model_validate({"mechanism": "h2o2.yaml"} | state | reactor)
    return {
        "ExperimentSpec": {"steps": study.length, "pooling": study.pooling_rule},
        "conditions": {
            "observable": conditions.quantity,
            "other_reactions": conditions.other_reactions.model_dump(),
        },
    }


@pytest.mark.parametrize(("table", "section"), KEY_TABLES.items(), ids=KEY_TABLES.values())
def test_a_table_has_just_the_keys_of_its_section(table, section):
    differing = rows_of(*table).keys() ^ mapping_of(section)["properties"].keys()
    assert differing == NOT_AS_IN_THE_SCHEMA.get(section, set())


@pytest.mark.parametrize(
    "table",
    [table for table in KEY_TABLES if any("default" in row for row in rows_of(*table).values())],
    ids=KEY_TABLES.get,
)
def test_a_table_states_the_true_defaults(table):
    mapping = mapping_of(KEY_TABLES[table])
    defaults = {key: schema.get("default") for key, schema in mapping["properties"].items()}
    defaults |= defaults_set_by_code().get(KEY_TABLES[table], {})
    for key, row in rows_of(*table).items():
        if key in defaults and not row["meaning"].startswith("as in"):
            expected = None if defaults[key] == "" else defaults[key]
            assert stated_default(row["default"]) == expected, key
            assert (row["default"] == "required") == (key in mapping.get("required", ())), key


@pytest.mark.parametrize("table", LISTS, ids=" ".join)
def test_a_table_lists_just_what_the_code_has(table):
    assert rows_of(*table).keys() == LISTS[table]


@pytest.mark.parametrize("kind", SCHEMAS)
def test_keys_without_a_row_are_named(kind):
    pages = {page for page, _ in KEY_TABLES}
    assert keys_in(SCHEMAS[kind]) - named_in("".join(map(TEXTS.get, pages))) == set()


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
@pytest.mark.parametrize(
    ("result", "pages"), [(CombinedPosterior, "results several meta"), (MetaResult, "meta")]
)
def test_every_nested_key_of_a_result_is_named(result, pages):
    keys = keys_in(result.model_json_schema())
    assert "i_squared" in keys
    assert keys - named_in("".join(map(TEXTS.get, pages.split()))) == set()


def test_every_column_that_rates_adds_is_named():
    assert set(RESULT_COLUMNS) <= named_in(TEXTS["rates"])


def test_each_section_of_the_configuration_names_its_keys():
    config = yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))
    for section, row in rows_of("configuration", "section").items():
        if isinstance(config[section], dict):
            assert config[section].keys() <= named_in(row["its keys"]), section


def test_each_family_has_its_other_names():
    aliases = {family.name: family.aliases for family in FAMILIES}
    for row in rows_of("regressions", "`family`").values():
        expected = [alias for name in code_in(row["`family`"]) for alias in aliases[name]]
        assert code_in(row["also called"]) == expected


def test_the_commands_and_options_are_the_parser_s():
    actions = cli._parser()._actions
    (commands,) = (each.choices for each in actions if isinstance(each, argparse._SubParsersAction))
    assert {usage.split()[1] for usage in rows_of("reproducibility", "command")} == commands.keys()

    takers = {}
    for name, parser in commands.items():
        for option in re.findall(r"--[\w-]+", parser.format_usage()):
            takers.setdefault(option, set()).add(name)
    rows = rows_of("reproducibility", "option")
    assert rows.keys() == takers.keys()
    for option, row in rows.items():
        if named := code_in(row["of"]):
            assert set(named) == takers[option], option


def test_the_table_of_limits_is_fresh():
    assert TEXTS["input-files"] == regenerated(), "run `python tests/helpers/reference.py`"
